package gp

import (
	"math"
	"slices"
)

// fitSteps lets a weight change about fiftyfold in one fit, further than its prior lets most go.
const fitSteps = 6

// Fit returns a kernel whose weights explain the scores better, starting from those of k. Each has
// a log-normal prior around that of usual, with a standard deviation of a factor of e.
func (k *Kernel) Fit(usual *Kernel, inputs []Input, scores []float64) *Kernel {
	// Resilient propagation: each weight moves by a step of its own, which grows while the slope
	// keeps its sign. It needs no line search, and so one factorisation a step.
	const firstStep, faster, slower = 0.3, 1.3, 0.5
	sizes, before := slices.Repeat([]float64{firstStep}, len(k.logs)), make([]float64, len(k.logs))
	for range fitSteps {
		slopes, logs := k.slopes(inputs, scores), slices.Clone(k.logs)
		for i, slope := range slopes {
			slope -= logs[i] - usual.logs[i]
			switch {
			case slope*before[i] > 0:
				sizes[i] *= faster
			case slope*before[i] < 0:
				sizes[i] *= slower
			}
			// The prior alone curves the objective enough that its top is no further than this.
			logs[i] += math.Copysign(min(sizes[i], math.Abs(slope)), slope)
			before[i] = slope
		}
		k = k.with(logs)
	}
	return k
}

// slopes is the gradient of the scores' log likelihood by k.logs.
func (k *Kernel) slopes(inputs []Input, scores []float64) []float64 {
	p := NewProcess(k, inputs)
	post, slopes := p.Given(scores), make([]float64, len(k.logs))
	// pulls sums, for each pair of cells, the slope by the logarithm of their factor.
	pulls := make([][]float64, len(k.axes))
	for a, table := range k.tables {
		pulls[a] = make([]float64, len(table))
	}
	for i, row := range p.factor.inverse() {
		one := &p.inputs[i]
		for j, inverse := range row {
			pull := post.weights[i]*post.weights[j]/post.variance - inverse
			if i == j {
				slopes[len(k.traits)] += pull / 2 * (k.noise() - minNoise)
				continue
			}
			other := p.inputs[j].site
			pull *= one.profile.likeness(other)
			for a, cell := range one.site {
				pulls[a][int(cell)*k.axes[a].cells+int(other[a])] += pull
			}
		}
	}
	for i, t := range k.traits {
		slopes[i] = -math.Exp(k.logs[i]) * dot(t.gaps, pulls[t.axis])
	}
	return slopes
}
