// Package gputime says where the time of one GPU went. It cuts the GPU's span into pieces, and gives each piece exactly
// one cause: the kind of work that ran, or the reason why nothing did. All times are in nanoseconds.
package gputime

import (
	"cmp"
	"slices"

	"github.com/gpudyno/gpudyno/analytics/internal/order"
)

// Cause is what a GPU was doing, or waiting for.
type Cause uint8

// The kinds of work come first. Time in which several overlap counts for the first of them.
const (
	Compute Cause = iota
	Communication
	Copy
	// While the host is late with a launch, the cause is the first of these five that is going on there.
	Profiler
	Allocation
	Staging
	Driver
	Stall
	// Otherwise it is a blocking call that emptied the queue, as far as its wait explains the delay, or else slow launching.
	Sync
	Launching
	// The rest is not the host's fault: the op was queued, a benchmark was between its samples, the op's launch was not
	// recorded, or the time is before a source's first op or after the last.
	Queued
	Harness
	Untraced
	Outside
	causes
)

var causeNames = [causes]string{
	"compute", "communication", "copy", "profiler", "alloc_churn", "pageable_copy", "driver", "input_stall", "host_sync", "launch_bound",
	"queued", "harness", "untraced", "outside",
}

// String returns the name that reports use. A cause that a rule can fix has that rule's name.
func (c Cause) String() string { return causeNames[c] }

// Idle reports whether nothing ran.
func (c Cause) Idle() bool { return c > Copy }

// Range is a span of time.
type Range struct{ StartNS, EndNS int64 }

// Piece is a range with one cause.
type Piece struct {
	Range
	Cause Cause
}

// Op is a kernel, copy or memset.
type Op struct {
	Range
	// Launch is the call that launched the op, if Before is Queued or Harness.
	Launch Range
	Name   int32
	// Work is Compute, Communication or Copy. Before is the cause of a gap before the op, once the op has been launched.
	Work, Before Cause
	// EarlySubmit is set if the op is submitted long before its call returns. That holds for a copy to the host, whose
	// call waits for it, and for the later ops of a CUDA graph.
	EarlySubmit bool
}

// BlockingCall is a call that waits for the GPU. Its Cause is Sync, or Allocation for a free.
type BlockingCall Piece

// GPU is what was recorded of one GPU. Its lists may be in any order.
type GPU struct {
	Ops []Op
	// Window widens the span, which otherwise runs from the first op to the last. Next is the first op after it.
	Window *Range
	Next   *Op
	// Resumed has the end of each pause in tracing. The gap around a pause is no part of the span.
	Resumed []int64
	// Host has what the host did between its launches, with the causes Profiler to Stall.
	Host     []Piece
	Blocking []BlockingCall
}

// Limits are the report's thresholds of these names.
type Limits struct{ LaunchLatencyNS, ClockSkewNS, SyncCostNS, StallNS int64 }

// Usage is the result of Measure.
type Usage struct {
	Pieces
	// Ops runs from the start of the first op to the end of the last. It is empty without ops.
	Ops Range
	// HiddenNS is the time in which compute overlapped a collective.
	HiddenNS int64
	// LongestGapNS is the longest time between two ops, and LongQueuedNS the sum of the long gaps with an op queued.
	LongestGapNS, LongQueuedNS int64
}

// NameTime is the time for which the ops of one name ran, and the part of it in which no other op did.
type NameTime struct{ TotalNS, AloneNS int64 }

// Measure divides the span of a GPU. It adds the times of the ops to names, which Op.Name indexes.
func Measure(gpu GPU, limits Limits, names []NameTime) Usage {
	ops := gpu.Ops
	byStart := make([]int32, len(ops))
	for i, op := range ops {
		byStart[i] = int32(i)
		names[op.Name].TotalNS += op.EndNS - op.StartNS
	}
	order.ByTime(byStart, func(i int32) int64 { return ops[i].StartNS })
	byEnd := slices.Clone(byStart)
	order.ByTime(byEnd, func(i int32) int64 { return ops[i].EndNS })
	m := newMeasurer(gpu, limits)
	if len(ops) > 0 {
		m.Ops = Range{ops[byStart[0]].StartNS, ops[byEnd[len(ops)-1]].EndNS}
	}
	span := *cmp.Or(gpu.Window, &m.Ops)

	// nameSum adds up the names of the running ops, and so is the name of the op if only one runs.
	var running [Copy + 1]int
	var nameSum int64
	nowNS := span.StartNS
	for started, ended := 0, 0; ended < len(ops); {
		op, change := &ops[byEnd[ended]], -1
		nextNS := op.EndNS
		if started < len(ops) && ops[byStart[started]].StartNS <= nextNS {
			op, change, nextNS = &ops[byStart[started]], 1, ops[byStart[started]].StartNS
		}
		if passed := (Range{nowNS, nextNS}); nextNS > nowNS && started == ended {
			m.addGap(passed, op)
		} else if nextNS > nowNS {
			m.add(passed, Cause(slices.IndexFunc(running[:], func(count int) bool { return count > 0 })))
			if running[Compute] > 0 && running[Communication] > 0 {
				m.HiddenNS += nextNS - nowNS
			}
			if started == ended+1 {
				names[nameSum].AloneNS += nextNS - nowNS
			}
		}
		running[op.Work] += change
		nameSum += int64(change) * int64(op.Name)
		if nowNS = nextNS; change > 0 {
			started++
		} else {
			ended++
		}
	}
	if nowNS < span.EndNS {
		m.addGap(Range{nowNS, span.EndNS}, gpu.Next)
	}
	return m.Usage
}
