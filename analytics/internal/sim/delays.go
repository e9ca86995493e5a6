package sim

import "math"

// delays holds the delay of each edge, in nanoseconds. Nearly all fit into 32 bits, which halves the memory that a
// what-if copies and reads.
type delays struct {
	// A value in short is a delay if it is at least minShort. Otherwise it is math.MinInt32 plus an index into long.
	short []int32
	// long starts with never.
	long []int64
}

const minShort = math.MinInt32 / 2

// reset gives a number of edges the delay 0.
func (d *delays) reset(edges int32) { d.short, d.long = zeroed(d.short, int(edges)), []int64{never} }

func (d *delays) copyFrom(other *delays) {
	d.short, d.long = append(d.short[:0], other.short...), append(d.long[:0], other.long...)
}

func (d *delays) at(edge int32) int64 { return d.expand(d.short[edge]) }

func (d *delays) expand(short int32) int64 {
	if short < minShort {
		return d.long[short-math.MinInt32]
	}
	return int64(short)
}

func (d *delays) set(edge int32, ns int64) {
	if ns < minShort || ns > math.MaxInt32 {
		d.long = append(d.long, ns)
		ns = math.MinInt32 + int64(len(d.long)-1)
	}
	d.short[edge] = int32(ns)
}

// add gives the next edge its delay, and returns that edge.
func (d *delays) add(ns int64) int32 {
	edge := int32(len(d.short))
	d.short = append(d.short, 0)
	d.set(edge, ns)
	return edge
}

// limit lowers an edge's delay to at most ns.
func (d *delays) limit(edge int32, ns int64) { d.set(edge, min(d.at(edge), ns)) }

// remove sets an edge's delay to never.
func (d *delays) remove(edge int32) { d.short[edge] = math.MinInt32 }
