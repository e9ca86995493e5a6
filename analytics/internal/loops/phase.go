package loops

import "slices"

// maxClosingLaunches is the most launches of a step after its optimizer, or after it has picked its token.
const maxClosingLaunches = 48

// bestPhase returns, of the candidates for the same loop as c, the one whose passes begin where the program's do.
func (s *sequence) bestPhase(c *candidate, all []*candidate) *candidate {
	best, bestScore := c, -1.0
	for _, other := range all {
		if !sameLevel(c, other) || 5*other.busyNS < 3*c.busyNS {
			continue
		}
		closed := shareOf(other.sample, func(p span) bool {
			return s.traitsOf(span{max(0, p.first-min(maxClosingLaunches, p.length()/4+1)), p.first})&(Updates|Picks) != 0
		})
		// Without any sign, the right phase leaves no part of a pass over at either end, and so covers most.
		if score := s.openingScore(other.sample, true) + closed/2 + float64(other.busyNS)/float64(c.busyNS)/4; score > bestScore {
			best, bestScore = other, score
		}
	}
	return best
}

// afterClosing moves the cuts that follow an optimizer past whatever else ends each step, such as fetching the loss.
func (s *sequence) afterClosing(c *candidate) *candidate {
	best, bestScore := int32(0), 0.5
	moved := make([]span, len(c.sample))
	for offset := range min(maxClosingLaunches, c.length/4) + 1 {
		for n, p := range c.sample {
			moved[n] = span{min(p.first+offset, p.end-1), p.end}
		}
		// A later wait is more likely one in the next step's forward pass.
		if score := s.openingScore(moved, offset <= 2); score > bestScore {
			best, bestScore = offset, score
		}
	}
	var cuts []int32
	for _, cut := range c.cuts {
		if cut+best <= s.windows[s.windowOf[cut-1]].end {
			cuts = append(cuts, cut+best)
		}
	}
	if later := s.measure(cuts); later != nil {
		later.afterUpdates = true
		return later
	}
	return c
}

// openingScore weighs the signs that passes begin where steps do: the loader's stall, the copy of the input, and, if
// countWaits is set, that the host has just waited for a result.
func (s *sequence) openingScore(passes []span, countWaits bool) float64 {
	return 4*shareOf(passes, s.stalls) + 2*shareOf(passes, func(p span) bool { return s.launches[p.first].Traits&Loads != 0 }) +
		shareOf(passes, func(p span) bool {
			return countWaits && p.first > 0 && s.launches[p.first-1].Traits&(Waits|Loads) == Waits
		})
}

// stalls reports whether a pass begins with a stall of a tenth of its time or more.
func (s *sequence) stalls(p span) bool {
	leadNS := s.leadNS(p.first)
	return leadNS >= minStallNS && 9*leadNS >= s.launches[p.end-1].EndNS-s.launches[p.first].StartNS
}

func shareOf(passes []span, holds func(span) bool) float64 {
	return 1 - float64(len(slices.DeleteFunc(slices.Clone(passes), holds)))/float64(len(passes))
}
