package prior

import (
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

// How slow the slow points are says little of where the fastest is, and would take up the model.
// So one result in flattenEvery, from the slow end, scores the same as a failure; but not while
// there are so few that each is needed.
const flattenEvery, flattenFrom = 3, 10

// fewResults is too few for the slowest of them to stand for a failure.
const fewResults = 4

// Scale turns costs into the scores that are modelled: the best cost over this one, with a floor.
type Scale struct{ best, worst float64 }

// ScaleOf fits a scale to the results that worked, given the cheapest first.
func ScaleOf(ranked []lattice.Result) Scale {
	n := len(ranked)
	switch {
	case n == 0:
		return Scale{1, math.Inf(1)}
	case n < fewResults:
		return Scale{ranked[0].Cost, 2 * ranked[n-1].Cost}
	}
	return Scale{ranked[0].Cost, ranked[n-1-max(n-flattenFrom, 0)/flattenEvery].Cost}
}

// Score is 1 for the best, and NaN for NaN.
func (s Scale) Score(cost float64) float64 { return s.best / min(cost, s.worst) }

func (s Scale) scores(results []lattice.Result) []float64 {
	scores := make([]float64, len(results))
	for i, result := range results {
		scores[i] = s.Score(result.Cost)
	}
	return scores
}

// worked lists the results that did, the cheapest first.
func worked(results []lattice.Result) []lattice.Result {
	return slices.DeleteFunc(lattice.Ranked(results), func(r lattice.Result) bool { return !r.Worked() })
}
