// Package units writes quantities for people to read.
package units

import (
	"math"
	"strconv"
)

// Duration writes nanoseconds to three figures, in the unit that suits them.
func Duration(ns float64) string {
	for _, unit := range []string{" ns", " µs", " ms"} {
		if math.Abs(ns) < 999.5 {
			return Figure(ns) + unit
		}
		ns /= 1000
	}
	return Figure(ns) + " s"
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
