package analytics

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/gpudyno/gpudyno/analytics/internal/gputime"
	"github.com/gpudyno/gpudyno/analytics/internal/order"
)

// gpuStep is the time in which one GPU worked on a step. It is a row of steps.sql.
//
// The host runs ahead of the GPU, so a step's ops are those that the host launched from the step's start to the next
// step's. On the GPU, the step lasts from the end of the previous step's last op to the end of its own. The first step,
// and one after a break, starts when the host began it, or when earlier work on the GPU ended.
type gpuStep struct {
	GPU int64 `json:"gpu"`
	// Step is the number in the annotation's name if those are unique, and else the step's position from 1.
	Step int64 `json:"step"`
	// First marks the GPU's first step in its recording.
	First   bool  `json:"first"`
	StartNS int64 `json:"start_ns"`
	EndNS   int64 `json:"end_ns"`

	host      hostStep
	recording int64
	ops       int64
}

func (s gpuStep) times() gputime.Range { return gputime.Range{StartNS: s.StartNS, EndNS: s.EndNS} }

// findHostSteps fills l.hostSteps. It runs no query, and changes nothing else.
func (l *timelineLoader) findHostSteps() {
	if l.hostSteps = l.steadySteps; l.hostSteps == nil {
		l.hostSteps = l.markedSteps()
		l.inferSteps(l.hostSteps)
	}
}

// findSteps fills l.steps. A step is left out if the time window or a pause in tracing cuts it.
func (l *timelineLoader) findSteps() {
	pauses := l.pausesBySource()
	users := map[int64][]hostProcess{}
	for _, thread := range l.rows {
		for _, gpu := range thread.GPUs {
			if !slices.Contains(users[gpu], thread.hostProcess) {
				users[gpu] = append(users[gpu], thread.hostProcess)
			}
		}
	}
	steps, resumed := map[int64][]gpuStep{}, map[int64][]int64{}
	for _, source := range l.sources {
		resumed[source.GPU] = append(resumed[source.GPU], pauses[source.Source]...)
		for _, process := range users[source.GPU] {
			for _, step := range l.hostSteps[process] {
				if process.Source == source.Source {
					steps[source.GPU] = append(steps[source.GPU], gpuStep{GPU: source.GPU, host: step, recording: source.Recording})
				}
			}
		}
	}
	for _, gpu := range slices.Sorted(maps.Keys(steps)) {
		if l.measured[gpu] == nil {
			continue
		}
		slices.Sort(resumed[gpu])
		for _, step := range placeSteps(numberSteps(steps[gpu]), l.measured[gpu].Ops) {
			next, _ := slices.BinarySearch(resumed[gpu], step.StartNS)
			paused := next < len(resumed[gpu]) && resumed[gpu][next] <= step.EndNS
			cut := l.window != nil && (min(step.StartNS, step.host.StartNS) < l.window.StartNS || max(step.EndNS, step.host.EndNS) >= l.window.EndNS)
			if l.steadySteps != nil { // the window was made to hold them
				step.StartNS, cut = max(step.StartNS, l.window.StartNS), false
			}
			if step.EndNS > step.StartNS && !paused && !cut {
				l.steps = append(l.steps, step)
			}
		}
	}
}

// numberSteps sorts one GPU's steps, and gives each its number.
func numberSteps(steps []gpuStep) []gpuStep {
	slices.SortStableFunc(steps, func(a, b gpuStep) int { return cmp.Compare(a.host.StartNS, b.host.StartNS) })
	numbers := map[int64]bool{}
	for _, step := range steps {
		if step.host.number.Valid {
			numbers[step.host.number.V] = true
		}
	}
	for i := range steps {
		if steps[i].Step = int64(i + 1); len(numbers) == len(steps) {
			steps[i].Step = steps[i].host.number.V
		}
	}
	return steps
}

// placeSteps gives one GPU's sorted steps their times on the GPU, and drops those without ops.
func placeSteps(steps []gpuStep, ops []gputime.Op) []gpuStep {
	lastHostEndNS := map[int64]int64{}
	for i, step := range steps {
		lastHostEndNS[step.recording] = max(lastHostEndNS[step.recording], step.host.EndNS)
		steps[i].StartNS, steps[i].EndNS = math.MaxInt64, math.MinInt64
	}
	lastLaunchNS := func(step *gpuStep) int64 {
		if step.host.beforeBreak {
			return step.host.EndNS - 1
		}
		return lastHostEndNS[step.recording]
	}
	// An op is nearly always in the same step as the op before it, whose launches lie from fromNS to before untilNS.
	var step *gpuStep
	var fromNS, untilNS int64
	for _, op := range ops {
		if op.Launch == (gputime.Range{}) {
			continue
		}
		if launchNS := op.Launch.StartNS; launchNS < fromNS || launchNS >= untilNS {
			next := sort.Search(len(steps), func(n int) bool { return steps[n].host.StartNS > launchNS })
			if next == 0 || launchNS > lastLaunchNS(&steps[next-1]) {
				continue
			}
			step = &steps[next-1]
			if fromNS, untilNS = step.host.StartNS, lastLaunchNS(step)+1; next < len(steps) {
				untilNS = min(untilNS, steps[next].host.StartNS)
			}
		}
		step.StartNS, step.EndNS, step.ops = min(step.StartNS, op.StartNS), max(step.EndNS, op.EndNS), step.ops+1
	}
	steps = slices.DeleteFunc(steps, func(step gpuStep) bool { return step.ops == 0 })
	firstOpNS, previous, endNS := map[int64]int64{}, map[int64]int64{}, int64(math.MinInt64)
	for _, step := range steps {
		if ns, known := firstOpNS[step.recording]; !known || step.StartNS < ns {
			firstOpNS[step.recording] = step.StartNS
		}
	}
	work := workCursor{ops: ops, endNS: math.MinInt64}
	for i := range steps {
		step := &steps[i]
		if previousNS, later := previous[step.recording]; later && steps[i-1].host.beforeBreak {
			step.StartNS = max(previousNS, min(step.StartNS, max(step.host.StartNS, work.endBefore(step.StartNS))))
		} else if later {
			step.StartNS = previousNS
		} else {
			step.First, step.StartNS = true, min(step.StartNS, max(step.host.StartNS, endOfWorkBefore(firstOpNS[step.recording], ops)))
		}
		endNS = max(endNS, step.EndNS)
		step.EndNS, previous[step.recording] = endNS, endNS
	}
	return steps
}

// workCursor walks through a GPU's ops.
type workCursor struct {
	ops []gputime.Op
	// byStart has the indexes of the ops that are still ahead, once it is needed. endNS is the last end of the others.
	byStart []int32
	endNS   int64
}

// endBefore returns the last moment before a time at which an op ran. The times must not decrease from call to call.
func (c *workCursor) endBefore(ns int64) int64 {
	if c.byStart == nil {
		c.byStart = make([]int32, len(c.ops))
		for i := range c.byStart {
			c.byStart[i] = int32(i)
		}
		order.ByTime(c.byStart, func(i int32) int64 { return c.ops[i].StartNS })
	}
	for ; len(c.byStart) > 0 && c.ops[c.byStart[0]].StartNS < ns; c.byStart = c.byStart[1:] {
		c.endNS = max(c.endNS, c.ops[c.byStart[0]].EndNS)
	}
	return min(c.endNS, ns)
}

// endOfWorkBefore returns the last moment before a time at which an op ran. It needs no sorting.
func endOfWorkBefore(ns int64, ops []gputime.Op) int64 {
	endNS := int64(math.MinInt64)
	for _, op := range ops {
		if op.StartNS < ns {
			endNS = max(endNS, min(op.EndNS, ns))
		}
	}
	return endNS
}
