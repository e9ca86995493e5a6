// Package stacks turns the call stacks of a traced process into rows of stack_samples and stack_frames.
package stacks

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// maxNumbered limits the stacks whose numbers are remembered. A stack that was forgotten gets a new number.
	maxNumbered = 1 << 17
	// renumberAfter is a time without samples after which all numbers are forgotten. The hub keeps a run's frames only
	// while the run has samples, and those may all have expired in a long pause.
	renumberAfter = 10 * time.Minute
)

// Stack is a call stack, from its outermost frame inward. Stacks share their frames, so neither may be changed.
// The frames' StackID and Depth are not set.
type Stack struct {
	Frames []*schemas.StackFrame
	hash   uint64 // 0 until the stack is first numbered
}

// InGarbageCollector returns the stack with the garbage collector as a further frame.
func (s *Stack) InGarbageCollector() *Stack {
	collector := &schemas.StackFrame{Function: schemas.GarbageCollector, Library: standardLibrary}
	return &Stack{Frames: append(slices.Clip(s.Frames), collector)}
}

// Sample is a sample whose stack has no number yet.
type Sample struct {
	schemas.StackSample
	Stack *Stack
	// MainThread is set if the sample comes from the process's main thread.
	MainThread bool
}

// Numbering gives equal stacks of one source the same number. Its zero value is ready for use.
type Numbering struct {
	seed   maphash.Seed
	ids    map[uint64]int64
	lastID int64
	lastNS int64
}

// Rows returns the rows of the samples, and of the stacks among them that are new. The frames must be published first.
func (n *Numbering) Rows(samples []Sample) (frames []schemas.StackFrame, rows []schemas.StackSample) {
	if n.ids == nil {
		n.seed, n.ids = maphash.MakeSeed(), map[uint64]int64{}
	}
	for _, sample := range samples {
		if len(n.ids) >= maxNumbered || sample.TimeNS-n.lastNS > int64(renumberAfter) {
			clear(n.ids)
		}
		n.lastNS = max(n.lastNS, sample.TimeNS)
		hash := n.hashOf(sample.Stack)
		if n.ids[hash] == 0 {
			n.lastID++
			n.ids[hash] = n.lastID
			for depth, shared := range sample.Stack.Frames {
				frame := *shared
				frame.StackID, frame.Depth = n.lastID, int32(depth)
				frames = append(frames, frame)
			}
		}
		sample.StackID = n.ids[hash]
		rows = append(rows, sample.StackSample)
	}
	return frames, rows
}

func (n *Numbering) hashOf(stack *Stack) uint64 {
	if stack.hash == 0 {
		var hash maphash.Hash
		hash.SetSeed(n.seed)
		for _, frame := range stack.Frames {
			maphash.WriteComparable(&hash, *frame)
		}
		stack.hash = hash.Sum64()
	}
	return stack.hash
}
