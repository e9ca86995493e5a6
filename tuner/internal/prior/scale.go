package prior

import (
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

// Differences among the slow points say little about where the fastest is, yet they would dominate the model.
// So the slowest results get the same score as a failure: one in every clampEvery, not counting the first
// clampFrom results, when each one is still needed.
const clampEvery, clampFrom = 3, 10

// With fewer than fewResults results, a failure is scored as twice as slow as the slowest of them, because the
// slowest may still be a good result.
const fewResults = 4

// Scale converts costs to the scores that are modelled. A score is the best cost divided by the point's cost,
// and is never lower than best / worst. A power under 1 then spreads the low scores further apart, as a
// logarithm would (the Box-Cox transform).
type Scale struct{ best, worst, power float64 }

// Scale returns the scale for the successful results, which must be sorted by ascending cost.
func (p *Prior) Scale(ranked []lattice.Result) Scale {
	n := len(ranked)
	switch {
	case n == 0:
		return Scale{1, math.Inf(1), p.trust.power}
	case n < fewResults:
		return Scale{ranked[0].Cost, 2 * ranked[n-1].Cost, p.trust.power}
	}
	return Scale{ranked[0].Cost, ranked[n-1-max(n-clampFrom, 0)/clampEvery].Cost, p.trust.power}
}

// Score is 1 for the best cost, and NaN for the NaN cost of a pending point.
func (s Scale) Score(cost float64) float64 {
	ratio := s.best / min(cost, s.worst)
	if s.power == 1 {
		return ratio
	}
	return 1 + (math.Pow(ratio, s.power)-1)/s.power
}

func (s Scale) scores(results []lattice.Result) []float64 {
	scores := make([]float64, len(results))
	for i, result := range results {
		scores[i] = s.Score(result.Cost)
	}
	return scores
}

// rankSuccesses returns the successful results, sorted by ascending cost.
func rankSuccesses(results []lattice.Result) []lattice.Result {
	return slices.DeleteFunc(lattice.Ranked(results), func(r lattice.Result) bool { return !r.Succeeded() })
}
