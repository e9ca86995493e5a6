package analytics

import (
	"maps"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/analytics/internal/gputime"
)

// causeTimes is the time of each cause on one GPU, in one step or in all.
type causeTimes struct {
	GPU             int64 `json:"gpu"`
	StartNS         int64 `json:"start_ns"`
	ComputeNS       int64 `json:"compute_ns"`
	CommunicationNS int64 `json:"communication_ns"`
	CopyNS          int64 `json:"copy_ns"`
	// IdleNS has the causes that occur, and AllIdleNS is their sum.
	IdleNS    map[string]int64 `json:"idle_ns"`
	AllIdleNS int64            `json:"all_idle_ns"`
}

func (t *loadedTimeline) causeTimes(gpu int64, within gputime.Range) causeTimes {
	ns := t.usage[gpu].Totals(within)
	times := causeTimes{
		GPU: gpu, StartNS: within.StartNS, ComputeNS: ns[gputime.Compute], CommunicationNS: ns[gputime.Communication], CopyNS: ns[gputime.Copy],
		IdleNS: map[string]int64{},
	}
	for cause, idleNS := range ns {
		if cause := gputime.Cause(cause); cause.Idle() && idleNS > 0 {
			times.IdleNS[cause.String()], times.AllIdleNS = idleNS, times.AllIdleNS+idleNS
		}
	}
	return times
}

// gpuTime is an item of $gpu_times. Its other fields are as in gputime.Usage.
type gpuTime struct {
	causeTimes
	HiddenNS     int64 `json:"hidden_ns"`
	LongestGapNS int64 `json:"longest_gap_ns"`
	LongQueuedNS int64 `json:"long_queued_ns"`
}

func (t *loadedTimeline) gpuTimes() []gpuTime {
	all := []gpuTime{}
	for _, gpu := range slices.Sorted(maps.Keys(t.usage)) {
		if u := t.usage[gpu]; u.Span() != (gputime.Range{}) {
			all = append(all, gpuTime{t.causeTimes(gpu, u.Span()), u.HiddenNS, u.LongestGapNS, u.LongQueuedNS})
		}
	}
	return all
}

func (t *loadedTimeline) stepCauses() []causeTimes {
	all := make([]causeTimes, len(t.steps))
	for i, step := range t.steps {
		all[i] = t.causeTimes(step.GPU, step.times())
	}
	return all
}

// aloneShare is an item of $alone_shares.
type aloneShare struct {
	NameID int     `json:"name_id"`
	Share  float64 `json:"share"`
}

func (t *loadedTimeline) aloneShares() []aloneShare {
	all := []aloneShare{}
	for id, name := range t.names {
		if times := t.nameTimes[id]; times.AloneNS > 0 && (name.work != gputime.Compute || !name.library) {
			all = append(all, aloneShare{id, math.Ceil(1e4*float64(times.AloneNS)/float64(times.TotalNS)) / 1e4})
		}
	}
	return all
}

// edgeTimes returns how long the GPUs were idle between the edges of the time window and their first and last ops, by the
// rule whose fix removes that time. The simulator replays only the time between ops.
func (t *loadedTimeline) edgeTimes() map[string]float64 {
	byRule := map[string]float64{}
	for _, u := range t.usage {
		for _, edge := range []gputime.Range{{StartNS: math.MinInt64, EndNS: u.Ops.StartNS}, {StartNS: u.Ops.EndNS, EndNS: math.MaxInt64}} {
			for cause, ns := range u.Totals(edge) {
				switch cause := gputime.Cause(cause); cause {
				case gputime.Outside, gputime.Harness, gputime.Profiler:
				case gputime.Driver:
					byRule["startup"] += float64(ns)
				default:
					byRule[cause.String()] += float64(ns)
				}
			}
		}
	}
	return byRule
}
