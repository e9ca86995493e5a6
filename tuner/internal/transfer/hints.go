// Package transfer turns the results of other searches into hints for this one.
package transfer

import (
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

// Donor is another search of the same space.
type Donor struct {
	// Distance is 0 for the same problem on the same device, and grows by 1 with each factor of e in size.
	Distance float64
	// Results are of distinct points, and at least one worked.
	Results []lattice.Result
}

// Hints is what the donors say of a space.
type Hints struct{ donors []Donor }

// New reads the donors, of which there may be none.
func New(_ *lattice.Lattice, donors []Donor) *Hints { return &Hints{donors} }

// Suggest lists up to n points that did well for the donors and have no result here.
func (h *Hints) Suggest(n int, results []lattice.Result) (points []int) {
	for rank := range n {
		for _, d := range h.donors {
			ranked := lattice.Ranked(d.Results)
			if rank < len(ranked) && ranked[rank].Worked() && len(points) < n && !slices.Contains(points, ranked[rank].Point) &&
				!slices.ContainsFunc(results, func(r lattice.Result) bool { return r.Point == ranked[rank].Point }) {
				points = append(points, ranked[rank].Point)
			}
		}
	}
	return points
}

// Weights says how far each donor is trusted.
func (h *Hints) Weights([]lattice.Result) (weights []float64) {
	for _, d := range h.donors {
		weights = append(weights, math.Exp(-d.Distance)/float64(len(h.donors)))
	}
	return weights
}
