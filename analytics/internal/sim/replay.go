package sim

// move is one part of a replay. Nearly all tasks are in sweeps: stretches of one thread or stream that have only the
// usual edges, and wait for nothing that comes later in the replay.
type move struct {
	kind moveKind
	// A sweep covers graph.calls[first:end] or graph.ops[first:end]. For a single node, first is the node and end is its
	// last rare edge.
	first, end int32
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
		switch m.kind {
		case callSweep:
			g.sweepCalls(g.calls[m.first:m.end], d, times)
		case opSweep:
			g.sweepOps(g.ops[m.first:m.end], d, times)
		case singleNode:
			inOrder, wait := g.usualEdges(d, m.first)
			ns := max(never, times[inOrder.from]+d.ns(inOrder.delay), times[wait.from]+d.ns(wait.delay))
			for i := m.end; i != None; i = g.rare[i].earlier {
				ns = max(ns, times[g.rare[i].from]+d.ns(d.rare[i]))
			}
			times[m.first] = ns
		}
	}
}

// The two sweeps are where a replay spends its time. They cut their slices to one length, which saves bounds checks.

func (g *graph) sweepCalls(calls []int32, d *delays, times []int64) {
	ns, usual, waitFrom := times[g.gapFrom[calls[0]]], d.usual, g.waitFrom[:len(d.usual)]
	for _, call := range calls {
		delays, end := &usual[call], int(endOf(call))
		startNS := ns + d.ns(delays.gap)
		ns = max(startNS+d.ns(delays.own), times[waitFrom[call]]+d.ns(delays.wait))
		times[end], times[end-1] = ns, startNS
	}
}

func (g *graph) sweepOps(ops []int32, d *delays, times []int64) {
	ns, usual, waitFrom, firstOp := times[g.gapFrom[g.opTask(ops[0])]], d.usual, g.waitFrom[:len(d.usual)], g.firstOp
	for _, op := range ops {
		task := firstOp + op
		delays, end := &usual[task], int(endOf(task))
		startNS := max(ns+d.ns(delays.gap), times[waitFrom[task]]+d.ns(delays.wait))
		ns = startNS + d.ns(delays.own)
		times[end], times[end-1] = ns, startNS
	}
}
