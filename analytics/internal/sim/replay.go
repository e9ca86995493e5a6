package sim

// move is one part of a replay. Nearly all tasks are in sweeps: stretches of one thread or stream that wait for nothing
// that comes later in the replay. Only the first node of a sweep can have rare edges.
type move struct {
	kind moveKind
	// A sweep covers graph.calls[first:end] or graph.ops[first:end]. For a single node, first is the node.
	first, end int32
	// lastRare is the last rare edge into the move's first node, or None.
	lastRare int32
}

type moveKind uint8

const (
	callSweep moveKind = iota
	opSweep
	singleNode
)

// replay sets times to the earliest time of every node in the graph. If again is set, it goes on from the pass of the
// loop that times holds.
func (g *graph) replay(d *delays, times []int64, again bool) {
	times[nowhere], times[origin] = never, 0
	for _, c := range g.carried {
		if times[c.node] = never; again {
			times[c.node] = times[c.source]
		}
	}
	for _, node := range g.cutSources {
		times[node] = never
	}
	for _, m := range g.moves {
		earliestNS := int64(never)
		for i := m.lastRare; i != None; i = g.rare[i].earlier {
			earliestNS = max(earliestNS, times[g.rare[i].from]+d.ns(d.rare[i]))
		}
		switch m.kind {
		case callSweep:
			g.sweepCalls(g.calls[m.first:m.end], earliestNS, d, times)
		case opSweep:
			g.sweepOps(g.ops[m.first:m.end], earliestNS, d, times)
		case singleNode:
			inOrder, wait := g.usualEdges(d, m.first)
			times[m.first] = max(earliestNS, times[inOrder.from]+d.ns(inOrder.delay), times[wait.from]+d.ns(wait.delay))
		}
	}
}

// period reports whether the latest pass of a loop has moved all that it carries over by one and the same time, and
// returns that time. Each further pass would then end every stream that much later again.
func (g *graph) period(times []int64) (ns int64, steady bool) {
	ns = times[g.carried[0].source] - times[g.carried[0].node]
	for _, c := range g.carried {
		if times[c.source]-times[c.node] != ns {
			return 0, false
		}
	}
	return ns, ns > 0 && len(g.cutSources) == 0
}

// gapStart returns the time from which a task's gap must count for the task to start no sooner than earliestNS.
func (g *graph) gapStart(task int32, earliestNS int64, d *delays, times []int64) int64 {
	return max(times[g.gapFrom[task]], earliestNS-d.ns(d.usual[task].gap))
}

// The two sweeps are where a replay spends its time. They cut their slices to one length, which saves bounds checks.

func (g *graph) sweepCalls(calls []int32, earliestNS int64, d *delays, times []int64) {
	ns := g.gapStart(calls[0], earliestNS, d, times)
	usual, waitFrom := d.usual, g.waitFrom[:len(d.usual)]
	for _, call := range calls {
		delays, end := &usual[call], int(endOf(call))
		startNS := ns + d.ns(delays.gap)
		ns = max(startNS+d.ns(delays.own), times[waitFrom[call]]+d.ns(delays.wait))
		times[end], times[end-1] = ns, startNS
	}
}

func (g *graph) sweepOps(ops []int32, earliestNS int64, d *delays, times []int64) {
	ns := g.gapStart(g.opTask(ops[0]), earliestNS, d, times)
	usual, waitFrom, firstOp := d.usual, g.waitFrom[:len(d.usual)], g.firstOp
	for _, op := range ops {
		task := firstOp + op
		delays, end := &usual[task], int(endOf(task))
		startNS := max(ns+d.ns(delays.gap), times[waitFrom[task]]+d.ns(delays.wait))
		ns = startNS + d.ns(delays.own)
		times[end], times[end-1] = ns, startNS
	}
}
