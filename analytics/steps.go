package analytics

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// stepRow is a step on all the GPUs that have it.
type stepRow struct {
	schemas.StepTime
	// Annotation is that of the first GPU.
	Annotation string
	GPUs       []stretch
}

// addSteps fills a report's table of steps, and returns the steps with their details.
func (s *snapshot) addSteps(ctx context.Context, report *schemas.Report) ([]stepRow, error) {
	timeline, err := s.loadTimeline(ctx)
	if err != nil {
		return nil, err
	}
	steps := timeline.stepRows()
	report.Steps = make([]schemas.StepTime, len(steps))
	for i, step := range steps {
		report.Steps[i] = step.StepTime
	}
	return steps, nil
}

// stepRows returns the steps in which a GPU was busy, by run and number.
func (t *loadedTimeline) stepRows() (rows []stepRow) {
	type runStep struct {
		run  string
		step int64
	}
	indexes := map[runStep]int{}
	for _, step := range t.steps {
		gpu, times := t.gpus[step.GPU], t.causeTimes(step.GPU, step.times())
		part := stretch{
			GPU: int32(step.GPU), Label: gpu.Label, Rank: gpu.Rank, StartNS: step.StartNS, EndNS: step.EndNS, Ops: step.ops,
			WorkNS: times.ComputeNS + times.CopyNS, CollectiveNS: times.CommunicationNS,
		}
		if part.IdleNS = step.EndNS - step.StartNS - part.WorkNS - part.CollectiveNS; part.WorkNS+part.CollectiveNS == 0 {
			continue
		}
		key := runStep{gpu.Run, step.Step}
		if _, known := indexes[key]; !known {
			indexes[key], rows = len(rows), append(rows, stepRow{StepTime: schemas.StepTime{Run: key.run, Step: key.step}, Annotation: step.host.name})
		}
		rows[indexes[key]].GPUs = append(rows[indexes[key]].GPUs, part)
	}
	for i := range rows {
		rows[i].total()
	}
	slices.SortFunc(rows, func(a, b stepRow) int { return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.Step, b.Step)) })
	return rows
}

// total fills in the step's times from those of its GPUs.
func (r *stepRow) total() {
	var allNS, idleNS int64
	for _, gpu := range r.GPUs {
		r.DurationNS, allNS, idleNS = max(r.DurationNS, gpu.durationNS()), allNS+gpu.durationNS(), idleNS+gpu.IdleNS
	}
	r.BusyPct = 100 * float64(allNS-idleNS) / float64(allNS)
	if len(r.GPUs) > 1 {
		byOwnTime := func(a, b stretch) int { return cmp.Compare(a.ownNS(), b.ownNS()) }
		slowest := slices.MaxFunc(r.GPUs, byOwnTime)
		r.Slowest, r.Rank, r.BehindNS = &slowest.Label, slowest.Rank, schemas.Some(slowest.ownNS()-slices.MinFunc(r.GPUs, byOwnTime).ownNS())
	}
}

// medianAndMax returns the median and the largest of some items, by a measure. Of the middle two, the median is the smaller.
func medianAndMax[T any](items []T, measure func(T) int64) (median, largest T) {
	sorted := slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(measure(a), measure(b)) })
	return sorted[(len(sorted)-1)/2], sorted[len(sorted)-1]
}

func (r stepRow) durationNS() int64 { return r.DurationNS }

// slowestStep compares the slowest step with the median step. It returns nil for fewer than two steps.
func (s *snapshot) slowestStep(ctx context.Context, steps []stepRow) (*schemas.SlowestStep, error) {
	if len(steps) < 2 {
		return nil, nil
	}
	median, slowest := medianAndMax(steps, stepRow.durationNS)
	extraNS := slowest.DurationNS - median.DurationNS
	extraPct := 100 * float64(extraNS) / float64(median.DurationNS)
	result := &schemas.SlowestStep{
		Step: slowest.Step, DurationNS: slowest.DurationNS, MedianNS: median.DurationNS, Slow: extraPct > s.thresholds[slowStepPct],
	}
	if !result.Slow {
		result.Text = fmt.Sprintf("The steps are alike: the slowest takes %.1f%% longer than the median.", extraPct)
		return result, nil
	}
	first := ""
	if slowest.Step == steps[0].Step {
		first = ", the first one traced,"
	}
	reason, err := s.explainStep(ctx, slowest, median)
	result.Text = fmt.Sprintf("Step %d%s was the slowest, at %s against a median of %s: %s.",
		slowest.Step, first, units.Duration(float64(slowest.DurationNS)), units.Duration(float64(median.DurationNS)), reason)
	return result, err
}

// explainStep says in a clause why a step was slower than the usual one.
func (s *snapshot) explainStep(ctx context.Context, slow, usual stepRow) (string, error) {
	if reason := explainPrefill(slow, usual); reason != "" {
		return reason, nil
	}
	var pairs [][2]stretch
	for _, gpu := range slow.GPUs {
		if i := slices.IndexFunc(usual.GPUs, func(other stretch) bool { return other.GPU == gpu.GPU }); i >= 0 {
			pairs = append(pairs, [2]stretch{gpu, usual.GPUs[i]})
		}
	}
	if pairs == nil {
		return "it ran on another GPU", nil
	}
	// Look at the GPU that the others waited for. If none lost much time by itself, look at the one whose step grew most.
	_, pair := medianAndMax(pairs, func(p [2]stretch) int64 { return p[0].ownNS() - p[1].ownNS() })
	if 2*(pair[0].ownNS()-pair[1].ownNS()) < slow.DurationNS-usual.DurationNS {
		_, pair = medianAndMax(pairs, func(p [2]stretch) int64 { return p[0].durationNS() - p[1].durationNS() })
	}
	if pair[0].durationNS() <= pair[1].durationNS() && pair[0].ownNS() <= pair[1].ownNS() {
		return "it ran on another GPU too", nil
	}
	reason, err := s.explainStretch(ctx, pair[0], pair[1], 1)
	if len(slow.GPUs) > 1 {
		reason = "at " + pair[0].Label + ", " + reason
	}
	return reason, err
}
