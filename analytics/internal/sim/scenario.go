package sim

import "iter"

const (
	// maxDispatchNS is the most host work before a launch that counts as dispatching it.
	maxDispatchNS = 100_000
	// graphGapNS is the time between two kernels of a CUDA graph.
	graphGapNS = 300
)

// scenario is a graph's delays with some edits applied. One scenario's memory serves any number of what-ifs in turn.
type scenario struct {
	*replayable
	edited delays
	// marks says, by task, what the edits have done to it.
	marks []mark
	// By lane: the total time of the ops that run beside the other work, and whether the lane is balanced.
	overlappedNS []int64
	balanced     []bool
	// times holds the times of the nodes in the latest pass.
	times []int64
}

type mark uint8

const (
	shortened mark = 1 << iota
	unblocked
	// captured marks the launches that are inside a CUDA graph, and do not start one.
	captured
)

// replayWith predicts a graph's time with the edits applied.
func (s *scenario) replayWith(r *replayable, edits []Edit) Result {
	s.replayable, s.marks = r, zeroed(s.marks, int(r.tasks))
	s.overlappedNS, s.balanced = zeroed(s.overlappedNS, len(r.lanes)), zeroed(s.balanced, len(r.lanes))
	if cap(s.times) < int(r.nodes) {
		s.times = zeroed(s.times, int(r.nodes))
	}
	s.times = s.times[:r.nodes]
	if len(edits) == 0 {
		return s.run(&r.delays)
	}
	s.edited.copyFrom(&r.delays)
	for _, change := range changeOrder {
		applied := false
		for _, e := range edits {
			if e.Change == change {
				s.apply(e)
				applied = true
			}
		}
		if change == Unblock && applied {
			// The ops of unblocked calls start without the delay in which the driver staged or loaded something.
			s.startPromptly(unblocked, s.typical.gapNS)
		}
	}
	return s.run(&s.edited)
}

// zeroed returns n zeros, in the memory of old if they fit. New memory has room for a few more, such as a loop's carried nodes.
func zeroed[T any](old []T, n int) []T {
	if n > cap(old) {
		return make([]T, n, n+n/64)
	}
	clear(old[:n])
	return old[:n]
}

func (s *scenario) apply(e Edit) {
	d := &s.edited
	switch e.Change {
	case Shorten:
		for op := range s.opsOf(e) {
			s.shorten(op, e.Keep)
		}
	case Replace:
		for op := range s.opsOf(e) {
			s.marks[s.opTask(op)] &^= shortened
			s.shorten(op, e.Keep)
		}
	case Merge:
		for op := range s.opsOf(e) {
			s.merge(op)
		}
	case Unblock:
		for call := range s.callsOf(e) {
			s.marks[call] |= unblocked
			d.limit(&d.usual[call].own, s.typical.callNS)
			d.usual[call].wait = removed
			s.removeRareWaits(call)
		}
	case Delay:
		for call := range s.callsOf(e) {
			d.usual[call].gap = d.pack(d.ns(d.usual[call].gap) + int64(e.NS))
		}
	case Offload:
		for call := range s.callsOf(e) {
			if gap := &d.usual[call].gap; s.Calls[call].FollowsWait || d.ns(*gap) >= int64(e.NS) {
				d.limit(gap, maxDispatchNS)
				s.removeWaitBefore(call)
			}
		}
	case Capture:
		s.capture(int64(e.NS))
	case Overlap:
		for op := range s.opsOf(e) {
			s.overlap(op)
		}
	case Balance:
		for op := range s.opsOf(e) {
			if s.balanced[s.laneOf[s.Ops[op].Stream]] = true; s.has(s.opTask(op), joined) {
				d.rare[s.joins[op].arrival] = removed
			}
		}
	}
}

// callsOf and opsOf yield those of an edit's calls or ops that are in the graph.
func (s *scenario) callsOf(e Edit) iter.Seq[int32] { return inGraphOf(e.IDs, s.traits) }
func (s *scenario) opsOf(e Edit) iter.Seq[int32]   { return inGraphOf(e.IDs, s.traits[s.firstOp:]) }

func inGraphOf(ids []int32, traits []trait) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for _, id := range ids {
			if traits[id]&inGraph != 0 && !yield(id) {
				return
			}
		}
	}
}

func (s *scenario) shorten(op int32, keep float64) {
	d, task := &s.edited, s.opTask(op)
	run, unedited := &d.usual[task].own, &s.delays.usual[task].own
	if s.has(task, joined) {
		run, unedited = s.runDelay(d, op), s.runDelay(&s.delays, op)
	}
	if ns := int64(keep * float64(s.delays.ns(*unedited))); s.marks[task]&shortened == 0 || ns < d.ns(*run) {
		*run = d.pack(ns)
		s.marks[task] |= shortened
	}
	if keep == 0 {
		d.usual[task].gap = 0
	}
}

func (s *scenario) merge(op int32) {
	call := s.launchOf(op)
	if call == None {
		return
	}
	d := &s.edited
	ofOp, ofCall := &d.usual[s.opTask(op)], &d.usual[call]
	if ofOp.gap = 0; s.has(call, launchesOne) {
		d.limit(&ofOp.wait, 0)
		d.limit(&ofCall.own, 0)
		d.limit(&ofCall.gap, max(0, s.delays.ns(s.delays.usual[call].gap)-maxDispatchNS))
	}
}

func (s *scenario) removeRareWaits(call int32) {
	for i := s.lastRareInto(endOf(call)); i != None; i = s.rare[i].earlier {
		if s.rare[i].from != origin {
			s.edited.rare[i] = removed
		}
	}
}

// removeWaitBefore removes the edge from an op to the start of a call, which only a call with FollowsWait has.
func (s *scenario) removeWaitBefore(call int32) {
	for i := s.lastRareInto(startOf(call)); i != None; i = s.rare[i].earlier {
		if from := s.rare[i].from; s.isTask(from) && !s.isCall(from) {
			s.edited.rare[i] = removed
		}
	}
}

// startPromptly makes the ops of the calls with a mark start within the typical latency of their launch, or within gapNS
// of the previous op.
func (s *scenario) startPromptly(m mark, gapNS int64) {
	d, marks, latencyNS := &s.edited, s.marks, s.typical.latencyNS
	usual := d.usual[s.firstOp:]
	// An op that is not in the graph has no launch.
	for op, from := range s.waitFrom[s.firstOp:] {
		if from != nowhere && marks[taskOf(from)]&m != 0 {
			d.limit(&usual[op].wait, latencyNS)
			d.limit(&usual[op].gap, gapNS)
		}
	}
}

func (s *scenario) blocks(call int32) bool {
	return s.has(call, blocking) && s.marks[call]&unblocked == 0
}

func (s *scenario) capture(stallNS int64) {
	d, g, marks := &s.edited, &s.graph, s.marks
	for call, traits := range g.traits[:g.firstOp] {
		marks[call] &^= captured
		if traits&capturable == 0 && marks[call]&unblocked == 0 {
			continue
		}
		usual := &d.usual[call]
		ownNS, gapNS := d.ns(usual.own), d.ns(usual.gap)
		if ownNS >= stallNS {
			continue
		}
		if usual.wait = removed; traits&hasRareEdges != 0 {
			s.removeRareWaits(int32(call))
		}
		if from := g.gapFrom[call]; !g.isCall(from) || s.blocks(taskOf(from)) || gapNS >= stallNS {
			usual.own = d.pack(max(ownNS, graphLaunchNS))
			continue
		}
		if marks[call] |= captured; gapNS > 0 {
			usual.gap = 0
		}
		if traits&launchesMany == 0 && ownNS > 0 {
			usual.own = 0
		}
	}
	s.startPromptly(captured, graphGapNS)
}

func (s *scenario) overlap(op int32) {
	if call := s.launchOf(op); call == None || !s.blocks(call) {
		run := s.runDelay(&s.edited, op)
		s.overlappedNS[s.laneOf[s.Ops[op].Stream]] += s.edited.ns(*run)
		*run = 0
	}
}
