package sim

import (
	"math"
	"slices"
	"sync"
)

// Model replays one timeline. It is safe for concurrent use.
type Model struct {
	// ReplayErrorPct says how far the replay of the unchanged timeline, with the profiler's cost left in, is from the
	// recording. It is large if the GPU waited for something that the trace does not show.
	ReplayErrorPct float64
	// priced is the graph that savings are measured on: the steps if they hold most of the work, and else the whole
	// timeline. steps is nil if there are none.
	priced, steps *replayable
	// mutex guards scenario, which takes as much memory as a graph.
	mutex    sync.Mutex
	scenario scenario
}

// Result is the outcome of a replay, for the program as it runs without a profiler.
type Result struct {
	// TotalNS is the time that the work takes, summed over the GPUs. ComputeNS is the part of it in which kernels compute.
	TotalNS, ComputeNS float64
	// StepNS is the mean time of a step, or 0 if there are no steps.
	StepNS float64
}

// New builds the model of a timeline, which must not change afterwards.
func New(t *Timeline) *Model {
	b := newBuilder(t)
	whole, wholeBusyNS := b.build(&replayable{}), b.busyNS
	m := &Model{priced: whole}
	if recorded := whole.recordedNS(); recorded > 0 {
		// Where the host sets the pace, the replay ends on time even if it has lost delays on the GPU.
		m.ReplayErrorPct = 100 * max(math.Abs(m.scenario.replayWith(whole, nil).TotalNS-recorded), float64(whole.unexplainedNS)) / recorded
	}
	if loop := stepRanges(t); loop != nil {
		b.narrow(loop)
		switch {
		case len(b.opsByStart) == 0:
		case 2*b.busyNS >= wholeBusyNS:
			m.steps = b.build(whole) // the graph of the whole timeline is no longer needed
		default:
			m.steps = b.build(&replayable{})
			m.steps.removeOverhead()
		}
	}
	m.priced.removeOverhead()
	return m
}

// MostWorkOutsideSteps reports whether there are steps, but Result.TotalNS is that of the whole timeline.
func (m *Model) MostWorkOutsideSteps() bool { return m.steps != nil && m.steps != m.priced }

// Replay predicts the program's time with the edits applied. They must have passed Timeline.Validate.
func (m *Model) Replay(edits []Edit) Result {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	result := m.scenario.replayWith(m.priced, edits)
	if m.MostWorkOutsideSteps() {
		result.StepNS = m.scenario.replayWith(m.steps, edits).StepNS
	}
	return result
}

// spans returns the time from each lane's first op to its last, given the range that each stream's ops cover.
func (r *replayable) spans(rangeOf func(stream []int32) Range) []Range {
	spans := slices.Repeat([]Range{noRange}, len(r.lanes))
	for number, stream := range r.streams {
		if lane := r.laneOf[number]; len(stream) > 0 {
			spans[lane] = spans[lane].widen(rangeOf(stream))
		}
	}
	return spans
}

// noRange is the range that any other replaces when it is widened.
var noRange = Range{math.MaxInt64, math.MinInt64}

func (r Range) widen(other Range) Range {
	return Range{min(r.StartNS, other.StartNS), max(r.EndNS, other.EndNS)}
}

func (r *replayable) recordedNS() (ns float64) {
	for _, span := range r.spans(func(stream []int32) Range {
		covered := noRange
		for _, op := range stream {
			covered = covered.widen(r.Ops[op].Range)
		}
		return covered
	}) {
		ns += float64(span.duration())
	}
	return ns
}

// replayedRange returns the range that a stream's ops cover in the latest pass.
func (s *scenario) replayedRange(stream []int32) Range {
	covered := Range{s.times[s.opStart(stream[0])], s.times[s.opEnd(stream[len(stream)-1])]}
	if len(s.cutSources) > 0 { // only a cut edge lets an op come before the previous one
		for _, op := range stream {
			covered = covered.widen(Range{s.times[s.opStart(op)], s.times[s.opEnd(op)]})
		}
	}
	return covered
}

// A few traced steps are not a steady state, because the host may not have got as far ahead of the GPU as it can. So
// the steps are repeated, and only the later passes are timed. A long recording needs only one pass to settle.
const (
	settlingPasses   = 2
	longRecordingOps = 50_000
)

// laneTimes replays the scenario, and returns the time of each lane; for a loop, the time of one pass.
func (s *scenario) laneTimes(d *delays) []float64 {
	passes := 1
	if s.loop != nil && len(s.ops) < longRecordingOps {
		passes = settlingPasses
	}
	for pass := range passes {
		s.replay(d, s.times, pass > 0)
	}
	spans := s.spans(s.replayedRange)
	if s.loop != nil {
		for range passes {
			s.replay(d, s.times, true)
		}
		for lane, later := range s.spans(s.replayedRange) {
			spans[lane] = Range{spans[lane].EndNS, later.EndNS}
		}
	}
	laneNS := make([]float64, len(spans))
	for lane, span := range spans {
		laneNS[lane] = max(float64(span.duration())/float64(passes), float64(s.overlappedNS[lane]))
	}
	return laneNS
}

// computeTimes returns the time for which each lane's kernels compute.
func (s *scenario) computeTimes(d *delays) []int64 {
	laneNS, traits, usual := make([]int64, len(s.lanes)), s.traits[s.firstOp:], d.usual[s.firstOp:]
	for number, stream := range s.streams {
		var ns int64
		for _, op := range stream {
			switch traits[op] & (computes | joined) {
			case computes:
				ns += d.ns(usual[op].own)
			case computes | joined:
				ns += d.ns(*s.runDelay(d, op))
			}
		}
		if ns != 0 {
			laneNS[s.laneOf[number]] += ns
		}
	}
	return laneNS
}

func (s *scenario) run(d *delays) (result Result) {
	laneNS, computeNS := s.laneTimes(d), s.computeTimes(d)
	slowestOther := 0.0
	for lane, ns := range laneNS {
		if !s.balanced[lane] {
			slowestOther = max(slowestOther, ns)
		}
	}
	var steps int
	for lane, ns := range laneNS {
		if s.balanced[lane] && slowestOther > 0 {
			ns = min(ns, slowestOther)
		}
		result.TotalNS += ns
		result.ComputeNS += min(ns, float64(computeNS[lane]))
		if s.loop != nil {
			steps += s.loop[s.lanes[lane].process].steps
		}
	}
	if steps > 0 {
		result.StepNS = result.TotalNS / float64(steps)
	}
	return result
}
