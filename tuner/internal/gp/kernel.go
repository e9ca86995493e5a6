// Package gp is Gaussian process regression on the points of a lattice. In this package a kernel is a
// covariance function, not a GPU program.
package gp

import (
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

// maxCells limits the size of an axis's lookup table. Each level has its own cell, except on a longer axis,
// where adjacent levels share one.
const maxCells = 128

// coordinates holds a point's cell on each axis that has more than one level.
type coordinates []uint8

// term is one measure of the distance between two values of a parameter.
type term struct {
	axis int
	// distances holds the distance, from 0 to 1, for each pair of cells.
	distances []float64
	// defaultLog is the logarithm of the term's weight before any fitting.
	defaultLog float64
}

type axis struct {
	// position is the index in the lattice's axes.
	position, levels, cells int
}

// Kernel gives the correlation between the scores of two points: exp(-Σ weight × distance), summed over the
// terms. A Kernel is immutable.
type Kernel struct {
	space *lattice.Lattice
	axes  []axis
	terms []term
	// logWeights holds the logarithm of each term's weight, followed by that of the noise variance.
	logWeights []float64
	// tables holds, for each axis, the correlation of every pair of cells.
	tables [][]float64
	// featureVariance is the variance of the features' coefficients, relative to the kernel's variance.
	featureVariance float64
	// priorDeviation is counted as one extra innovation when the variance is estimated. Otherwise the first few
	// scores, which may be close together by chance, would make the process overconfident.
	priorDeviation float64
}

// NewKernel returns a kernel with the default weights.
func NewKernel(space *lattice.Lattice) *Kernel {
	k := &Kernel{space: space, featureVariance: 1, priorDeviation: defaultPriorDeviation}
	for position, a := range space.Axes {
		if a.Levels > 1 {
			k.axes = append(k.axes, axis{position, a.Levels, min(a.Levels, maxCells)})
			k.addTerms(a)
		}
	}
	return k.withLogWeights(k.defaultLogWeights())
}

// The default weights. With them, two points that differ in one parameter have a correlation of 0.9 if the
// values are adjacent, and of 0.4 if they are at opposite ends of the axis.
const (
	unorderedWeight = 0.15
	differentWeight = 0.05
	// The distance along an axis has two terms: a squared one for smooth trends, and a linear one for steps.
	distanceWeight, trendWeight = 0.2, 0.7
	// Hardware sizes are powers of two, so values that are powers of two tend to behave alike.
	powerOfTwoWeight = 0.15
	// defaultNoise is the share of the variance that no term explains.
	defaultNoise = 0.01
	// defaultPriorDeviation suits scores that range from 0 to 1.
	defaultPriorDeviation = 0.1
)

// addTerms adds the terms of the axis that was appended last.
func (k *Kernel) addTerms(given lattice.Axis) {
	a := k.axes[len(k.axes)-1]
	add := func(weight float64, pairDistance func(i, j int) float64) {
		t := term{axis: len(k.axes) - 1, defaultLog: math.Log(weight)}
		for i := range a.cells {
			for j := range a.cells {
				t.distances = append(t.distances, pairDistance(i, j))
			}
		}
		if slices.Max(t.distances) > 0 {
			k.terms = append(k.terms, t)
		}
	}
	different := func(i, j int) float64 { return indicator(i != j) }
	if given.Numbers == nil || a.levels == 2 {
		add(unorderedWeight, different)
		return
	}
	distance := func(i, j int) float64 { return math.Abs(float64(i-j)) / float64(a.cells-1) }
	add(differentWeight, different)
	add(distanceWeight, distance)
	add(trendWeight, func(i, j int) float64 { return distance(i, j) * distance(i, j) })
	if a.cells == a.levels {
		add(powerOfTwoWeight, func(i, j int) float64 { return indicator(given.IsNonPowerOfTwo(i) != given.IsNonPowerOfTwo(j)) })
	}
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (k *Kernel) defaultLogWeights() []float64 {
	var logWeights []float64
	for _, t := range k.terms {
		logWeights = append(logWeights, t.defaultLog)
	}
	return append(logWeights, math.Log(defaultNoise))
}

func (k *Kernel) withLogWeights(logWeights []float64) *Kernel {
	next := &Kernel{space: k.space, axes: k.axes, terms: k.terms, logWeights: logWeights, featureVariance: k.featureVariance, priorDeviation: k.priorDeviation}
	for _, a := range k.axes {
		next.tables = append(next.tables, make([]float64, a.cells*a.cells))
	}
	for i, t := range k.terms {
		weight := math.Exp(logWeights[i])
		for pair, pairDistance := range t.distances {
			next.tables[t.axis][pair] -= weight * pairDistance
		}
	}
	for _, table := range next.tables {
		for pair, exponent := range table {
			table[pair] = math.Exp(exponent)
		}
	}
	return next
}

// WithFeatureDeviation returns a kernel in which the features' coefficients have the given standard deviation,
// relative to the kernel's own. The default is 1.
func (k *Kernel) WithFeatureDeviation(deviation float64) *Kernel {
	next := *k
	next.featureVariance = deviation * deviation
	return &next
}

// WithPriorDeviation returns a kernel that expects, until scores say otherwise, that they differ from their means by
// about this much.
func (k *Kernel) WithPriorDeviation(deviation float64) *Kernel {
	next := *k
	next.priorDeviation = deviation
	return &next
}

// Relevance says how much each of the lattice's axes matters: 1 minus the correlation between the axis's ends.
func (k *Kernel) Relevance() []float64 {
	relevance := make([]float64, len(k.space.Axes))
	for i, a := range k.axes {
		relevance[a.position] = 1 - k.tables[i][a.cells-1]
	}
	return relevance
}

// Blend returns a kernel whose weights are the geometric means of the given kernels' weights. All the kernels
// must be of the same space.
func Blend(kernels []*Kernel) *Kernel {
	logWeights := make([]float64, len(kernels[0].logWeights))
	for _, k := range kernels {
		for i, log := range k.logWeights {
			logWeights[i] += log / float64(len(kernels))
		}
	}
	return kernels[0].withLogWeights(logWeights)
}

// minNoise keeps the Cholesky factorisation numerically stable.
const minNoise = 1e-4

func (k *Kernel) noise() float64 { return minNoise + math.Exp(k.logWeights[len(k.terms)]) }

func (k *Kernel) coordinates(point int) coordinates {
	levels, s := k.space.Levels(point), make(coordinates, len(k.axes))
	for i, a := range k.axes {
		s[i] = uint8(levels[a.position] * a.cells / a.levels)
	}
	return s
}

// tableRows holds one point's row of each table, which makes it fast to compare that point with many others.
type tableRows [][]float64

func (k *Kernel) tableRows(s coordinates) tableRows {
	rows := make(tableRows, len(s))
	for i, cell := range s {
		cells := k.axes[i].cells
		rows[i] = k.tables[i][int(cell)*cells:][:cells]
	}
	return rows
}

func (p tableRows) correlation(s coordinates) float64 {
	product := 1.0
	for i, cell := range s {
		product *= p[i][cell]
	}
	return product
}
