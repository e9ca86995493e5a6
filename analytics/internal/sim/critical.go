package sim

import (
	"cmp"
	"slices"
	"sort"
)

// PathPart is a range of the critical path, in the recorded time of its process. It is one of three things:
//
//   - time on the host, up to or within Call; Op is None
//   - the time in which Op runs; Call is None
//   - if Queued is set, the time in which Op had nothing left to wait for, but had not yet started
type PathPart struct {
	Range
	Op, Call int32
	Queued   bool
}

// CriticalPath returns the chain of work that decided when the timeline's last op ended, earliest part first. It is the
// path of the recording, with the profiler's cost left in, and it begins with the first op. Where nothing that was
// recorded leads to a part, as after a pause in tracing, the path goes on from the last op before that part.
func CriticalPath(t *Timeline) []PathPart {
	b := &builder{selection: selectAll(t)}
	r := b.build()
	if len(r.ops) == 0 {
		return nil
	}
	times := make([]int64, r.nodes)
	r.replay(&r.delays, times, false)
	// Ops are compared by the replay's times, which are on one clock. The recorded times of several hosts are not.
	endNS := func(op int32) int64 { return times[r.opEnd(op)] }
	byEnd := slices.SortedFunc(slices.Values(b.opsByStart), func(i, j int32) int { return cmp.Compare(endNS(i), endNS(j)) })
	first := slices.MinFunc(b.opsByStart, func(i, j int32) int { return cmp.Compare(times[r.opStart(i)], times[r.opStart(j)]) })
	w := pathWalker{replayable: r, times: times, passed: make([]bool, r.nodes), firstOpNS: times[r.opStart(first)]}
	for len(byEnd) > 0 {
		last := len(byEnd) - 1
		reached := w.walkBack(byEnd[last])
		byEnd = byEnd[:sort.Search(last, func(n int) bool { return endNS(byEnd[n]) > times[reached] })]
	}
	slices.Reverse(w.parts)
	return w.parts
}

// pathWalker collects the parts of the critical path, latest first.
type pathWalker struct {
	*replayable
	// times are the replay's, and firstOpNS is the time at which the replay starts its first op.
	times     []int64
	firstOpNS int64
	// passed marks the nodes that the path has gone through.
	passed []bool
	// reachedNS is the recorded time at which the earliest part so far starts.
	reachedNS int64
	parts     []PathPart
	// edges is reused from node to node.
	edges []edge
}

// decidingEdge returns the edge that set a node's time in the replay. Of edges that tie, the first of appendEdges counts,
// so that an op which ends just as the next is launched stays on the path. But a call's own time, and the host's work
// before it, count before its waits.
func (w *pathWalker) decidingEdge(node int32) (deciding edge) {
	w.edges = w.appendEdges(w.edges[:0], node)
	inOrder := len(w.edges) - 2
	for i, e := range w.edges {
		if e.from == nowhere || w.times[e.from]+w.delays.ns(e.delay) != w.times[node] {
			continue
		}
		if deciding.from == nowhere || deciding.from != origin && w.isCall(node) && i == inOrder {
			deciding = e
		}
	}
	return deciding
}

// walkBack follows the deciding edges from the end of an op, and returns the node from which none leads further.
func (w *pathWalker) walkBack(op int32) (node int32) {
	w.reachedNS = w.Ops[op].EndNS
	for node = w.opEnd(op); !w.passed[node] && w.times[node] > w.firstOpNS; {
		e := w.decidingEdge(node)
		from := e.from
		w.passed[node] = true
		switch {
		case from == origin || from == nowhere:
			return node
		case w.isJoin(node):
			// The path moves to the GPU that arrived last, and so to the clock of that GPU's host.
			w.reachedNS = w.recordedAt(from)
		case w.isJoin(from):
			w.addPart(from, node, w.recordedAt(node)-w.delays.ns(e.delay))
		default:
			w.addPart(from, node, w.recordedAt(from)+max(0, w.firstOpNS-w.times[from]))
		}
		node = from
	}
	return node
}

// addPart adds the part that an edge stands for. A recording can have a node a little before the one that it follows,
// so the part is cut to end where the next part starts.
func (w *pathWalker) addPart(from, to int32, startNS int64) {
	part := PathPart{Range: Range{startNS, w.reachedNS}, Op: None, Call: None}
	w.reachedNS = min(w.reachedNS, startNS)
	switch {
	case part.duration() <= 0:
		return
	case w.isCall(to):
		part.Call = taskOf(to)
	case w.isCall(from):
		part.Call = taskOf(from)
	default:
		part.Op = w.opOf(to)
		part.Queued = to == w.opStart(part.Op)
	}
	w.parts = append(w.parts, part)
}

func (r *replayable) opOf(node int32) int32 { return taskOf(node) - r.firstOp }

// isJoin reports whether a node is the moment at which the last GPU arrives at a collective.
func (r *replayable) isJoin(node int32) bool { return node >= startOf(r.tasks) }

// recordedAt returns the recorded time of the start or end of a call or op.
func (r *replayable) recordedAt(node int32) int64 {
	var times Range
	if r.isCall(node) {
		times = r.Calls[taskOf(node)].Range
	} else {
		times = r.Ops[r.opOf(node)].Range
	}
	if isStart(node) {
		return times.StartNS
	}
	return times.EndNS
}
