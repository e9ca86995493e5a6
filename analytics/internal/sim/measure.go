package sim

import (
	"math"
	"slices"
)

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
// The passes stop early once each is known to repeat the one before.
const (
	settlingPasses   = 2
	longRecordingOps = 50_000
)

// laneTimes replays the scenario, and returns the time of each lane; for a loop, the time of one pass.
func (s *scenario) laneTimes(d *delays) []float64 {
	laneNS := make([]float64, len(s.lanes))
	s.replay(d, s.times, false)
	if s.loop == nil {
		for lane, span := range s.spans(s.replayedRange) {
			laneNS[lane] = float64(span.duration())
		}
		return laneNS
	}
	passes := settlingPasses
	if len(s.ops) >= longRecordingOps {
		passes = 1
	}
	var settled []Range
	for done := 1; done < 2*passes; done++ {
		if done > 1 {
			if ns, steady := s.period(s.times); steady {
				return slices.Repeat([]float64{float64(ns)}, len(s.lanes))
			}
		}
		if done == passes {
			settled = s.spans(s.replayedRange)
		}
		s.replay(d, s.times, true)
	}
	for lane, span := range s.spans(s.replayedRange) {
		laneNS[lane] = float64(span.EndNS-settled[lane].EndNS) / float64(passes)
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
	for lane := range laneNS {
		if laneNS[lane] = max(laneNS[lane], float64(s.overlappedNS[lane])); !s.balanced[lane] {
			slowestOther = max(slowestOther, laneNS[lane])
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
