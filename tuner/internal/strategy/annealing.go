package strategy

import (
	"math"

	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

const (
	// annealingStarts random points are tried first, so that the walk does not begin on a plateau.
	annealingStarts = 10
	// At a temperature T, a step that is slower by the fraction T is taken about one time in e.
	// The walk cools from hot to cold over a cycle of trials, and then starts again from the best.
	hot, cold = 0.2, 0.005
	cycle     = 60
)

// annealing walks from neighbour to neighbour, and is less and less willing to go uphill. With
// results pending, it tries several neighbours of one point and judges each as it comes in.
type annealing struct {
	*Ledger
	current lattice.Result
	// judged counts the results that have been seen, and steps those since the walk began.
	judged, steps int
}

func (a *annealing) propose() int {
	if len(a.costs) < annealingStarts || len(a.ranked) == 0 {
		return a.anyOpen()
	}
	if a.judged == 0 {
		a.current, a.judged = a.ranked[0], len(a.results)
	}
	for _, result := range a.results[a.judged:] {
		temperature := hot * math.Pow(cold/hot, float64(a.steps%cycle)/cycle)
		if math.Log(result.Cost/a.current.Cost) <= temperature*a.random.ExpFloat64() {
			a.current = result
		}
		if a.steps++; a.steps%cycle == 0 {
			a.current = a.ranked[0]
		}
	}
	a.judged = len(a.results)
	levels := a.space.Levels(a.current.Point)
	a.mutate(levels)
	return a.nearestOpen(levels)
}
