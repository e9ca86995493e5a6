package analytics

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
	"github.com/gpudyno/gpudyno/schemas"
)

// series is a row of comparison_samples.sql: the timings of one thing in one run.
type series struct {
	Kind    string    `json:"kind"`
	Name    string    `json:"name"`
	Variant string    `json:"variant"`
	Per     string    `json:"per"`
	Idle    bool      `json:"idle"`
	Samples []float64 `json:"samples"`
	Count   float64   `json:"count"`
	TotalNS float64   `json:"total_ns"`
}

// minStepsForUTest is the smallest number of samples with which a Mann-Whitney U test can tell two runs
// apart. With fewer steps, kernels are compared per launch instead of per step.
const minStepsForUTest = 4

// Compare reports what got faster or slower between two runs. It compares their benchmark results if
// both have some, and otherwise their timelines.
func Compare(ctx context.Context, db *sql.DB, pair schemas.CompareRequest) (schemas.Comparison, error) {
	result := schemas.Comparison{CompareRequest: pair, Changes: []schemas.Change{}, Notes: []schemas.Note{}, Warnings: []string{}, Later: map[string]string{}}
	var err error
	if result.Fixes, err = ResolveFixes(pair.Fixes, nil); err != nil {
		return result, err
	}
	var sides [2][]series
	var runs [2]analyzedRun
	for i, run := range []string{pair.Before, pair.After} {
		all, analyzed, err := loadRun(ctx, db, run, result.Later)
		if err != nil {
			return result, err
		}
		sides[i], runs[i] = all, analyzed
		for _, note := range analyzed.Notes {
			if note.Text = run + ": " + note.Text; note.Incomplete {
				result.Notes = append(result.Notes, note)
			}
		}
	}
	if (runs[0].inferred || runs[1].inferred) && stepsDiffer(sides) {
		result.Warnings = append(result.Warnings, "The steps that were inferred hold different amounts of work in the two runs, so the runs are compared whole. Mark the steps to compare them.")
		for i := range sides {
			sides[i], runs[i].StepMS = slices.DeleteFunc(sides[i], func(s series) bool { return s.Per == "step" }), schemas.Opt[float64]{}
		}
	}
	for _, m := range chooseMeasures(sides) {
		if m == (measure{"total", "run"}) {
			result.Uneven = launchCountsDiffer(sides)
		}
		result.Changes = append(result.Changes, compareMeasure(sides, m)...)
	}
	if !slices.ContainsFunc(result.Changes, func(c schemas.Change) bool { return c.Before != nil && c.After != nil }) {
		return result, badRequestf("%s and %s have nothing in common: each needs a timeline, or a benchmark of the same kernel and size", pair.Before, pair.After)
	}
	addPredictionCheck(runs[0], runs[1], &result)
	return result, nil
}

// loadRun reads the timings and the notes of one run, and prices its fixes unless it is a benchmark. If a newer run
// reused the name, it records that in later.
func loadRun(ctx context.Context, db *sql.DB, run string, later map[string]string) (all []series, analyzed analyzedRun, err error) {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return nil, analyzed, err
	}
	defer s.close()
	s.later = later
	_, err = s.setScope(ctx, schemas.Scope{Runs: []string{run}})
	var notes []schemas.Note
	queryInto(ctx, s, "comparison_samples", &all, &err)
	if err == nil {
		notes, err = s.notes(ctx)
	}
	if err == nil && len(all) == 0 {
		err = badRequestf("run %s has neither GPU ops nor benchmark results", run)
	}
	if err == nil && len(measure{"benchmark", "launch"}.selectFrom(all)) == 0 {
		analyzed, err = s.priceFixes(ctx, len(measure{"total", "step"}.selectFrom(all)) > 0)
	}
	analyzed.Notes, analyzed.inferred = notes, s.timeline != nil && s.timeline.hasInferredSteps()
	return all, analyzed, err
}

// measure identifies a group of series by their kind, and by what one sample covers: a step, a launch or the whole run.
type measure struct{ kind, per string }

func (m measure) selectFrom(side []series) []series {
	return slices.DeleteFunc(slices.Clone(side), func(s series) bool { return s.Kind != m.kind || s.Per != m.per })
}

// chooseMeasures picks the most detailed measures for which both runs have enough samples.
func chooseMeasures(sides [2][]series) []measure {
	samples := func(m measure) int {
		before, after := m.selectFrom(sides[0]), m.selectFrom(sides[1])
		if len(before) == 0 || len(after) == 0 {
			return 0
		}
		return min(len(before[0].Samples), len(after[0].Samples))
	}
	benchmarks := measure{"benchmark", "launch"}
	switch steps := samples(measure{"total", "step"}); {
	case samples(benchmarks) > 0:
		return []measure{benchmarks}
	case steps >= minStepsForUTest:
		return []measure{{"total", "step"}, {"cause", "step"}, {"kernel", "step"}}
	case steps > 1:
		return []measure{{"total", "step"}, {"cause", "step"}, {"kernel", "launch"}}
	case steps == 1 && launchCountsDiffer(sides):
		return []measure{{"total", "step"}, {"kernel", "launch"}}
	case samples(measure{"total", "run"}) == 0:
		return nil
	}
	return []measure{{"total", "run"}, {"cause", "run"}, {"kernel", "launch"}}
}

// maxLaunchCountRatio allows for the few launches that are cut off at the ends of a trace.
const maxLaunchCountRatio = 1.05

// launchCountsDiffer reports whether the median kernel is launched more often in one run than in the
// other. The runs then did different amounts of work, and their total times cannot be compared.
func launchCountsDiffer(sides [2][]series) bool {
	var ratios []float64
	m := measure{"kernel", "launch"}
	for _, p := range pairByName(m.selectFrom(sides[0]), m.selectFrom(sides[1])) {
		if p.before.Count > 0 && p.after.Count > 0 {
			ratios = append(ratios, p.after.Count/p.before.Count)
		}
	}
	slices.Sort(ratios)
	return len(ratios) > 0 && (ratios[(len(ratios)-1)/2] > maxLaunchCountRatio || ratios[len(ratios)/2] < 1/maxLaunchCountRatio)
}

// stepsDiffer reports whether a step of one run is several steps of the other. That happens when a fix removes the
// only sign of a step, such as the sync after a loop over tokens. Nearly every kernel then runs more often in a step.
func stepsDiffer(sides [2][]series) bool {
	steps, kernels := measure{"total", "step"}, measure{"kernel", "launch"}
	before, after := steps.selectFrom(sides[0]), steps.selectFrom(sides[1])
	if len(before) == 0 || len(after) == 0 {
		return false
	}
	var ratios []float64
	for _, p := range pairByName(kernels.selectFrom(sides[0]), kernels.selectFrom(sides[1])) {
		if p.before.Count >= before[0].Count && p.after.Count >= after[0].Count {
			ratios = append(ratios, p.after.Count/after[0].Count/(p.before.Count/before[0].Count))
		}
	}
	slices.Sort(ratios)
	const several = 1.9
	return len(ratios) > 0 && (ratios[len(ratios)/4] > several || ratios[len(ratios)-1-len(ratios)/4] < 1/several)
}

// compareMeasure compares the series of one measure between the two runs, largest effect first.
func compareMeasure(sides [2][]series, m measure) (found []schemas.Change) {
	pairs := pairByName(m.selectFrom(sides[0]), m.selectFrom(sides[1]))
	effect := func(p seriesPair) float64 {
		if m.per == "step" {
			return math.Abs(p.after.TotalNS/float64(max(1, len(p.after.Samples))) - p.before.TotalNS/float64(max(1, len(p.before.Samples))))
		}
		return math.Abs(p.after.TotalNS - p.before.TotalNS)
	}
	if m.kind != "benchmark" {
		slices.SortStableFunc(pairs, func(a, b seriesPair) int { return cmp.Compare(effect(b), effect(a)) })
	}
	for _, p := range pairs {
		if m.kind == "kernel" {
			p.name = kernelname.Readable(p.name)
		}
		before, after := p.before.Samples, p.after.Samples
		if m.kind == "cause" { // a cause that is missing from a run took no time there
			before, after = orZeros(before, sides[0], p.after), orZeros(after, sides[1], p.before)
		}
		c := schemas.Change{Kind: m.kind, Name: p.name, Per: m.per, Statistic: "median"}
		if m.kind != "cause" {
			found = append(found, withStatistics(c, before, after))
		}
		// The means of the causes add up to the mean of the total. A mean also shows a stall that occurs only every few steps.
		if c.Statistic = "mean"; m.kind == "cause" || m == (measure{"total", "step"}) {
			found = append(found, withStatistics(c, before, after))
		}
	}
	return found
}

// orZeros returns samples, or as many zeros as a cause would have had samples if this run had it.
func orZeros(samples []float64, side []series, other series) []float64 {
	if samples != nil {
		return samples
	}
	n := len(measure{"total", other.Per}.selectFrom(side)[0].Samples)
	if other.Idle && other.Per == "step" {
		n-- // the first step has no samples of idle causes
	}
	return make([]float64, n)
}

type seriesPair struct {
	name          string
	before, after series
}

// pairByName matches the series of two runs by name. A benchmark's configuration is part of the name only
// if a run has several, so that runs with one configuration each can be compared with each other.
func pairByName(before, after []series) (pairs []seriesPair) {
	hasVariants, indexOf := map[string]bool{}, map[string]int{}
	for _, side := range [][]series{before, after} {
		for i := 1; i < len(side); i++ {
			hasVariants[side[i].Name] = hasVariants[side[i].Name] || side[i].Name == side[i-1].Name
		}
	}
	for i, s := range slices.Concat(before, after) {
		name := s.Name
		if hasVariants[name] {
			name += " " + s.Variant
		}
		if _, known := indexOf[name]; !known {
			indexOf[name], pairs = len(pairs), append(pairs, seriesPair{name: name})
		}
		if p := &pairs[indexOf[name]]; i < len(before) {
			p.before = s
		} else {
			p.after = s
		}
	}
	return pairs
}
