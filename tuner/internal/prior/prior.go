// Package prior says what to expect of a space before it is measured: a little from the values of
// its parameters, and more from donors, which are other searches of it.
//
// A point's score is modelled as a weighted sum of the donors' scores plus a Gaussian process.
// The weights are unknowns of that process, so every result moves them.
package prior

import (
	"github.com/gpudyno/gpudyno/tuner/internal/gp"
	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

const (
	// A process of n points takes time n³ to make, and as long again at each step of a fit. These
	// keep both to hundredths of a second, however many results there are.
	maxModelled, maxFitted = 256, 128
	// minFitted results are needed before they say anything of which parameters matter.
	minFitted = 8

	// Values that are not powers of two tend to waste part of a warp or a cache line. Each is
	// expected to lose unevenLoss of the score, give or take unevenDoubt deviations of the
	// process. That is enough to break ties, and a few results overturn it.
	unevenLoss, unevenDoubt = 0.03, 0.3

	// trust is what the donors' weights add up to at first. It is well under 1, as what was far
	// ahead elsewhere is on average less so here. donorDoubt is how freely the weights move.
	trust, donorDoubt = 0.4, 0.8
	// The first results are all near the donors' best, and say little of them as a whole. So the
	// weights are stiff until there are about loosenFrom, and then free to fall to zero and below.
	loosenFrom, maxLoosening = 8, 10

	// maxRemembered bounds the memory for the donors' predictions.
	maxRemembered = 1 << 16
)

// Prior is not safe for concurrent use.
type Prior struct {
	// Kernel says which parameters mattered to the donors.
	Kernel *gp.Kernel
	// Favourites are the points that did best for any donor, and nil if there are no donors.
	Favourites []int

	space      *lattice.Lattice
	donors     []donor
	remembered map[int]gp.Input
}

// Input gives what is expected of a point's score. Its features are one for each donor, and lastly
// one for its uneven values.
func (p *Prior) Input(point int) gp.Input {
	if input, ok := p.remembered[point]; ok {
		return input
	}
	uneven := float64(p.space.Uneven(point))
	plain := gp.Input{Point: point, Mean: 1 - unevenLoss*uneven, Features: []float64{unevenDoubt * uneven}}
	if len(p.donors) == 0 {
		return plain
	}
	// The donors' scores have the loss from uneven values in them.
	input := gp.Input{Point: point, Mean: 1}
	for _, d := range p.donors {
		shortfall := d.score(plain) - 1
		input.Mean += d.firstWeight() * shortfall
		input.Features = append(input.Features, d.doubt()*shortfall)
	}
	input.Features = append(input.Features, plain.Features...)
	if len(p.remembered) >= maxRemembered {
		clear(p.remembered)
	}
	p.remembered[point] = input
	return input
}

// Fit adapts a kernel to the results.
func (p *Prior) Fit(kernel *gp.Kernel, results []lattice.Result, scale Scale) *gp.Kernel {
	if len(p.donors) > 0 {
		evidence := float64(len(results)) / loosenFrom
		kernel = kernel.Loosen(min(1+evidence*evidence, maxLoosening))
	}
	if len(results) < minFitted {
		return kernel
	}
	results = lattice.Sample(results, maxFitted)
	return kernel.Fit(p.Kernel, p.inputs(results), scale.scores(results))
}

// Process makes a process of the results' points, or of a sample if they are many.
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

// given models the results, and returns the kernel that suits them.
func (p *Prior) given(results []lattice.Result) (*gp.Posterior, *gp.Kernel) {
	scale := ScaleOf(worked(results))
	kernel := p.Fit(p.Kernel, results, scale)
	results = lattice.Sample(results, maxModelled)
	return p.Process(kernel, results).Given(scale.scores(results)), kernel
}
