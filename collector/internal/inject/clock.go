package inject

import (
	"slices"
	"sort"
)

// keptReadings is how many readings a clock remembers at least: over an hour's, at four a second.
const keptReadings = 1 << 14

// clockReading is one moment on CUPTI's clock and in Unix time. It is the body of a clock frame.
type clockReading struct{ cuptiNS, unixNS int64 }

// clock converts CUPTI's times to Unix times. CUPTI's clock may have another origin, and may drift. The library reads
// both clocks before it sends a buffer of records, so each record lies between two readings.
type clock struct{ readings []clockReading }

func (c *clock) add(reading clockReading) {
	// Readings from two threads may arrive out of order, and a clock may be set back.
	for len(c.readings) > 0 && reading.cuptiNS <= c.readings[len(c.readings)-1].cuptiNS {
		c.readings = c.readings[:len(c.readings)-1]
	}
	if len(c.readings) >= 2*keptReadings {
		c.readings = slices.Delete(c.readings, 0, keptReadings)
	}
	c.readings = append(c.readings, reading)
}

// unix converts a time. Zero, which CUPTI writes for a missing time, stays zero.
func (c *clock) unix(cuptiNS int64) int64 {
	if cuptiNS == 0 || len(c.readings) == 0 {
		return cuptiNS
	}
	next := sort.Search(len(c.readings), func(i int) bool { return c.readings[i].cuptiNS > cuptiNS })
	before, after := c.readings[max(next-1, 0)], c.readings[min(next, len(c.readings)-1)]
	unixNS := before.unixNS + (cuptiNS - before.cuptiNS)
	if span := after.cuptiNS - before.cuptiNS; span > 0 {
		drift := after.unixNS - before.unixNS - span
		unixNS += int64(float64(drift) * float64(cuptiNS-before.cuptiNS) / float64(span))
	}
	return unixNS
}
