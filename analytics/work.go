package analytics

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
	"github.com/gpudyno/gpudyno/analytics/internal/patterns"
	"github.com/gpudyno/gpudyno/schemas"
)

// amountAttentionOperators is the key of snapshot.amounts that is positive if an operator launched an attention kernel.
const amountAttentionOperators = "attention operators"

// addWork divides a report's busy time by the kind of work, and returns the model's part of it. The report must have
// its Devices already.
func (s *snapshot) addWork(ctx context.Context, report *schemas.Report) (model modelWork, err error) {
	kernels, err := queryRows[struct {
		Kernel, Operator string
		InOptimizer      bool    `json:"in_optimizer"`
		TotalNS          float64 `json:"total_ns"`
		StepsNS          float64 `json:"steps_ns"`
	}](ctx, s, "kernel_times")
	if err != nil {
		return model, err
	}
	kernelNS := map[string]float64{}
	for _, k := range kernels {
		kind := kernelname.Kind(k.Kernel, k.Operator)
		// Matrix products stay what they are, because an optimizer's step may run the model, through a closure.
		if kind == kernelname.Matrix || kind == kernelname.Convolution || kind == kernelname.Attention {
			model.totalNS, model.inStepsNS = model.totalNS+k.TotalNS, model.inStepsNS+k.StepsNS
		} else if k.InOptimizer {
			kind = kernelname.Optimizer
		}
		if kernelNS[kind] += k.TotalNS; kind == kernelname.Attention && k.Operator != "" {
			s.amounts[amountAttentionOperators]++
		}
	}
	s.moveRecognizedWork(kernelNS)
	report.Work = workShares(kernelNS, report.Devices)
	if model.totalNS > 0 {
		model.flops, err = queryRows[flopsRow](ctx, s, "model_flops")
	}
	return model, err
}

// moveRecognizedWork counts the kernels of attention and optimizers as such, where only their order says what they are.
func (s *snapshot) moveRecognizedWork(kernelNS map[string]float64) {
	kinds := map[int32]string{}
	for _, group := range s.recognized {
		kind := map[patterns.Pattern]string{patterns.Attention: kernelname.Attention, patterns.Optimizer: kernelname.Optimizer}[group.Pattern]
		if kind == "" {
			continue
		}
		for _, i := range group.Ops {
			op := &s.timeline.Ops[i]
			if !op.Compute || s.timeline.traits[i].hasOperator {
				continue
			}
			if kinds[op.Name] == "" {
				kinds[op.Name] = kernelname.Kind(s.timeline.names[op.Name].name, "")
			}
			kernelNS[kinds[op.Name]] -= float64(op.EndNS - op.StartNS)
			kernelNS[kind] += float64(op.EndNS - op.StartNS)
		}
	}
}

// modelWork is the time of a run's matrix products, convolutions and attention, and the FLOPs that are known of them.
type modelWork struct {
	totalNS, inStepsNS float64
	flops              []flopsRow
}

// utilization returns the MFU of a report that has its StepMS, or nil if no model ran.
func (m modelWork) utilization(steps []stepRow, report schemas.Report) *schemas.MFU {
	switch {
	case m.inStepsNS > 0:
		return modelUtilization(slices.DeleteFunc(m.flops, func(row flopsRow) bool { return !row.InStep }), m.inStepsNS, steps, report)
	case m.totalNS > 0:
		return modelUtilization(m.flops, m.totalNS, nil, report)
	}
	return nil
}

// workShares divides the devices' busy time. Kernels may overlap, so their total durations by kind are scaled to add
// up to the time in which any kernel ran.
func workShares(kernelNS map[string]float64, devices []schemas.DeviceTime) []schemas.WorkShare {
	var computeNS, busyNS, allKernelsNS float64
	byKind := map[string]int64{}
	for _, device := range devices {
		computeNS += float64(device.ComputeNS)
		busyNS += float64(device.BusyNS)
		byKind["collective"] += device.CommunicationNS
		byKind["copy"] += device.CopyNS
	}
	for _, ns := range kernelNS {
		allKernelsNS += ns
	}
	for kind, ns := range kernelNS {
		if ns > 0 {
			byKind[kind] = int64(math.Round(ns * computeNS / allKernelsNS))
		}
	}
	shares := []schemas.WorkShare{}
	for kind, ns := range byKind {
		if ns > 0 {
			shares = append(shares, schemas.WorkShare{Kind: kind, TotalNS: ns, SharePct: 100 * float64(ns) / busyNS})
		}
	}
	slices.SortFunc(shares, func(a, b schemas.WorkShare) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Kind, b.Kind))
	})
	return shares
}
