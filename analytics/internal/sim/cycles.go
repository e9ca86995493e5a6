package sim

import (
	"cmp"
	"slices"
)

// breakCycles pins the earliest unscheduled node to its recorded time, and cuts the edges that it still waits for, until
// all nodes are scheduled. Only faulty records make cycles: times that are out of order, or collectives that were
// matched wrongly.
func (s *scheduler) breakCycles() {
	for _, n := range s.unscheduledByTime() {
		if s.states[n.node] == scheduled {
			continue
		}
		for _, e := range s.appendEdges(s.edges[:0], n.node) {
			if s.states[e.from] != scheduled {
				s.cutSources = append(s.cutSources, e.from)
			}
		}
		s.add(origin, n.node, n.ns)
		s.force(n.cursor)
		s.ready = append(s.ready, s.after(n.cursor))
		s.advanceAll()
	}
}

type recordedNode struct {
	cursor
	ns int64
}

// unscheduledByTime lists the unscheduled nodes of tasks by their recorded times. Of two that tie, a call's comes first,
// and else that of the task which started first.
func (s *scheduler) unscheduledByTime() (nodes []recordedNode) {
	places := make([]int32, s.tasks)
	for place := range int32(len(s.calls) + len(s.ops)) {
		places[s.taskAt(place)] = place
	}
	add := func(task, process int32, times Range) {
		for n, ns := range []int64{times.StartNS, times.EndNS} {
			if node := startOf(task) + int32(n); s.states[node] != scheduled {
				nodes = append(nodes, recordedNode{cursor{node, places[task]}, ns - s.offsets[process] - s.zeroNS})
			}
		}
	}
	for _, i := range s.callsByStart {
		add(i, s.processOf(i), s.Calls[i].Range)
	}
	for _, i := range s.opsByStart {
		add(s.opTask(i), s.Ops[i].Process, s.Ops[i].Range)
	}
	slices.SortStableFunc(nodes, func(x, y recordedNode) int { return cmp.Compare(x.ns, y.ns) })
	return nodes
}
