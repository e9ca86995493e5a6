package gputime

import (
	"cmp"
	"slices"
)

// measurer collects the pieces of one GPU. It must be given them in order.
type measurer struct {
	Usage
	Limits
	// These lists lose their first items as time passes. host is indexed by Cause, and has ranges in the order of their starts.
	resumed  []int64
	host     [Stall + 1][]Range
	blocking []BlockingCall

	// call is the last blocking call so far. drained is set once it has returned just as a gap began.
	call    *BlockingCall
	drained bool
	// leadNS is how far the host would still be ahead of the GPU without that call.
	leadNS int64
}

func newMeasurer(gpu GPU, limits Limits) *measurer {
	slices.Sort(gpu.Resumed)
	slices.SortFunc(gpu.Host, func(a, b Piece) int { return cmp.Compare(a.StartNS, b.StartNS) })
	slices.SortFunc(gpu.Blocking, func(a, b BlockingCall) int { return cmp.Compare(a.StartNS, b.StartNS) })
	m := &measurer{Limits: limits, resumed: gpu.Resumed, blocking: gpu.Blocking}
	room := 5 * len(gpu.Ops) / 2 // an op is one piece, and the gap before it one or two
	m.Pieces = Pieces{endNS: make([]int64, 0, room), causes: make([]Cause, 0, room)}
	for _, piece := range gpu.Host {
		m.host[piece.Cause] = append(m.host[piece.Cause], piece.Range)
	}
	return m
}

// addGap finds the causes of a range in which nothing ran. next is the op that ends it, or nil.
//
// A gap has up to three parts. First the host is late because of a blocking call, then it is late for another reason,
// and then the op has been launched but has not started.
func (m *measurer) addGap(gap Range, next *Op) {
	for len(m.resumed) > 0 && m.resumed[0] <= gap.StartNS {
		m.resumed = m.resumed[1:]
	}
	if len(m.resumed) > 0 && m.resumed[0] <= gap.EndNS {
		return
	}
	if next == nil {
		m.add(gap, Outside)
		return
	}
	// The time between two processes of a run counts as a gap too.
	if next.Before != Outside || gap.StartNS > m.Ops.StartNS {
		m.LongestGapNS = max(m.LongestGapNS, gap.EndNS-gap.StartNS)
	}
	if next.Before != Queued {
		m.add(gap, next.Before)
		return
	}
	late, submittedNS := Range{gap.StartNS, gap.StartNS}, next.Launch.EndNS
	if next.EarlySubmit {
		submittedNS = min(submittedNS, next.Launch.StartNS+m.LaunchLatencyNS)
	}
	if submittedNS > gap.StartNS {
		late.EndNS = min(gap.EndNS, submittedNS+m.LaunchLatencyNS)
	}
	m.addLate(late, m.blockedUntil(late, next.Launch.StartNS))
	m.add(Range{late.EndNS, gap.EndNS}, Queued)
	if gap.EndNS-late.EndNS >= m.StallNS {
		m.LongQueuedNS += gap.EndNS - late.EndNS
	}
}

// blockedUntil returns the end of the part of a late range that a blocking call explains. Without that call, the host
// would have been ahead of the GPU by the time that it waited. The gaps after it are blamed on it until they have used up that lead.
func (m *measurer) blockedUntil(late Range, launchNS int64) int64 {
	for ; len(m.blocking) > 0 && m.blocking[0].StartNS < late.StartNS; m.blocking = m.blocking[1:] {
		m.call, m.drained = &m.blocking[0], false
		m.leadNS = m.call.EndNS - m.call.StartNS + m.SyncCostNS
	}
	if m.call == nil {
		return late.StartNS
	}
	m.drained = m.drained || m.call.EndNS >= late.StartNS-m.ClockSkewNS && m.call.EndNS <= launchNS
	if m.leadNS -= late.EndNS - late.StartNS; !m.drained {
		return late.StartNS
	}
	return late.EndNS + min(0, m.leadNS)
}

// addLate divides a range in which the host had not yet launched the next op, by what the host was doing.
func (m *measurer) addLate(late Range, blockedUntilNS int64) {
	for nowNS := late.StartNS; nowNS < late.EndNS; {
		cause, untilNS := Launching, late.EndNS
		if nowNS < blockedUntilNS {
			cause, untilNS = m.call.Cause, blockedUntilNS
		}
		// The causes that take precedence come later, and so overwrite the others.
		for c := Stall; c >= Profiler; c-- {
			for len(m.host[c]) > 0 && m.host[c][0].EndNS <= nowNS {
				m.host[c] = m.host[c][1:]
			}
			if ranges := m.host[c]; len(ranges) > 0 && ranges[0].StartNS <= nowNS {
				cause, untilNS = c, min(untilNS, ranges[0].EndNS)
			} else if len(ranges) > 0 {
				untilNS = min(untilNS, ranges[0].StartNS)
			}
		}
		m.add(Range{nowNS, untilNS}, cause)
		nowNS = untilNS
	}
}
