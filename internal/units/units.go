// Package units writes quantities for people to read.
package units

import (
	"math"
	"strconv"
)

// Duration writes nanoseconds to three figures, in the unit that suits them.
func Duration(ns float64) string { return scaled(ns, " ns", " µs", " ms", " s") }

// Span writes seconds to three figures, in minutes or hours if there are many.
func Span(seconds float64) string {
	switch {
	case seconds >= 2*3600:
		return Figure(seconds/3600) + " h"
	case seconds >= 2*60:
		return Figure(seconds/60) + " min"
	}
	return Duration(seconds * 1e9)
}

// Bytes writes a size to three figures, in the decimal unit that suits it.
func Bytes(n float64) string { return scaled(n, " B", " kB", " MB", " GB", " TB") }

func scaled(x float64, units ...string) string {
	for ; len(units) > 1 && math.Abs(x) >= 999.5; units = units[1:] {
		x /= 1000
	}
	return Figure(x) + units[0]
}

// Figure writes a number to three figures, or to its whole part if that is longer.
func Figure(x float64) string {
	decimals := 0
	if x != 0 {
		// Just under a power of ten, a number rounds up to one more digit.
		decimals = max(0, 2-int(math.Floor(math.Log10(math.Abs(x)/0.9995))))
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}
