// Package prior predicts how well the points of a space will do before they are measured. A little comes from
// the parameters' values, and more from donors, which are earlier searches of the same space.
//
// A point's score is modelled as a weighted sum of the donors' scores plus a Gaussian process. The weights are
// unknowns of that process, so every new result updates them.
package prior

import (
	"github.com/gpudyno/gpudyno/tuner/internal/gp"
	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

const (
	// Building a Gaussian process of n points takes O(n³) time, and so does each step of a fit. These limits
	// keep both to hundredths of a second, however many results there are.
	maxModelled, maxFitted = 256, 128
	// minFitted is the number of results needed before a fit can tell which parameters matter.
	minFitted = 8

	// Values that are not powers of two tend to waste part of a warp or a cache line. Each such value is
	// expected to lower the score by nonPowerPenalty, with an uncertainty of nonPowerDeviation times the
	// process's standard deviation. That is enough to break ties, and a few results can overrule it.
	nonPowerPenalty, nonPowerDeviation = 0.03, 0.3

	// The first results all lie near the donors' best points, and say little about a donor as a whole. So the
	// weights are held close to their initial values for about relaxAfter results. After that they are free to
	// fall to zero and below.
	relaxAfter = 8

	// maxCachedInputs limits the memory that the cache of the donors' predictions uses.
	maxCachedInputs = 1 << 16
)

// Prior is what a search expects of its space. It is not safe for concurrent use.
type Prior struct {
	// Kernel is the covariance function that fits the donors. It encodes which parameters mattered to them.
	Kernel *gp.Kernel
	// TopPoints are the best points of each donor, or nil if there are no donors.
	TopPoints []int
	// Probes is how many points far from each other should be tried after the donors' best, before the model is used.
	Probes int

	space      *lattice.Lattice
	donors     []donor
	trust      trust
	growth     growth
	inputCache map[int]gp.Input
}

// Input returns a point with its expected score. The input has one feature for each donor, one for
// the point's values that are not powers of two, and, if there are donors, one for growth.
func (p *Prior) Input(point int) gp.Input {
	if input, ok := p.inputCache[point]; ok {
		return input
	}
	nonPowers := float64(p.space.NonPowersOfTwo(point))
	base := gp.Input{Point: point, Mean: 1 - nonPowerPenalty*nonPowers, Features: []float64{nonPowerDeviation * nonPowers}}
	if len(p.donors) == 0 {
		return base
	}
	// The mean has no penalty for values that are not powers of two, because the donors' scores include it.
	input := gp.Input{Point: point, Mean: 1}
	for _, d := range p.donors {
		shortfall := d.score(base) - 1
		input.Mean += d.initialWeight * shortfall
		input.Features = append(input.Features, d.weightDeviation*shortfall)
	}
	input.Features = append(input.Features, base.Features[0], p.growth.at(p.space.Levels(point)))
	if len(p.inputCache) >= maxCachedInputs {
		clear(p.inputCache)
	}
	p.inputCache[point] = input
	return input
}

// Fit returns the kernel with its hyperparameters fitted to the results.
func (p *Prior) Fit(kernel *gp.Kernel, results []lattice.Result, scale Scale) *gp.Kernel {
	if len(p.donors) > 0 {
		evidence := float64(len(results)) / relaxAfter
		kernel = kernel.WithFeatureDeviation(min(1+evidence*evidence, p.trust.maxRelaxation))
	}
	if len(results) < minFitted {
		return kernel
	}
	results = lattice.Sample(results, maxFitted)
	return kernel.Fit(p.Kernel, p.inputs(results), scale.scores(results))
}

// Process builds a Gaussian process on the results' points, or on a sample of them if there are many.
func (p *Prior) Process(kernel *gp.Kernel, results []lattice.Result) *gp.Process {
	return gp.NewProcess(kernel, p.inputs(lattice.Sample(results, maxModelled)))
}

func (p *Prior) inputs(results []lattice.Result) []gp.Input {
	inputs := make([]gp.Input, len(results))
	for i, result := range results {
		inputs[i] = p.Input(result.Point)
	}
	return inputs
}

// posterior fits a kernel to the results, and returns the model of the results together with that kernel.
func (p *Prior) posterior(results []lattice.Result) (*gp.Posterior, *gp.Kernel) {
	scale := p.Scale(rankSuccesses(results))
	kernel := p.Fit(p.Kernel, results, scale)
	results = lattice.Sample(results, maxModelled)
	return p.Process(kernel, results).Condition(scale.scores(results)), kernel
}
