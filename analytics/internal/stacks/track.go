package stacks

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

// Track is the stack of one thread over time. The zero Track knows nothing.
type Track struct {
	// Each segment lasts until the next one starts. The last has the empty stack.
	segments []segment
	// samples is nil if the track was recorded exactly.
	samples []Sample
}

type segment struct {
	startNS int64
	stack   Stack
}

func (t *Track) add(startNS int64, stack Stack) {
	if last := len(t.segments) - 1; last >= 0 && t.segments[last].startNS >= startNS {
		t.segments[last].stack = stack
	} else if last < 0 || t.segments[last].stack != stack {
		t.segments = append(t.segments, segment{startNS, stack})
	}
}

// Range is a recorded call or annotation.
type Range struct {
	StartNS, EndNS int64
	// Frame is a number in the tree. Outer, if it is not empty, was recorded with the range and replaces the enclosing ranges.
	Frame int32
	Outer Stack
}

// Nest makes a track of one thread's ranges. Of ranges with the same times, the earlier in the list encloses the later.
func (t *Tree) Nest(ranges []Range) (track Track) {
	slices.SortStableFunc(ranges, func(a, b Range) int { return cmp.Or(cmp.Compare(a.StartNS, b.StartNS), cmp.Compare(b.EndNS, a.EndNS)) })
	// stacks[i] is the stack with the first i open ranges.
	var open []Range
	stacks := []Stack{0}
	push := func(r Range) {
		open, stacks = append(open, r), append(stacks, t.Push(cmp.Or(r.Outer, stacks[len(open)]), r.Frame))
	}
	closeUntil := func(ns int64) {
		for len(open) > 0 {
			first := len(open) - 1
			for i := first - 1; i >= 0; i-- {
				if open[i].EndNS < open[first].EndNS {
					first = i
				}
			}
			endNS := open[first].EndNS
			if endNS > ns {
				return
			}
			// An annotation outlasts the function that began it, so the ranges inside the one that ends may go on.
			inner := t.outlasting(open[first+1:])
			open, stacks = open[:first], stacks[:first+1]
			for _, r := range inner {
				push(r)
			}
			track.add(endNS, stacks[len(open)])
		}
	}
	var lastNS int64
	for _, r := range ranges {
		if closeUntil(r.StartNS); len(open) < maxDepth {
			push(r)
			track.add(r.StartNS, stacks[len(open)])
			lastNS = max(lastNS, r.EndNS)
		}
	}
	closeUntil(lastNS)
	return track
}

// maxOutlasting is how many named ranges are followed beyond the end of one that they began in. A server that marks each
// request has hundreds of ranges that overlap, and the end of each would make that many new stacks.
const maxOutlasting = 8

// outlasting returns a copy of the ranges that began inside one that has ended, with only the latest of the named ones.
func (t *Tree) outlasting(inner []Range) (kept []Range) {
	named := 0
	for _, r := range slices.Backward(inner) {
		if kind := t.frames[r.Frame].Kind; kind == OwnRange || kind == LibraryRange {
			if named++; named > maxOutlasting {
				continue
			}
		}
		kept = append(kept, r)
	}
	slices.Reverse(kept)
	return kept
}

// Sample is a thread's stack at one time. It stands for the period before that time.
type Sample struct {
	TimeNS, PeriodNS int64
	Stack            Stack
}

// halfPeriodNS is half of the usual time between two samples.
const halfPeriodNS = 2_500_000

// Sampled makes a track of one thread's samples. A sample holds until halfway to the next. If that came late, because
// the thread kept the sampler from running, the rest of the time is the later sample's.
func Sampled(samples []Sample) Track {
	slices.SortStableFunc(samples, func(a, b Sample) int { return cmp.Compare(a.TimeNS, b.TimeNS) })
	track := Track{samples: samples}
	for i, s := range samples {
		track.add(s.TimeNS-s.PeriodNS+min(s.PeriodNS/2, halfPeriodNS), s.Stack)
		// Sampling stops in a pause, and while the thread has no frames.
		if i+1 == len(samples) || samples[i+1].TimeNS-samples[i+1].PeriodNS > s.TimeNS+halfPeriodNS {
			track.add(s.TimeNS+min(s.PeriodNS/2, halfPeriodNS), 0)
		}
	}
	return track
}

// IsSampled reports whether the track was made of samples.
func (t Track) IsSampled() bool { return t.samples != nil }

// IsEmpty reports whether the track knows nothing.
func (t Track) IsEmpty() bool { return t.segments == nil }

func (t Track) indexAt(ns int64) int {
	return sort.Search(len(t.segments), func(n int) bool { return t.segments[n].startNS > ns }) - 1
}

// At returns the stack at a time.
func (t Track) At(ns int64) Stack {
	if i := t.indexAt(ns); i >= 0 {
		return t.segments[i].stack
	}
	return 0
}

// Span is a time in which a thread's stack did not change.
type Span struct {
	StartNS, EndNS int64
	Stack          Stack
}

// Spans yields the known parts of the track between two times.
func (t Track) Spans(fromNS, toNS int64) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for i := max(0, t.indexAt(fromNS)); i+1 < len(t.segments) && t.segments[i].startNS < toNS; i++ {
			span := Span{max(fromNS, t.segments[i].startNS), min(toNS, t.segments[i+1].startNS), t.segments[i].stack}
			if span.Stack != 0 && span.EndNS > span.StartNS && !yield(span) {
				return
			}
		}
	}
}

// During yields what the thread did between two times, and for how long. Unlike Spans, it uses only the samples that were
// taken then, so that the code around a short time is not blamed for it.
func (t Track) During(fromNS, toNS int64) iter.Seq2[Stack, int64] {
	return func(yield func(Stack, int64) bool) {
		if !t.IsSampled() {
			unknownNS := toNS - fromNS
			for span := range t.Spans(fromNS, toNS) {
				if unknownNS -= span.EndNS - span.StartNS; !yield(span.Stack, span.EndNS-span.StartNS) {
					return
				}
			}
			// A profiler may lack the frames that began before it did, such as that of the loop itself.
			if unknownNS > 0 {
				yield(0, unknownNS)
			}
			return
		}
		for _, s := range t.samples[sort.Search(len(t.samples), func(n int) bool { return t.samples[n].TimeNS > fromNS }):] {
			if s.TimeNS >= toNS || !yield(s.Stack, min(s.PeriodNS, toNS-fromNS)) {
				return
			}
		}
	}
}

// WorkingFor returns the samples of a thread that may work for another, as PyTorch's backward pass does for the thread
// that waits in backward(). Wherever the thread is not in the user's code itself, its frames go on top of the other's.
func (t *Tree) WorkingFor(worker, caller Track) Track {
	var samples []Sample
	for _, s := range worker.samples {
		if t.HasOwnCode(s.Stack) {
			samples = append(samples, s)
		}
	}
	for _, s := range caller.samples {
		if own := worker.At(s.TimeNS); !t.HasOwnCode(own) {
			samples = append(samples, Sample{s.TimeNS, s.PeriodNS, t.Graft(s.Stack, own)})
		}
	}
	return Sampled(samples)
}
