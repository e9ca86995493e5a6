package sim

import (
	"slices"

	"github.com/gpudyno/gpudyno/analytics/internal/order"
)

// selection is the calls and ops that go into a graph. It starts as the whole timeline, and can be narrowed to its steps.
type selection struct {
	timeline *Timeline
	// repeated has the range of each process's steps once the selection is narrowed.
	repeated []stepRange
	// These lists are in the order of the times, and then of the indexes. opsByEnd is by process, and is made on first use.
	callsByStart, opsByStart []int32
	opsByEnd                 [][]int32
	// callsOfThread and opsOfStream count what is selected, and busyNS adds up the durations of the ops.
	callsOfThread, opsOfStream []int
	busyNS                     int64
	// Each call's ops are launched[firstLaunched[call]:firstLaunched[call+1]], by start time.
	launched, firstLaunched []int32
}

// selectAll leaves out only the threads that launch nothing, such as watchdogs.
func selectAll(t *Timeline) *selection {
	s := &selection{
		timeline: t, callsByStart: make([]int32, 0, len(t.Calls)), opsByStart: make([]int32, len(t.Ops)),
		callsOfThread: make([]int, len(t.Threads)), launched: make([]int32, len(t.Ops)), firstLaunched: make([]int32, len(t.Calls)+2),
	}
	for i := range t.Ops {
		op := &t.Ops[i]
		for int(op.Stream) >= len(s.opsOfStream) {
			s.opsOfStream = append(s.opsOfStream, 0)
		}
		s.opsByStart[i] = int32(i)
		s.opsOfStream[op.Stream]++
		if s.busyNS += op.duration(); op.Call != None {
			s.firstLaunched[op.Call+2]++
		}
	}
	launches := make([]bool, len(t.Threads))
	for i := range t.Calls {
		thread := t.Calls[i].Thread
		launches[thread] = launches[thread] || s.firstLaunched[i+2] > 0
		s.firstLaunched[i+2] += s.firstLaunched[i+1]
		s.callsByStart = append(s.callsByStart, int32(i))
		s.callsOfThread[thread]++
	}
	if slices.Contains(launches, false) {
		s.dropCalls(func(call *Call) bool { return !launches[call.Thread] })
	}
	order.ByTime(s.callsByStart, func(i int32) int64 { return t.Calls[i].StartNS })
	order.ByTime(s.opsByStart, func(i int32) int64 { return t.Ops[i].StartNS })
	for _, i := range s.opsByStart {
		if call := t.Ops[i].Call; call != None {
			s.launched[s.firstLaunched[call+1]] = i
			s.firstLaunched[call+1]++
		}
	}
	return s
}

// clone returns a copy that can be narrowed while s is in use. s must not have been built yet.
func (s *selection) clone() *selection {
	c := *s
	c.callsByStart, c.opsByStart = slices.Clone(s.callsByStart), slices.Clone(s.opsByStart)
	c.callsOfThread, c.opsOfStream = slices.Clone(s.callsOfThread), slices.Clone(s.opsOfStream)
	return &c
}

func (s *selection) dropCalls(drop func(*Call) bool) {
	s.callsByStart = slices.DeleteFunc(s.callsByStart, func(i int32) bool {
		call := &s.timeline.Calls[i]
		dropped := drop(call)
		if dropped {
			s.callsOfThread[call.Thread]--
		}
		return dropped
	})
}

// narrow keeps the calls within the steps, and their ops. An op without a launch goes with the op before it on its stream.
func (s *selection) narrow(loop []stepRange) {
	t := s.timeline
	outside := func(call *Call) bool {
		process := t.Threads[call.Thread].Process
		steps, breaks := &loop[process], t.Processes[process].Breaks
		return call.StartNS < steps.StartNS || call.StartNS >= steps.EndNS || len(breaks) > 0 && overlap(breaks, Range{call.StartNS, call.StartNS + 1}) > 0
	}
	s.dropCalls(outside)
	selected := make([]bool, len(s.opsOfStream))
	s.opsByStart = slices.DeleteFunc(s.opsByStart, func(i int32) bool {
		op := &t.Ops[i]
		if op.Call != None {
			selected[op.Stream] = !outside(&t.Calls[op.Call])
		}
		if !selected[op.Stream] {
			s.opsOfStream[op.Stream]--
			s.busyNS -= op.duration()
		}
		return !selected[op.Stream]
	})
	s.repeated = loop
}

func (s *selection) launchedBy(call int32) []int32 {
	return s.launched[s.firstLaunched[call]:s.firstLaunched[call+1]]
}

// byEnd lists a process's ops by their ends.
func (s *selection) byEnd(process int32) []int32 {
	if t := s.timeline; s.opsByEnd == nil {
		counts := make([]int, len(t.Processes))
		for _, i := range s.opsByStart {
			counts[t.Ops[i].Process]++
		}
		s.opsByEnd = divide(make([]int32, len(s.opsByStart)), counts)
		for _, i := range s.opsByStart {
			s.opsByEnd[t.Ops[i].Process] = append(s.opsByEnd[t.Ops[i].Process], i)
		}
		for _, ops := range s.opsByEnd {
			order.ByTime(ops, func(i int32) int64 { return t.Ops[i].EndNS })
		}
	}
	return s.opsByEnd[process]
}
