package gp

import (
	"math"
	"slices"
	"testing"

	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

// sample is every third point of an 8 by 5 grid, with a score that depends on the first axis alone.
func sample() (kernel *Kernel, inputs []Input, scores []float64) {
	space := &lattice.Lattice{Axes: []lattice.Axis{{Levels: 8, Numbers: []float64{1, 2, 3, 4, 5, 6, 7, 8}}, {Levels: 5}}}
	for point := range 40 {
		if space.Codes = append(space.Codes, int64(point)); point%3 == 0 {
			inputs = append(inputs, Input{Point: point, Features: []float64{float64(point % 2)}})
			scores = append(scores, math.Sin(float64(point/5)))
		}
	}
	return NewKernel(space), inputs, scores
}

func TestACandidateFollowsTheProcessAsItGrows(t *testing.T) {
	kernel, inputs, scores := sample()
	process, other := NewProcess(kernel, nil), Input{Point: 16, Mean: 0.5, Features: []float64{1}}
	candidate := process.Candidate(other, 0)
	for i, input := range inputs {
		process.Add(input)
		posterior := process.Given(scores[:i+1])
		if mean, _ := posterior.Predict(candidate); math.Abs(mean-posterior.Mean(other)) > 1e-9 {
			t.Errorf("after %d points: %v step by step, %v at once", i+1, mean, posterior.Mean(other))
		}
	}
}

func TestAPendingPointLowersTheUncertaintyAndLeavesTheMean(t *testing.T) {
	kernel, inputs, scores := sample()
	process := NewProcess(kernel, inputs)
	candidate := process.Candidate(Input{Point: 16, Features: []float64{0}}, 1)
	mean, deviation := process.Given(scores).Predict(candidate)
	process.Add(Input{Point: 17, Features: []float64{0}})
	if m, d := process.Given(append(scores, math.NaN())).Predict(candidate); m != mean || d >= deviation {
		t.Errorf("from %v ± %v to %v ± %v", mean, deviation, m, d)
	}
}

func TestSlopesAreThoseOfTheLikelihood(t *testing.T) {
	kernel, inputs, scores := sample()
	variance := NewProcess(kernel, inputs).Given(scores).variance
	likelihood := func(i int, step float64) (sum float64) {
		logs := slices.Clone(kernel.logs)
		logs[i] += step
		process := NewProcess(kernel.with(logs), inputs)
		for j, surprise := range process.Given(scores).surprises {
			sum -= surprise*surprise/variance/2 + math.Log(process.factor[j][j])
		}
		return sum
	}
	const step = 1e-5
	for i, slope := range kernel.slopes(inputs, scores) {
		if want := (likelihood(i, step) - likelihood(i, -step)) / (2 * step); math.Abs(slope-want) > 1e-5 {
			t.Errorf("slope %d is %v, want %v", i, slope, want)
		}
	}
}

func TestFitDiscountsAParameterThatDoesNotMatter(t *testing.T) {
	kernel, inputs, scores := sample()
	last := len(kernel.traits) - 1
	if fitted := kernel.Fit(kernel, inputs, scores); fitted.logs[last] > kernel.logs[last]-1 {
		t.Errorf("the weight's logarithm went from %v to %v", kernel.logs[last], fitted.logs[last])
	}
}
