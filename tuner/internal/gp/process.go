package gp

import (
	"math"
	"slices"
)

// Input is a point with the prior mean of its score.
type Input struct {
	Point int
	Mean  float64
	// Features are linear regressors: each adds to the score, multiplied by an unknown coefficient. All inputs
	// of a process have the same number of features.
	Features []float64
}

// offsetVariance is the variance of an unknown constant that is added to all scores, relative to the kernel's
// variance.
const offsetVariance = 1

type preparedInput struct {
	Input
	coordinates coordinates
	// tableRows is set only for the points that were added to a process.
	tableRows tableRows
}

func (k *Kernel) prepare(input Input) preparedInput {
	return preparedInput{Input: input, coordinates: k.coordinates(input.Point)}
}

func (k *Kernel) covariance(a tableRows, features []float64, b *preparedInput) float64 {
	sum := a.correlation(b.coordinates) + offsetVariance
	for i, feature := range features {
		sum += k.featureVariance * feature * b.Features[i]
	}
	return sum
}

func (k *Kernel) variance(l preparedInput) float64 {
	return 1 + offsetVariance + k.featureVariance*dot(l.Features, l.Features)
}

// Process is a Gaussian process to which points can be added one at a time.
type Process struct {
	kernel *Kernel
	inputs []preparedInput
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

// Point returns the i'th point that was added.
func (p *Process) Point(i int) int { return p.inputs[i].Point }

// Add adds a point. Its score need not be known yet.
func (p *Process) Add(input Input) {
	l := p.kernel.prepare(input)
	l.tableRows = p.kernel.tableRows(l.coordinates)
	row := make([]float64, 0, p.Len()+1)
	for i := range p.inputs {
		row = append(row, p.kernel.covariance(l.tableRows, l.Features, &p.inputs[i]))
	}
	p.factor.addRow(append(row, p.kernel.variance(l)+p.kernel.noise()))
	p.inputs = append(p.inputs, l)
}

// Posterior is a process conditioned on its points' scores. It is valid until another point is added.
type Posterior struct {
	process *Process
	// innovations holds, for each point, how far its score is from what the earlier points predict, in
	// standard deviations at a kernel variance of 1.
	innovations []float64
	// weights are multiplied by a point's covariances to give its mean.
	weights []float64
	// variance is the kernel's variance, estimated from the scores.
	variance float64
}

// Condition takes a score for each point, in order, and returns the posterior. A score of NaN marks a pending
// point, which is assumed to come out as predicted. That leaves the mean unchanged, and lowers the uncertainty
// around the point.
func (p *Process) Condition(scores []float64) *Posterior {
	post := &Posterior{process: p, innovations: make([]float64, p.Len())}
	known := 0.0
	for i, row := range p.factor {
		if !math.IsNaN(scores[i]) {
			post.innovations[i] = (scores[i] - p.inputs[i].Mean - dot(row[:i], post.innovations)) / row[i]
			known++
		}
	}
	post.weights = slices.Clone(post.innovations)
	p.factor.solveBackward(post.weights)
	post.variance = (dot(post.innovations, post.innovations) + p.kernel.priorDeviation*p.kernel.priorDeviation) / (known + 1)
	return post
}

// Mean predicts a score.
func (p *Posterior) Mean(input Input) float64 {
	mean, tableRows := input.Mean, p.process.kernel.tableRows(p.process.kernel.coordinates(input.Point))
	for i, weight := range p.weights {
		mean += weight * p.process.kernel.covariance(tableRows, input.Features, &p.process.inputs[i])
	}
	return mean
}

// Coefficient estimates the coefficient of a feature.
func (p *Posterior) Coefficient(feature int) (factor float64) {
	for i, weight := range p.weights {
		factor += weight * p.process.inputs[i].Features[feature]
	}
	return p.process.kernel.featureVariance * factor
}

// Candidate is a point that is predicted repeatedly while one process grows. It caches the work done so far.
type Candidate struct {
	preparedInput
	// solved is L⁻¹ times the candidate's covariances with the process's points, up to the last Predict.
	solved []float64
	// residualVariance is the candidate's variance given those points.
	residualVariance float64
}

// Candidate prepares an input for Predict, and reserves memory for spare more points in the process.
func (p *Process) Candidate(input Input, spare int) *Candidate {
	l := p.kernel.prepare(input)
	return &Candidate{preparedInput: l, residualVariance: p.kernel.variance(l), solved: make([]float64, 0, p.Len()+spare)}
}

// Predict returns the mean and standard deviation of a candidate's score. For each point that was added since
// the last call, it takes time linear in the number of points.
func (p *Posterior) Predict(c *Candidate) (mean, deviation float64) {
	process := p.process
	for i := len(c.solved); i < process.Len(); i++ {
		row, input := process.factor[i], &process.inputs[i]
		v := (process.kernel.covariance(input.tableRows, input.Features, &c.preparedInput) - dot(c.solved, row)) / row[i]
		c.solved, c.residualVariance = append(c.solved, v), c.residualVariance-v*v
	}
	return c.Mean + dot(c.solved, p.innovations), math.Sqrt(p.variance * max(c.residualVariance, minNoise))
}
