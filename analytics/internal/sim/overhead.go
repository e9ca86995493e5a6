package sim

import (
	"slices"
	"sort"
)

// Profiler is the tool that recorded a process.
type Profiler uint8

// The profilers.
const (
	// NoProfiler means that recording cost nothing, or that its cost is unknown.
	NoProfiler Profiler = iota
	// PyTorch is torch.profiler.
	PyTorch
	// CUPTI is gpudyno's tracer, Nsight Systems or XLA's profiler.
	CUPTI
)

// profilerCosts says how a profiler slows the host down. Recording an event takes time, and evicts the program from the
// CPU's caches, so the cost is mostly a share of the time in which the host dispatches work, whatever the host's speed.
// docs/benchmarks.md has the measurements.
type profilerCosts struct {
	// operatorNS and frameNS are the times to record an operator and a Python frame.
	operatorNS, frameNS int64
	// share is the profiler's share of the rest of the time for dispatching.
	share float64
}

const (
	// graphLaunchNS is the host's time to launch a CUDA graph without a profiler. With one, it grows with the graph.
	graphLaunchNS = 10_000
	// maxOperatorNS is the most host time for each recorded operator that counts as dispatching, beyond maxDispatchNS for each call.
	maxOperatorNS = 20_000
	// maxRecordingShare is the most of a gap between two calls that can go to recording operators and frames.
	maxRecordingShare = 0.7
)

func (r *replayable) profilerCosts(process int32) profilerCosts {
	hasOperators := slices.ContainsFunc(r.Threads, func(t Thread) bool { return t.Process == process && len(t.Operators) > 0 })
	switch profiler := r.Processes[process].Profiler; {
	case profiler == PyTorch && hasOperators:
		return profilerCosts{operatorNS: 1400, frameNS: 600, share: 0.38}
	case profiler != NoProfiler:
		return profilerCosts{operatorNS: 500, share: 0.18}
	}
	return profilerCosts{}
}

// of returns the profiler's share of some host time, of which at most dispatchNS can be dispatching.
func (c profilerCosts) of(ns, dispatchNS int64) int64 {
	return int64(c.share * float64(min(ns, dispatchNS)))
}

// removeOverhead takes the profiler's cost out of the host's time.
func (r *replayable) removeOverhead() {
	costs := make([]profilerCosts, len(r.Processes))
	for process := range costs {
		costs[process] = r.profilerCosts(int32(process))
	}
	recorded := make([]recordedEvents, len(r.Threads))
	for i, thread := range r.Threads {
		recorded[i] = recordedEvents{operators: eventCounter{times: thread.Operators}, frames: eventCounter{times: thread.PythonFrames}}
	}
	for thread, calls := range r.threads {
		process := r.Threads[thread].Process
		cost, overheads := costs[process], r.Processes[process].Overheads
		costless := cost == profilerCosts{} && len(overheads) == 0
		// An operator's cost is counted where it starts, although some of it is paid where it ends. So what does not fit
		// into one gap is taken from the next.
		var owedNS int64
		for _, i := range calls {
			usual := &r.delays.usual[i]
			call, own := &r.Calls[i], r.delays.ns(usual.own)
			own -= min(own, overlap(overheads, call.Range))
			own -= cost.of(own, maxDispatchNS)
			if r.has(i, launchesMany) && call.Role == Launch && cost.share > 0 {
				own = min(own, graphLaunchNS)
			}
			usual.own = r.delays.pack(own)
			gap := r.delays.ns(usual.gap)
			if gap <= 0 || costless {
				continue
			}
			var operators, frames int64
			previous, ranges, count := r.gapBefore(i)
			for _, between := range ranges[:count] {
				gap -= min(gap, overlap(overheads, between))
				operators += recorded[thread].operators.countIn(between)
				frames += recorded[thread].frames.countIn(between)
				if other := previous.Thread; other != call.Thread {
					operators += recorded[other].operators.countIn(between)
					frames += recorded[other].frames.countIn(between)
				}
			}
			owedNS += operators*cost.operatorNS + frames*cost.frameNS
			paid := min(owedNS, int64(maxRecordingShare*float64(gap)))
			gap, owedNS = gap-paid, min(owedNS-paid, slackNS)
			usual.gap = r.delays.pack(gap - cost.of(gap, maxDispatchNS+operators*maxOperatorNS))
		}
	}
	for _, op := range r.ops {
		if call := r.launchOf(op); call != None && r.Calls[call].Role == Launch {
			// An op cannot be later than its shortened launch explains.
			r.delays.limit(&r.delays.usual[r.opTask(op)].wait, r.delays.ns(r.delays.usual[call].own)+max(r.typical.latencyNS, defaultLatencyNS))
		}
	}
}

// gapBefore returns the call that a call's gap edge comes from, and the ranges of the recording that the gap stands
// for. There are two if the gap spans the end of the loop.
func (r *replayable) gapBefore(i int32) (previous *Call, ranges [2]Range, count int) {
	from, startNS := r.gapFrom[i], r.Calls[i].StartNS
	if r.isCall(from) {
		previous = &r.Calls[taskOf(from)]
		return previous, [2]Range{{previous.EndNS, startNS}}, 1
	}
	carried := r.carried[slices.IndexFunc(r.carried, func(c carriedNode) bool { return c.node == from })]
	previous, loop := &r.Calls[taskOf(carried.source)], r.loop[r.processOf(i)]
	return previous, [2]Range{{previous.EndNS, loop.EndNS}, {loop.StartNS, startNS}}, 2
}

// recordedEvents counts what the profiler recorded on one thread.
type recordedEvents struct{ operators, frames eventCounter }

// eventCounter counts the times within ranges. It is fastest if each range closely follows the one before.
type eventCounter struct {
	times []int64
	// next is the result of the last search.
	next int
}

func (c *eventCounter) countIn(r Range) int64 {
	if len(c.times) == 0 {
		return 0
	}
	first := c.search(r.StartNS)
	return int64(max(0, c.search(r.EndNS)-first))
}

// search returns how many of the times are before ns.
func (c *eventCounter) search(ns int64) int {
	const near = 32
	n := c.next
	if n > 0 && c.times[n-1] >= ns || n+near < len(c.times) && c.times[n+near] < ns {
		n, _ = slices.BinarySearch(c.times, ns)
	}
	for n < len(c.times) && c.times[n] < ns {
		n++
	}
	c.next = n
	return n
}

// overlap returns how much of r the ranges cover. They must be in order, and not overlap each other.
func overlap(ranges []Range, r Range) (ns int64) {
	for n := sort.Search(len(ranges), func(n int) bool { return ranges[n].EndNS > r.StartNS }); n < len(ranges) && ranges[n].StartNS < r.EndNS; n++ {
		ns += max(0, min(ranges[n].EndNS, r.EndNS)-max(ranges[n].StartNS, r.StartNS))
	}
	return ns
}
