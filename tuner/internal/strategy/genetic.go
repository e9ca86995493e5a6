package strategy

import "slices"

const (
	// geneticSize is the number of parents. Budgets are of a few hundred trials, which a larger
	// population would spend on its first generations.
	geneticSize = 16
	// mutationRate is the share of children with a gene that neither parent need have.
	mutationRate = 0.5
)

// genetic is a steady-state genetic algorithm: the population is the best results so far, and a
// child takes each parameter from one of two parents that won a tournament.
type genetic struct{ *Ledger }

func (g genetic) propose() int {
	parents := g.Best(geneticSize)
	if len(g.costs) < geneticSize || len(parents) < 2 {
		return g.anyOpen()
	}
	tournament := func() []int {
		return g.space.Levels(parents[min(g.random.IntN(len(parents)), g.random.IntN(len(parents)))].Point)
	}
	child, other := tournament(), tournament()
	twins := slices.Equal(child, other)
	for i := range child {
		if g.random.IntN(2) == 0 {
			child[i] = other[i]
		}
	}
	if twins || g.random.Float64() < mutationRate {
		g.mutate(child)
	}
	return g.nearestOpen(child)
}
