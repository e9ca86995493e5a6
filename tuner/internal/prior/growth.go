package prior

import (
	"github.com/gpudyno/gpudyno/tuner/internal/gp"
	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

// growthDeviation is the uncertainty of the growth feature's coefficient, for a problem whose volume has changed
// wholly, relative to the process's standard deviation.
const growthDeviation = 0.65

// growth is a feature that says how much larger a point's values are, all together, than those of a donor's best.
//
// Most numeric parameters set how much work a thread or block takes on, so a problem of another volume tends to want
// them all larger or all smaller. With this one feature, the model learns that from a result or two, instead of
// parameter by parameter. Its coefficient starts at zero: the results decide the direction.
type growth struct {
	// origin has the levels of the donor's best point, and steps has what one level adds on each axis.
	origin []int
	steps  []float64
}

// newGrowth weighs each ordered axis by how much it mattered to the donors, whose kernel is given. volumeChange is
// from 0 to 1.
func newGrowth(space *lattice.Lattice, kernel *gp.Kernel, donorsBest int, volumeChange float64) growth {
	g := growth{origin: space.Levels(donorsBest), steps: kernel.Relevance()}
	for i, axis := range space.Axes {
		if axis.Numbers == nil || axis.Levels == 1 {
			g.steps[i] = 0
		} else {
			g.steps[i] *= growthDeviation * volumeChange / float64(axis.Levels-1)
		}
	}
	return g
}

func (g growth) at(levels []int) (sum float64) {
	for i, level := range levels {
		sum += g.steps[i] * float64(level-g.origin[i])
	}
	return sum
}
