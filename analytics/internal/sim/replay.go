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
			inOrder, wait := g.usualEdges(m.first)
			ns := max(never, times[inOrder.from]+d.at(inOrder.number), times[wait.from]+d.at(wait.number))
			for i := m.end; i != None; i = g.rare[i].earlier {
				ns = max(ns, times[g.rare[i].from]+d.at(g.rareEdge(i)))
			}
			times[m.first] = ns
		}
	}
}

func (g *graph) sweepCalls(calls []int32, d *delays, times []int64) {
	ns, waitFrom, short, waits := times[g.gapFrom[calls[0]]], g.waitFrom, d.short, d.short[g.waitEdge(0):]
	for _, call := range calls {
		ns += d.expand(short[gapEdge(call)])
		times[startOf(call)] = ns
		ns = max(ns+d.expand(short[ownEdge(call)]), times[waitFrom[call]]+d.expand(waits[call]))
		times[endOf(call)] = ns
	}
}

func (g *graph) sweepOps(ops []int32, d *delays, times []int64) {
	ns, waitFrom, short, waits := times[g.gapFrom[g.opTask(ops[0])]], g.waitFrom, d.short, d.short[g.waitEdge(0):]
	for _, op := range ops {
		task := g.opTask(op)
		ns = max(ns+d.expand(short[gapEdge(task)]), times[waitFrom[task]]+d.expand(waits[task]))
		times[startOf(task)] = ns
		ns += d.expand(short[ownEdge(task)])
		times[endOf(task)] = ns
	}
}
