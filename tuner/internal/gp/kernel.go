// Package gp is Gaussian process regression on the points of a lattice.
package gp

import (
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/tuner/internal/lattice"
)

// maxCells bounds the table of an axis. One with more levels is seen more coarsely.
const maxCells = 128

// site is a point as the kernel sees it: its cell on each axis that varies.
type site []uint8

// trait is one way in which two values of a parameter can differ.
type trait struct {
	axis int
	// gaps holds the difference, from 0 to 1, for each pair of cells.
	gaps []float64
	// usual is the logarithm of its weight when nothing is known.
	usual float64
}

type axis struct {
	// position is the place among the lattice's axes.
	position, levels, cells int
}

// Kernel says how alike the scores of two points are expected to be: exp(-Σ weight × gap) over
// the traits. It does not change.
type Kernel struct {
	space  *lattice.Lattice
	axes   []axis
	traits []trait
	// logs holds the logarithm of each trait's weight, and lastly that of the noise's variance.
	logs []float64
	// tables has for each axis its factor for every pair of cells.
	tables [][]float64
	// freedom is the variance of the features' factors, relative to the kernel's own.
	freedom float64
}

// NewKernel returns the kernel for a space of which nothing is known.
func NewKernel(space *lattice.Lattice) *Kernel {
	k := &Kernel{space: space, freedom: 1}
	for position, a := range space.Axes {
		if a.Levels > 1 {
			k.axes = append(k.axes, axis{position, a.Levels, min(a.Levels, maxCells)})
			k.addTraits(a)
		}
	}
	return k.with(k.usualLogs())
}

// The weights before any fitting. At these, two points that differ in one parameter correlate by
// 0.9 if the values are adjacent, and by 0.4 if they are at opposite ends.
const (
	unorderedWeight = 0.15
	differentWeight = 0.05
	// Distance counts twice: squared for a smooth trend, and plain for the steps in it.
	distanceWeight, trendWeight = 0.2, 0.7
	// Hardware comes in powers of two, so values that are one tend to behave alike.
	powerOfTwoWeight = 0.15
	// usualNoise is the share of the variance that no trait explains.
	usualNoise = 0.01
)

// addTraits describes the last axis.
func (k *Kernel) addTraits(given lattice.Axis) {
	a := k.axes[len(k.axes)-1]
	add := func(weight float64, gap func(i, j int) float64) {
		t := trait{axis: len(k.axes) - 1, usual: math.Log(weight)}
		for i := range a.cells {
			for j := range a.cells {
				t.gaps = append(t.gaps, gap(i, j))
			}
		}
		if slices.Max(t.gaps) > 0 {
			k.traits = append(k.traits, t)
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
		add(powerOfTwoWeight, func(i, j int) float64 { return indicator(given.Uneven(i) != given.Uneven(j)) })
	}
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (k *Kernel) usualLogs() []float64 {
	var logs []float64
	for _, t := range k.traits {
		logs = append(logs, t.usual)
	}
	return append(logs, math.Log(usualNoise))
}

func (k *Kernel) with(logs []float64) *Kernel {
	next := &Kernel{space: k.space, axes: k.axes, traits: k.traits, logs: logs, freedom: k.freedom}
	for _, a := range k.axes {
		next.tables = append(next.tables, make([]float64, a.cells*a.cells))
	}
	for i, t := range k.traits {
		weight := math.Exp(logs[i])
		for pair, gap := range t.gaps {
			next.tables[t.axis][pair] -= weight * gap
		}
	}
	for _, table := range next.tables {
		for pair, exponent := range table {
			table[pair] = math.Exp(exponent)
		}
	}
	return next
}

// Loosen returns a kernel under which the features' factors have this standard deviation, in units
// of the kernel's own. At first it is 1.
func (k *Kernel) Loosen(deviation float64) *Kernel {
	next := *k
	next.freedom = deviation * deviation
	return &next
}

// Blend returns a kernel whose weights are the geometric means of those of kernels on one space.
func Blend(kernels []*Kernel) *Kernel {
	logs := make([]float64, len(kernels[0].logs))
	for _, k := range kernels {
		for i, log := range k.logs {
			logs[i] += log / float64(len(kernels))
		}
	}
	return kernels[0].with(logs)
}

// minNoise keeps the factorisation stable.
const minNoise = 1e-4

func (k *Kernel) noise() float64 { return minNoise + math.Exp(k.logs[len(k.traits)]) }

func (k *Kernel) site(point int) site {
	levels, s := k.space.Levels(point), make(site, len(k.axes))
	for i, a := range k.axes {
		s[i] = uint8(levels[a.position] * a.cells / a.levels)
	}
	return s
}

// profile is a site's row in each table, which makes comparing it with many others quick.
type profile [][]float64

func (k *Kernel) profile(s site) profile {
	rows := make(profile, len(s))
	for i, cell := range s {
		cells := k.axes[i].cells
		rows[i] = k.tables[i][int(cell)*cells:][:cells]
	}
	return rows
}

func (p profile) likeness(s site) float64 {
	product := 1.0
	for i, cell := range s {
		product *= p[i][cell]
	}
	return product
}
