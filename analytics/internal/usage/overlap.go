package usage

import "math"

// better reports whether a says more about its time than b. If the two are equal in that, the later samples count.
func better(a, b *span) bool {
	switch {
	case (a.util == missing) != (b.util == missing):
		return b.util == missing
	case (a.power == missing) != (b.power == missing):
		return b.power == missing
	case a.covered != b.covered:
		return a.covered > b.covered
	case a.intervalMS != b.intervalMS:
		return a.intervalMS < b.intervalMS
	}
	return a.startMS > b.startMS
}

// appendBest appends spans that do not overlap, and that have the best of the given spans at each time. Those must be
// sorted by their start.
func appendBest(best, spans []span) []span {
	var open []*span
	for next, now := 0, int32(math.MinInt32); next < len(spans) || len(open) > 0; {
		if len(open) == 0 {
			// Most spans overlap no other.
			if next+1 == len(spans) || spans[next].endMS <= spans[next+1].startMS {
				best = append(best, spans[next])
				next++
				continue
			}
			now = spans[next].startMS
		}
		for ; next < len(spans) && spans[next].startMS <= now; next++ {
			open = append(open, &spans[next])
		}
		winner := open[0]
		for _, s := range open[1:] {
			if better(s, winner) {
				winner = s
			}
		}
		piece := *winner
		if piece.startMS = now; next < len(spans) {
			piece.endMS = min(piece.endMS, spans[next].startMS)
		}
		best, now = append(best, piece), piece.endMS
		stillOpen := open[:0]
		for _, s := range open {
			if s.endMS > now {
				stillOpen = append(stillOpen, s)
			}
		}
		open = stillOpen
	}
	return best
}

// appendMerged appends the spans of two lists, in the order of their start. Each list must be in that order.
func appendMerged(merged, a, b []span) []span {
	for len(a) > 0 && len(b) > 0 {
		if b[0].startMS < a[0].startMS {
			merged, b = append(merged, b[0]), b[1:]
		} else {
			merged, a = append(merged, a[0]), a[1:]
		}
	}
	return append(append(merged, a...), b...)
}

// sweeper turns the series of one GPU into spans that count each moment once. It keeps its buffers from one GPU to the next.
type sweeper struct {
	minutes         []minute
	all, one, spare []span
}

// spans returns a list that is valid until the next call.
func (s *sweeper) spans(all []*Series) []span {
	for i, series := range all {
		s.minutes = series.sortedMinutes(s.minutes)
		if s.one = spansOf(s.minutes, series.IntervalMS, int32(i), s.one); i == 0 {
			s.all, s.one = s.one, s.all
		} else {
			s.all, s.spare = appendMerged(s.spare[:0], s.all, s.one), s.all
		}
	}
	for i := 1; i < len(s.all); i++ {
		if s.all[i].startMS < s.all[i-1].endMS {
			s.spare = appendBest(s.spare[:0], s.all)
			return s.spare
		}
	}
	return s.all
}
