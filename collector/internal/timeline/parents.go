package timeline

import (
	"cmp"
	"slices"
	"sort"

	"github.com/gpudyno/gpudyno/schemas"
)

// level decides which of two ops with the same times encloses the other: the one with the lower level. Such ties are
// common in traces whose times are whole microseconds.
type level uint8

const (
	levelFrame level = iota
	levelOperator
	// levelLeaf is for the kinds that are never a parent.
	levelLeaf
)

func levelOf(kind schemas.HostKind) level {
	switch kind {
	case schemas.HostPython:
		return levelFrame
	case schemas.HostOperator, schemas.HostAnnotation:
		return levelOperator
	default:
		return levelLeaf
	}
}

// findParents sets the parent of each op and memory event.
func (b *HostBuffer) findParents() {
	ops, events := make([][]int32, len(b.threads.values)), make([][]*bufferedMemoryEvent, len(b.threads.values))
	for id := int32(1); int(id) <= b.ops.Len(); id++ {
		on := b.op(id).thread
		ops[on] = append(ops[on], id)
	}
	for i := range b.memory.Len() {
		event := b.memory.At(i)
		events[event.thread] = append(events[event.thread], event)
	}
	for i, on := range b.threads.values {
		if on.id.Valid {
			b.findParentsOnThread(ops[i], events[i])
		}
	}
}

func (b *HostBuffer) findParentsOnThread(ids []int32, events []*bufferedMemoryEvent) {
	ids = mergeSort(ids, b.outerFirst)
	slices.SortStableFunc(events, func(x, y *bufferedMemoryEvent) int { return cmp.Compare(x.timeNS, y.timeNS) })
	var open openOps
	for _, id := range ids {
		op := b.op(id)
		for ; len(events) > 0 && events[0].timeNS < op.startNS; events = events[1:] {
			events[0].parent = open.parentOf(events[0].timeNS, events[0].timeNS)
		}
		if op.parent = open.parentOf(op.startNS, op.endNS); op.level != levelLeaf {
			open.add(id, op.endNS)
		}
	}
	for _, event := range events {
		event.parent = open.parentOf(event.timeNS, event.timeNS)
	}
}

// outerFirst orders ops by their start, and puts an op before those that it encloses.
func (b *HostBuffer) outerFirst(xID, yID int32) int {
	x, y := b.op(xID), b.op(yID)
	if x.startNS != y.startNS {
		return cmp.Compare(x.startNS, y.startNS)
	}
	// PyTorch numbers operators as they begin, but early versions wrote them as they ended.
	return cmp.Or(cmp.Compare(y.endNS, x.endNS), cmp.Compare(x.level, y.level), cmp.Compare(x.externalID, y.externalID), cmp.Compare(xID, yID))
}

// openOps lists the ops of a thread that have begun and not ended, with the first to end last. It is a call stack,
// except that ops may overlap without nesting: an annotation begins in one Python frame and ends in another.
type openOps []openOp

type openOp struct {
	id    int32
	endNS int64
}

// maxOpenOps is far above the depth of any call stack. It bounds the time spent on a thread whose ranges all overlap.
const maxOpenOps = 10_000

// parentOf returns the id of the first op to end among those that enclose an interval, or 0. The start must not be
// before that of an earlier call.
func (o *openOps) parentOf(startNS, endNS int64) int32 {
	// An op that ends at the interval's start can only enclose an interval of no length.
	*o = (*o)[:o.countUntil(min(startNS+1, endNS))]
	if n := o.countUntil(endNS); n > 0 {
		return (*o)[n-1].id
	}
	return 0
}

func (o *openOps) add(id int32, endNS int64) {
	if len(*o) < maxOpenOps {
		*o = slices.Insert(*o, o.countUntil(endNS), openOp{id, endNS})
	}
}

// countUntil counts the ops that last at least until a time.
func (o *openOps) countUntil(ns int64) int {
	open := *o
	return sort.Search(len(open), func(i int) bool { return open[i].endNS < ns })
}
