package gputime

import (
	"iter"
	"slices"
)

// Pieces divides a GPU's span by cause. There are about two pieces for each op, so each stores only its end and cause.
type Pieces struct {
	startNS int64
	endNS   []int64
	causes  []Cause
}

// paused is the cause of the gap around a pause in tracing, which is no part of the span.
const paused = causes

// add appends a range that starts no earlier than the last one ends.
func (p *Pieces) add(r Range, cause Cause) {
	last := len(p.endNS) - 1
	switch {
	case r.EndNS <= r.StartNS:
		return
	case last < 0:
		p.startNS = r.StartNS
	case p.endNS[last] < r.StartNS:
		p.endNS, p.causes = append(p.endNS, r.StartNS), append(p.causes, paused)
	case p.causes[last] == cause:
		p.endNS[last] = r.EndNS
		return
	}
	p.endNS, p.causes = append(p.endNS, r.EndNS), append(p.causes, cause)
}

// Span runs from the start of the first piece to the end of the last. It is empty without pieces.
func (p Pieces) Span() Range {
	if len(p.endNS) == 0 {
		return Range{}
	}
	return Range{p.startNS, p.endNS[len(p.endNS)-1]}
}

// Within yields the pieces in order, clipped to a range. Neighbours differ in their cause.
func (p Pieces) Within(r Range) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		first, _ := slices.BinarySearch(p.endNS, r.StartNS)
		fromNS := max(p.startNS, r.StartNS)
		for i := first; i < len(p.endNS) && fromNS < r.EndNS; i++ {
			piece := Piece{Range{fromNS, min(p.endNS[i], r.EndNS)}, p.causes[i]}
			if piece.Cause != paused && piece.EndNS > fromNS && !yield(piece) {
				return
			}
			fromNS = piece.EndNS
		}
	}
}

// Totals returns the time of each cause within a range, indexed by Cause.
func (p Pieces) Totals(r Range) (ns [causes]int64) {
	for piece := range p.Within(r) {
		ns[piece.Cause] += piece.EndNS - piece.StartNS
	}
	return ns
}
