package gp

import (
	"math"
	"slices"
)

// Input is a point with what is expected of its score beforehand.
type Input struct {
	Point int
	Mean  float64
	// Features each add to the score by an unknown factor. All inputs of a process have the
	// same number.
	Features []float64
}

// offsetVariance is for the unknown constant in all scores, relative to the kernel's variance.
const offsetVariance = 1

type located struct {
	Input
	site site
	// profile is set for a process's own points.
	profile profile
}

func (k *Kernel) locate(input Input) located { return located{Input: input, site: k.site(input.Point)} }

func (k *Kernel) covariance(a profile, features []float64, b *located) float64 {
	sum := a.likeness(b.site) + offsetVariance
	for i, feature := range features {
		sum += k.freedom * feature * b.Features[i]
	}
	return sum
}

func (k *Kernel) variance(l located) float64 {
	return 1 + offsetVariance + k.freedom*dot(l.Features, l.Features)
}

// Process is a Gaussian process that takes in one point at a time.
type Process struct {
	kernel *Kernel
	inputs []located
	factor cholesky
}

// NewProcess returns a process with these points.
func NewProcess(kernel *Kernel, inputs []Input) *Process {
	p := &Process{kernel: kernel}
	for _, input := range inputs {
		p.Add(input)
	}
	return p
}

// Len is the number of points added.
func (p *Process) Len() int { return len(p.inputs) }

// Point gives the i'th point added.
func (p *Process) Point(i int) int { return p.inputs[i].Point }

// Add takes in a point, whose score need not be known yet.
func (p *Process) Add(input Input) {
	l := p.kernel.locate(input)
	l.profile = p.kernel.profile(l.site)
	row := make([]float64, 0, p.Len()+1)
	for i := range p.inputs {
		row = append(row, p.kernel.covariance(l.profile, l.Features, &p.inputs[i]))
	}
	p.factor.grow(append(row, p.kernel.variance(l)+p.kernel.noise()))
	p.inputs = append(p.inputs, l)
}

// Posterior is a process with scores for its points. It holds until another point is added.
type Posterior struct {
	process *Process
	// surprises says for each point how far its score is from what those before it predict, in
	// standard deviations at a kernel variance of 1.
	surprises []float64
	// weights give the mean from the covariances.
	weights []float64
	// variance is the kernel's, as the scores suggest it.
	variance float64
}

// usualDeviation counts as one more surprise, so that the first few scores, which may happen to
// be close, do not make the process sure of itself.
const usualDeviation = 0.1

// Given takes a score for each point, in order. A score of NaN is pending: it is taken to come out
// as predicted, which leaves the mean as it is and lowers the uncertainty around that point.
func (p *Process) Given(scores []float64) *Posterior {
	post := &Posterior{process: p, surprises: make([]float64, p.Len())}
	known := 0.0
	for i, row := range p.factor {
		if !math.IsNaN(scores[i]) {
			post.surprises[i] = (scores[i] - p.inputs[i].Mean - dot(row[:i], post.surprises)) / row[i]
			known++
		}
	}
	post.weights = slices.Clone(post.surprises)
	p.factor.backward(post.weights)
	post.variance = (dot(post.surprises, post.surprises) + usualDeviation*usualDeviation) / (known + 1)
	return post
}

// Mean predicts a score.
func (p *Posterior) Mean(input Input) float64 {
	mean, profile := input.Mean, p.process.kernel.profile(p.process.kernel.site(input.Point))
	for i, weight := range p.weights {
		mean += weight * p.process.kernel.covariance(profile, input.Features, &p.process.inputs[i])
	}
	return mean
}

// Factor estimates what a feature is multiplied by.
func (p *Posterior) Factor(feature int) (factor float64) {
	for i, weight := range p.weights {
		factor += weight * p.process.inputs[i].Features[feature]
	}
	return p.process.kernel.freedom * factor
}

// Candidate is a point that is predicted again and again as one process grows.
type Candidate struct {
	located
	// solved is L⁻¹ times its covariances with the process's points, as far as they have been seen.
	solved []float64
	// unexplained is its variance given those points.
	unexplained float64
}

// Candidate prepares an input for Predict, with room for the process to grow by so many points.
func (p *Process) Candidate(input Input, room int) *Candidate {
	l := p.kernel.locate(input)
	return &Candidate{located: l, unexplained: p.kernel.variance(l), solved: make([]float64, 0, p.Len()+room)}
}

// Predict gives the mean and standard deviation of a candidate's score. Its time is linear in the
// number of points for each point added since the last call.
func (p *Posterior) Predict(c *Candidate) (mean, deviation float64) {
	process := p.process
	for i := len(c.solved); i < process.Len(); i++ {
		row, input := process.factor[i], &process.inputs[i]
		v := (process.kernel.covariance(input.profile, input.Features, &c.located) - dot(c.solved, row)) / row[i]
		c.solved, c.unexplained = append(c.solved, v), c.unexplained-v*v
	}
	return c.Mean + dot(c.solved, p.surprises), math.Sqrt(p.variance * max(c.unexplained, minNoise))
}
