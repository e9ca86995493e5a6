package strategy

import "slices"

const (
	// beamStarts random points are tried first, from which the first beam is picked.
	beamStarts = 16
	// beamWidth is small, as a point has tens of neighbours and a budget is of a few hundred.
	beamWidth = 3
)

// beam tries in turn the neighbours of the best few points that have untried ones.
type beam struct {
	*Ledger
	// closed holds the points whose neighbours are all taken.
	closed map[int]bool
	turn   int
}

func (b *beam) propose() int {
	if len(b.costs) < beamStarts {
		return b.anyOpen()
	}
	b.turn = (b.turn + 1) % beamWidth
	place := 0
	for _, result := range b.ranked {
		if b.closed[result.Point] {
			continue
		}
		open := slices.DeleteFunc(b.space.Neighbours(result.Point), func(point int) bool { return !b.IsOpen(point) })
		if len(open) == 0 {
			b.closed[result.Point] = true
		} else if place++; place > b.turn {
			return b.pick(result.Point, open)
		}
	}
	return b.anyOpen()
}

// pick draws a neighbour so that each parameter has the same chance, however many values it has.
func (b *beam) pick(point int, open []int) int {
	for range draws {
		levels := b.space.Levels(point)
		b.mutate(levels)
		if neighbour, ok := b.space.Find(levels); ok && b.IsOpen(neighbour) {
			return neighbour
		}
	}
	return open[b.random.IntN(len(open))]
}
