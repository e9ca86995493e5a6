// Package lattice is the geometry of a search space: valid points on a grid of parameter levels.
// A point is known by its index, from 0 to Len()-1.
package lattice

import (
	"math"
	"slices"
)

// Axis is one parameter.
type Axis struct {
	// Levels counts its values.
	Levels int
	// Numbers holds the values in ascending order, and is nil if they are not all numbers. Then
	// their order means nothing.
	Numbers []float64
}

// Uneven reports whether a level's value is a whole number over 2 that is no power of two.
func (a Axis) Uneven(level int) bool {
	if a.Numbers == nil {
		return false
	}
	x := a.Numbers[level]
	fraction, _ := math.Frexp(x)
	return x > 2 && x == math.Trunc(x) && fraction != 0.5
}

// Lattice does not change once made, and is safe for concurrent use.
type Lattice struct {
	Axes []Axis
	// Codes has each point's levels as one mixed-radix integer, the last axis lowest. Sorted.
	Codes []int64
}

// Len is the number of points.
func (l *Lattice) Len() int { return len(l.Codes) }

// Levels gives a point's level on each axis, in a new slice.
func (l *Lattice) Levels(point int) []int {
	levels, code := make([]int, len(l.Axes)), l.Codes[point]
	for i, axis := range slices.Backward(l.Axes) {
		levels[i], code = int(code%int64(axis.Levels)), code/int64(axis.Levels)
	}
	return levels
}

// Code numbers a combination of levels, whether it is a point or not.
func (l *Lattice) Code(levels []int) (code int64) {
	for i, axis := range l.Axes {
		code = code*int64(axis.Levels) + int64(levels[i])
	}
	return code
}

// Find gives the point with these levels, if they are a valid combination.
func (l *Lattice) Find(levels []int) (point int, ok bool) {
	return slices.BinarySearch(l.Codes, l.Code(levels))
}

// Uneven counts the axes on which a point's value is uneven.
func (l *Lattice) Uneven(point int) (count int) {
	for i, level := range l.Levels(point) {
		if l.Axes[i].Uneven(level) {
			count++
		}
	}
	return count
}

// reach is how many levels on either side count as neighbours one by one. Beyond it the step
// doubles, so that an axis of thousands of levels gives tens of neighbours.
const reach = 16

// Neighbours lists the points that differ from this one on a single axis.
func (l *Lattice) Neighbours(point int) []int {
	var neighbours []int
	levels := l.Levels(point)
	for i, axis := range l.Axes {
		own := levels[i]
		for step := 1; step < axis.Levels; step++ {
			for _, level := range [...]int{own - step, own + step} {
				if level < 0 || level >= axis.Levels {
					continue
				}
				levels[i] = level
				if neighbour, ok := l.Find(levels); ok {
					neighbours = append(neighbours, neighbour)
				}
			}
			if step >= reach {
				step += step - 1
			}
		}
		levels[i] = own
	}
	return neighbours
}

// Distance adds up, over the axes, the share of each that lies between two combinations of
// levels. Different values without an order are half an axis apart.
func (l *Lattice) Distance(a, b []int) (distance float64) {
	for i, axis := range l.Axes {
		switch {
		case a[i] == b[i]:
		case axis.Numbers == nil:
			distance += 0.5
		default:
			distance += float64(max(a[i]-b[i], b[i]-a[i])) / float64(axis.Levels)
		}
	}
	return distance
}
