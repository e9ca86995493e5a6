package prior

import "math"

// trust says how a search uses its donors. At another problem size the best configuration is often a different one,
// so those donors are trusted less, and the search takes longer steps away from their best points.
type trust struct {
	// weight is the sum of the donors' weights before any result. It is well under 1, because a point that was far
	// ahead elsewhere is on average less far ahead here. weightDeviation says how far the weights are expected to
	// move, and maxRelaxation is the most that it grows as results arrive.
	weight, weightDeviation, maxRelaxation float64
	// deviation is how far the scores are expected to be from what the donors predict, before any result.
	deviation float64
	// power is that of the Scale. A change of size tends to multiply the times of whole regions by some factor, and
	// a power under 1 brings such factors nearer to the sums that the model can express.
	power float64
}

// fullChange is the distance between two sizes, a factor of four, from which on they count as wholly different.
const fullChange = 2 * math.Ln2

// change converts a distance between sizes to a fraction from 0 to 1.
func change(distance float64) float64 { return min(distance/fullChange, 1) }

// trustAt returns the trust for a change of size from 0, the same size, to 1.
func trustAt(change float64) trust {
	between := func(sameSize, otherSize float64) float64 { return sameSize + change*(otherSize-sameSize) }
	return trust{
		weight:          between(0.4, 0.25),
		weightDeviation: between(0.8, 0.4),
		maxRelaxation:   between(10, 5),
		deviation:       between(0.1, 0.25),
		power:           between(1, 0.5),
	}
}
