package analytics

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// balance compares the GPUs of a run. It returns nil unless several work together: on the same steps, or else through collectives.
func (s *snapshot) balance(ctx context.Context, steps []stepRow) (*schemas.Balance, error) {
	shared := slices.DeleteFunc(slices.Clone(steps), func(step stepRow) bool { return len(step.GPUs) < 2 })
	if len(shared) > 0 {
		_, widest := medianAndMax(shared, func(step stepRow) int64 { return int64(len(step.GPUs)) })
		shared = slices.DeleteFunc(shared, func(step stepRow) bool {
			return !slices.EqualFunc(step.GPUs, widest.GPUs, func(a, b stretch) bool { return a.GPU == b.GPU })
		})
		return s.compareGPUs(ctx, sumSteps(shared), shared)
	}
	if s.amounts[amountCollectiveGPUs] < 2 {
		return nil, nil
	}
	gpus, err := s.wholeRuns(ctx)
	if err != nil {
		return nil, err
	}
	return s.compareGPUs(ctx, gpus, nil)
}

// sumSteps returns a stretch for each GPU that covers all the steps. They must have the same GPUs.
func sumSteps(steps []stepRow) []stretch {
	gpus := slices.Clone(steps[0].GPUs)
	for _, step := range steps[1:] {
		for i, part := range step.GPUs {
			sum := &gpus[i]
			sum.StartNS, sum.EndNS = min(sum.StartNS, part.StartNS), max(sum.EndNS, part.EndNS)
			sum.Ops += part.Ops
			sum.WorkNS += part.WorkNS
			sum.CollectiveNS += part.CollectiveNS
			sum.IdleNS += part.IdleNS
		}
	}
	return gpus
}

// wholeRuns returns a stretch for each GPU that ran a collective. The GPUs' recordings may begin and end at different
// times, so each stretch is made as long as the longest span, with the difference counted as idle.
func (s *snapshot) wholeRuns(ctx context.Context) (gpus []stretch, err error) {
	timeline, err := s.loadTimeline(ctx)
	if err != nil {
		return nil, err
	}
	_, longest := medianAndMax(s.devices, func(d deviceRow) int64 { return d.SpanNS })
	for _, d := range s.devices {
		if d.OverlapPct.Valid {
			gpus = append(gpus, stretch{
				GPU: int32(d.GPU), Label: timeline.gpus[d.GPU].Label, Rank: d.Rank, EndNS: math.MaxInt64, Ops: d.Ops,
				WorkNS: d.ComputeNS + d.CopyNS, CollectiveNS: d.CommunicationNS, IdleNS: longest.SpanNS - d.BusyNS,
			})
		}
	}
	return gpus, nil
}

// compareGPUs says which GPU is slower than the median GPU. Each stretch covers the steps, or the whole run if there are none.
func (s *snapshot) compareGPUs(ctx context.Context, gpus []stretch, steps []stepRow) (*schemas.Balance, error) {
	result, count := &schemas.Balance{}, max(1, int64(len(steps)))
	slices.SortStableFunc(gpus, func(a, b stretch) int { return cmp.Or(cmp.Compare(a.Rank.V, b.Rank.V), cmp.Compare(a.Label, b.Label)) })
	for _, gpu := range gpus {
		pace := schemas.GPUPace{GPU: gpu.Label, Rank: gpu.Rank, WorkNS: gpu.WorkNS / count, CollectiveNS: gpu.CollectiveNS / count}
		if len(steps) > 0 {
			pace.StepNS = schemas.Some(gpu.durationNS() / count)
		}
		result.GPUs = append(result.GPUs, pace)
	}
	isSlow := func(gpu, median stretch) bool {
		return 100*float64(gpu.ownNS()-median.ownNS()) > s.thresholds[minSavingPct]*float64(median.durationNS())
	}
	median, slowest := medianAndMax(gpus, stretch.ownNS)
	behind := units.Duration(float64((slowest.ownNS() - median.ownNS()) / count))
	measure, peer := "spends "+behind+" more of a step outside collectives", "the median GPU"
	if len(steps) == 0 {
		measure = "waits " + behind + " less in collectives"
	}
	if len(gpus) == 2 {
		peer = "the other"
	}
	if !isSlow(slowest, median) {
		result.Text = fmt.Sprintf("None of the %d GPUs holds the others up: the slowest %s than %s.", len(gpus), measure, peer)
		return result, nil
	}
	reason, err := s.explainStretch(ctx, slowest, median, count)
	result.Slowest = &slowest.Label
	result.Text = fmt.Sprintf("The slowest of %d GPUs is %s, which %s than %s: %s.", len(gpus), slowest.Label, measure, peer, reason)
	slowSteps := countFunc(steps, func(step stepRow) bool {
		median, _ := medianAndMax(step.GPUs, stretch.ownNS)
		return slices.ContainsFunc(step.GPUs, func(gpu stretch) bool { return gpu.GPU == slowest.GPU && isSlow(gpu, median) })
	})
	if slowSteps < len(steps) {
		result.Text += fmt.Sprintf(" It is slow in %d of %d steps.", slowSteps, len(steps))
	}
	if slowGPUs := countFunc(gpus, func(gpu stretch) bool { return isSlow(gpu, median) }); slowGPUs > 1 {
		result.Text += fmt.Sprintf(" In all, %d GPUs are slow.", slowGPUs)
	}
	return result, err
}

func countFunc[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}
