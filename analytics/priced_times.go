package analytics

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/gpudyno/gpudyno/analytics/internal/sim"
)

// pricedTimes has the host's times that savings are measured on, in order and without overlap.
type pricedTimes []sim.Range

// pricedTimes returns the steps if they hold most of the work, as the simulator then leaves out the rest. Otherwise it
// returns all time.
func (t *loadedTimeline) pricedTimes() pricedTimes {
	steps := make([]sim.Range, len(t.steps))
	for i, step := range t.steps {
		steps[i] = step.host.Range
		// What the host launches between two marked steps belongs to the first, unless tracing paused or the step is a break.
		if i+1 < len(t.steps) && t.steps[i+1].GPU == step.GPU && t.steps[i+1].StartNS == step.EndNS && !step.host.beforeBreak {
			steps[i].EndNS = max(steps[i].EndNS, t.steps[i+1].host.StartNS)
		}
	}
	slices.SortFunc(steps, func(a, b sim.Range) int { return cmp.Compare(a.StartNS, b.StartNS) })
	var times pricedTimes
	for _, step := range steps {
		if last := len(times) - 1; last >= 0 && step.StartNS <= times[last].EndNS {
			times[last].EndNS = max(times[last].EndNS, step.EndNS)
		} else {
			times = append(times, step)
		}
	}
	var insideNS, allNS int64
	for _, op := range t.Ops {
		if allNS += op.EndNS - op.StartNS; op.Call != sim.None && times.has(t.Calls[op.Call].StartNS) {
			insideNS += op.EndNS - op.StartNS
		}
	}
	if insideNS == 0 || 2*insideNS < allNS {
		return pricedTimes{{StartNS: math.MinInt64, EndNS: math.MaxInt64}}
	}
	return times
}

// startOf returns the start of the stretch that a time lies in.
func (p pricedTimes) startOf(ns int64) (startNS int64, found bool) {
	i := sort.Search(len(p), func(n int) bool { return p[n].EndNS > ns })
	if i == len(p) || p[i].StartNS > ns {
		return 0, false
	}
	return p[i].StartNS, true
}

func (p pricedTimes) has(ns int64) bool {
	_, found := p.startOf(ns)
	return found
}
