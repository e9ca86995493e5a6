package sim

import "slices"

// scheduler finds an order of moves in which each node comes after the sources of its edges. It follows a thread or
// stream until that has to wait for a node, and takes it up again once that node is scheduled.
type scheduler struct {
	*builder
	// ready lists the cursors that may be able to go on, and waiting the others, by the node that they wait for.
	ready   []cursor
	waiting map[int32][]cursor
	// left is the number of nodes of tasks that are not yet scheduled.
	left int
	// edges is reused from node to node.
	edges []edge
}

// cursor is the next node of a thread or stream. place is the index of its task in graph.calls followed by graph.ops,
// or None for the node of a collective.
type cursor struct{ node, place int32 }

type nodeState uint8

const (
	unscheduled nodeState = iota
	awaited
	scheduled
)

// schedule fills in graph.moves. joins are the nodes of the collectives.
func (b *builder) schedule(joins []int32) {
	s := scheduler{builder: b, waiting: map[int32][]cursor{}, left: 2 * (len(b.calls) + len(b.ops))}
	b.states = make([]nodeState, b.nodes)
	b.states[nowhere], b.states[origin] = scheduled, scheduled
	for _, c := range b.carried {
		b.states[c.node] = scheduled
	}
	for _, node := range joins {
		s.ready = append(s.ready, cursor{node, None})
	}
	place := int32(0)
	for _, tasks := range slices.Concat(b.threads, b.streams) {
		if len(tasks) > 0 {
			s.ready = append(s.ready, s.cursorAt(place))
			place += int32(len(tasks))
		}
	}
	s.advanceAll()
	if s.left > 0 {
		s.breakCycles()
	}
}

func (s *scheduler) taskAt(place int32) int32 {
	if int(place) < len(s.calls) {
		return s.calls[place]
	}
	return s.opTask(s.ops[int(place)-len(s.calls)])
}

func (s *scheduler) advanceAll() {
	for len(s.ready) > 0 {
		c := s.ready[len(s.ready)-1]
		s.ready = s.ready[:len(s.ready)-1]
		s.advance(c)
	}
}

// advance schedules the nodes from a cursor on, as far as it can.
func (s *scheduler) advance(c cursor) {
	for s.states[c.node] != scheduled {
		switch {
		case c.place != None && isStart(c.node) && s.canStartSweep(taskOf(c.node)):
			c = s.cursorAt(s.addSweep(c.place))
		case s.tryNode(c):
			c = s.after(c)
		default:
			return
		}
	}
}

// cursorAt returns a cursor at the start of a task. After the last task it is at nowhere, which counts as scheduled.
func (s *scheduler) cursorAt(place int32) cursor {
	if int(place) == len(s.calls)+len(s.ops) {
		return cursor{nowhere, None}
	}
	return cursor{startOf(s.taskAt(place)), place}
}

func (s *scheduler) after(c cursor) cursor {
	switch {
	case c.place == None:
		return cursor{nowhere, None}
	case isStart(c.node):
		return cursor{c.node + 1, c.place}
	}
	return s.cursorAt(c.place + 1)
}

// usualEdgesReady reports whether both of a task's nodes can be scheduled, as far as its usual edges go.
func (s *scheduler) usualEdgesReady(task int32) bool {
	return s.states[s.gapFrom[task]] == scheduled && s.states[s.waitFrom[task]] == scheduled &&
		s.states[startOf(task)] != scheduled && s.states[endOf(task)] != scheduled
}

func (s *scheduler) canStartSweep(task int32) bool {
	if !s.usualEdgesReady(task) || s.lastRareInto(endOf(task)) != None {
		return false
	}
	for i := s.lastRareInto(startOf(task)); i != None; i = s.rare[i].earlier {
		if s.states[s.rare[i].from] != scheduled {
			return false
		}
	}
	return true
}

// addSweep adds the longest sweep that starts at a place, and returns the place after it.
func (s *scheduler) addSweep(place int32) int32 {
	kind, list, firstPlace, firstTask := callSweep, s.calls, int32(0), int32(0)
	if int(place) >= len(s.calls) {
		kind, list, firstPlace, firstTask = opSweep, s.ops, int32(len(s.calls)), s.firstOp
	}
	first := place - firstPlace
	m := move{kind, first, first, s.lastRareInto(startOf(firstTask + list[first]))}
	previous := s.gapFrom[firstTask+list[first]]
	for n, id := range list[first:] {
		task := firstTask + id
		if n > 0 && (s.has(task, hasRareEdges) || s.gapFrom[task] != previous || !s.usualEdgesReady(task)) {
			break
		}
		previous = endOf(task)
		s.finish(startOf(task))
		s.finish(previous)
		m.end++
	}
	s.addMove(m)
	s.left -= 2 * int(m.end-m.first)
	return firstPlace + m.end
}

// tryNode adds a move for the cursor's node alone. If that has to wait, it returns false.
func (s *scheduler) tryNode(c cursor) bool {
	s.edges = s.appendEdges(s.edges[:0], c.node)
	for _, e := range s.edges {
		if s.states[e.from] != scheduled {
			s.states[e.from], s.waiting[e.from] = awaited, append(s.waiting[e.from], c)
			return false
		}
	}
	s.force(c)
	return true
}

// force adds a move for the cursor's node, whatever it waits for.
func (s *scheduler) force(c cursor) {
	s.addMove(move{kind: singleNode, first: c.node, lastRare: s.lastRareInto(c.node)})
	if s.finish(c.node); c.place != None {
		s.left--
	}
}

// addMove doubles the room for moves when it runs out, which leaves less garbage than append does.
func (s *scheduler) addMove(m move) {
	if len(s.moves) == cap(s.moves) {
		s.moves = slices.Grow(s.moves, len(s.moves))
	}
	s.moves = append(s.moves, m)
}

func (s *scheduler) finish(node int32) {
	if s.states[node] == awaited {
		s.wake(node)
	}
	s.states[node] = scheduled
}

func (s *scheduler) wake(node int32) {
	s.ready = append(s.ready, s.waiting[node]...)
	delete(s.waiting, node)
}
