package strategy

import (
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

// scatter is how many parameters change in a proposal that would have been a repeat. One is too few
// to leave a local optimum.
const scatter = 2

// population is a fixed number of members that propose in turn, each keeping the best of its own
// proposals. It starts from the best results that there are by the time it is full.
type population struct {
	*Ledger
	size    int
	members []lattice.Result
	// owners gives the member that proposed each pending point.
	owners     map[int]int
	seen, turn int
}

func newPopulation(ledger *Ledger, size int) population {
	return population{Ledger: ledger, size: size, owners: map[int]int{}}
}

// next lets the member whose turn it is choose the levels of a proposal.
func (p *population) next(choose func(member int) []int) int {
	if len(p.ranked) < p.size {
		return p.anyOpen()
	}
	if p.members == nil {
		p.members, p.seen = slices.Clone(p.Best(p.size)), len(p.results)
	}
	for _, result := range p.results[p.seen:] {
		owner, ok := p.owners[result.Point]
		if !ok {
			// It was proposed before the population was full, and competes with the worst.
			owner = slices.Index(p.members, lattice.Ranked(p.members)[p.size-1])
		}
		if delete(p.owners, result.Point); result.Cost < p.members[owner].Cost {
			p.members[owner] = result
		}
	}
	p.seen, p.turn = len(p.results), (p.turn+1)%p.size
	levels := choose(p.turn)
	if point, ok := p.space.Find(levels); ok && !p.IsOpen(point) {
		// The members have gathered, and would otherwise only ever try what is next to them.
		for range scatter {
			p.mutate(levels)
		}
	}
	point := p.nearestOpen(levels)
	p.owners[point] = p.turn
	return point
}

// level turns a position on an axis into a level, rounding up or down by chance.
func (p *population) level(axis int, position float64) int {
	return min(max(int(math.Floor(position+p.random.Float64())), 0), p.space.Axes[axis].Levels-1)
}
