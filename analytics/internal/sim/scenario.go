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

func (s *scenario) apply(e Edit) {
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
			s.edited.limit(ownEdge(call), s.typical.callNS)
			s.removeWaits(call)
		}
	case Delay:
		for call := range s.callsOf(e) {
			s.edited.set(gapEdge(call), s.edited.at(gapEdge(call))+int64(e.NS))
		}
	case Offload:
		for call := range s.callsOf(e) {
			if s.edited.at(gapEdge(call)) >= int64(e.NS) {
				s.edited.limit(gapEdge(call), maxDispatchNS)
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
				s.edited.remove(s.joins[op].arrival)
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
	task, run := s.opTask(op), s.runEdge(op)
	if ns := int64(keep * float64(s.delays.at(run))); s.marks[task]&shortened == 0 || ns < s.edited.at(run) {
		s.edited.set(run, ns)
		s.marks[task] |= shortened
	}
	if keep == 0 {
		s.edited.limit(gapEdge(task), 0)
	}
}

func (s *scenario) merge(op int32) {
	task, call := s.opTask(op), s.launchOf(op)
	if call == None {
		return
	}
	s.edited.limit(gapEdge(task), 0)
	if s.has(call, launchesOne) {
		s.edited.limit(ownEdge(call), 0)
		s.edited.limit(s.waitEdge(task), 0)
		s.edited.limit(gapEdge(call), max(0, s.delays.at(gapEdge(call))-maxDispatchNS))
	}
}

func (s *scenario) removeWaits(call int32) {
	if s.edited.remove(s.waitEdge(call)); s.has(call, hasRareEdges) {
		s.removeRareWaits(call)
	}
}

func (s *scenario) removeRareWaits(call int32) {
	for i := s.lastRareInto(endOf(call)); i != None; i = s.rare[i].earlier {
		if s.rare[i].from != origin {
			s.edited.remove(s.rareEdge(i))
		}
	}
}

// startPromptly makes the ops of the calls with a mark start within the typical latency of their launch, or within gapNS
// of the previous op.
func (s *scenario) startPromptly(m mark, gapNS int64) {
	for _, op := range s.ops {
		if call := s.launchOf(op); call != None && s.marks[call]&m != 0 {
			s.edited.limit(s.waitEdge(s.opTask(op)), s.typical.latencyNS)
			s.edited.limit(gapEdge(s.opTask(op)), gapNS)
		}
	}
}

func (s *scenario) blocks(call int32) bool {
	return s.has(call, blocking) && s.marks[call]&unblocked == 0
}

func (s *scenario) capture(stallNS int64) {
	for _, call := range s.calls {
		s.marks[call] &^= captured
		if !s.has(call, capturable) && s.marks[call]&unblocked == 0 {
			continue
		}
		ownNS, gapNS := s.edited.at(ownEdge(call)), s.edited.at(gapEdge(call))
		if ownNS >= stallNS {
			continue
		}
		s.removeWaits(call)
		if from := s.gapFrom[call]; !s.isCall(from) || s.blocks(taskOf(from)) || gapNS >= stallNS {
			s.edited.set(ownEdge(call), max(ownNS, graphLaunchNS))
			continue
		}
		s.marks[call] |= captured
		s.edited.set(gapEdge(call), min(gapNS, 0))
		if !s.has(call, launchesMany) {
			s.edited.set(ownEdge(call), min(ownNS, 0))
		}
	}
	s.startPromptly(captured, graphGapNS)
}

func (s *scenario) overlap(op int32) {
	if call := s.launchOf(op); call == None || !s.blocks(call) {
		run := s.runEdge(op)
		s.overlappedNS[s.laneOf[s.Ops[op].Stream]] += s.edited.at(run)
		s.edited.set(run, 0)
	}
}
