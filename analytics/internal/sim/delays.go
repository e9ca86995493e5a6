package sim

import "math"

// delays holds the delay of each edge of a graph.
type delays struct {
	// usual is by task, and rare has the same indexes as graph.rare.
	usual []usualDelays
	rare  []delay
	// long holds the delays that do not fit into 32 bits. It starts with never.
	long []int64
}

type usualDelays struct{ gap, own, wait delay }

// delay is a number of nanoseconds if it is at least minShort, and else removed plus an index into delays.long.
// Nearly all delays are short, so this halves the memory that a what-if copies and reads.
type delay int32

const (
	removed  delay = math.MinInt32
	minShort delay = removed / 2
)

func (d *delays) copyFrom(other *delays) {
	d.usual, d.rare, d.long = append(d.usual[:0], other.usual...), append(d.rare[:0], other.rare...), append(d.long[:0], other.long...)
}

// ns returns a delay in nanoseconds, and pack does the reverse.
func (d *delays) ns(packed delay) int64 {
	if packed < minShort {
		return d.long[packed-removed]
	}
	return int64(packed)
}

func (d *delays) pack(ns int64) delay {
	if ns < int64(minShort) || ns > math.MaxInt32 {
		d.long = append(d.long, ns)
		return removed + delay(len(d.long)-1)
	}
	return delay(ns)
}

// limit lowers a delay to at most ns.
func (d *delays) limit(packed *delay, ns int64) { *packed = d.pack(min(d.ns(*packed), ns)) }
