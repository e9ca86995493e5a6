package analytics

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/fusion"
	"github.com/gpudyno/gpudyno/analytics/internal/sequences"
	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// KernelSequences lists the repeated sequences of kernels in a scope that might be fused, longest total time first.
func KernelSequences(ctx context.Context, db *sql.DB, scope schemas.Scope) ([]schemas.Sequence, error) {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return nil, err
	}
	defer s.close()
	s.params.setInteger("needs_ops", 1)
	if err := s.setScopeAndSteadyState(ctx, scope); err != nil {
		return nil, err
	}
	found, _, err := s.kernelSequences(ctx)
	return found, err
}

// fusionGroup is a group of kernels that the planner would fuse into one. rules/fusion.sql receives a JSON array of
// these, and describes most of the fields.
type fusionGroup struct {
	// Number is the group's index in snapshot.opGroups.
	Number        int     `json:"number"`
	Sequence      int     `json:"sequence"`
	Operators     string  `json:"operators"`
	Pattern       *string `json:"pattern"`
	Call          *string `json:"call"`
	Kernels       int     `json:"kernels"`
	Repeats       int64   `json:"repeats"`
	UnfusedNS     float64 `json:"unfused_ns"`
	FusedNS       float64 `json:"fused_ns"`
	SavedBytes    int64   `json:"saved_bytes"`
	ConfidencePct float64 `json:"confidence_pct"`
	SavedNS       int64   `json:"saved_ns"`
	// LaunchedBy chooses the advice. Keep is the share that remains of the time of the ops.
	LaunchedBy string  `json:"launched_by"`
	Keep       float64 `json:"keep"`
	ops        []int32
}

// planFusion runs the fusion planner on the scope's kernel sequences, and binds the groups that it finds for
// rules/fusion.sql. It does so only once.
func (s *snapshot) planFusion(ctx context.Context) error {
	if s.opGroups != nil {
		return nil
	}
	s.opGroups, s.amounts[amountFusionGroups] = [][]int32{}, 0
	rest, found, err := s.kernelSequences(ctx)
	if err != nil || len(rest) == 0 {
		return err
	}
	peaks, err := queryRows[schemas.Rates](ctx, s, "peak_rates")
	if err != nil {
		return err
	}
	planned := []fusionGroup{}
	for len(rest) > 0 {
		model := rest[0].DeviceName
		var ofModel []schemas.Sequence
		ofModel, rest = fusion.SplitByModel(rest, model)
		traced, plan, err := fusion.PlanTrace("run", ofModel, fusion.Options{Rates: ratesOf(model, peaks)})
		if err != nil {
			return fmt.Errorf("plan the fusion of the run's kernels: %w", err)
		}
		for _, candidate := range plan.Candidates {
			if group := describeGroup(candidate, traced, ofModel, found); group.SavedNS > 0 {
				group.Number = len(planned)
				planned, s.opGroups = append(planned, group), append(s.opGroups, group.ops)
			}
		}
	}
	s.amounts[amountFusionGroups] = float64(len(planned))
	return s.params.setJSON("fusion_groups", planned)
}

// describeGroup totals a candidate of a plan for the sequences in planned. found has all sequences, by number less 1.
func describeGroup(c fusion.Candidate, traced fusion.Traced, planned []schemas.Sequence, found []sequences.Sequence) fusionGroup {
	group := fusionGroup{Pattern: c.Name, Call: c.Call, Kernels: len(c.Nodes), SavedBytes: c.BytesSaved, ConfidencePct: 100 * c.Confidence}
	var labels []string
	var kernels []schemas.SequenceKernel
	var totalNS, shortenedNS float64
	for _, node := range c.Nodes {
		origin := traced.Origins[node]
		sequence := planned[origin.Sequence]
		kernel := sequence.Kernels[origin.Kernel]
		group.Sequence, group.Repeats, group.UnfusedNS = sequence.Number, sequence.Repeats, group.UnfusedNS+kernel.MeanNS
		labels, kernels, totalNS = append(labels, "`"+origin.Label+"`"), append(kernels, kernel), totalNS+kernel.FreeNS
		// A matrix product takes over the other kernels of its group, and becomes no faster itself.
		if kernel.Role != "matrix" {
			group.ops, shortenedNS = append(group.ops, found[sequence.Number-1].Kernels[origin.Kernel].Ops...), shortenedNS+kernel.FreeNS
		}
	}
	share := 1 - c.FusedNS/c.UnfusedNS
	if savedNS := math.Round(min(share*totalNS, shortenedNS)); savedNS > 0 {
		group.SavedNS, group.Keep, group.FusedNS = int64(savedNS), max(0, 1-savedNS/shortenedNS), group.UnfusedNS*(1-share)
	}
	group.Operators, group.LaunchedBy = listLabels(labels), launchedBy(kernels)
	return group
}

// launchedBy says what kind of code launched a group of kernels, or returns "".
func launchedBy(kernels []schemas.SequenceKernel) string {
	for _, kind := range []struct {
		name    string
		matches func(schemas.SequenceKernel) bool
	}{
		{"epilogue", func(k schemas.SequenceKernel) bool { return k.Role == "matrix" }},
		{"optimizer", func(k schemas.SequenceKernel) bool {
			return strings.Contains(k.Name, "addcdiv") || k.Operator == "aten::addcmul_"
		}},
		{"torch", func(k schemas.SequenceKernel) bool {
			return strings.Contains(k.Name, "at::native") || strings.HasPrefix(k.Operator, "aten::")
		}},
		{"cupy", func(k schemas.SequenceKernel) bool { return strings.HasPrefix(k.Name, "cupy") }},
		{"tensorflow", func(k schemas.SequenceKernel) bool { return strings.Contains(k.Name, "GPU_DT") }},
	} {
		if slices.ContainsFunc(kernels, kind.matches) {
			return kind.name
		}
	}
	return ""
}

// listLabels joins two or more labels for a sentence. It abbreviates a long chain, which would fill the report.
func listLabels(labels []string) string {
	const maxLabels = 6
	if len(labels) > maxLabels {
		labels = append(labels[:maxLabels-1], fmt.Sprint(len(labels)-maxLabels+1, " more"))
	}
	return units.List(labels)
}
