// Package stacks says where in its code a traced program was at any time, and which line is responsible for that.
//
// A [Tree] holds the distinct call stacks. A [Track] gives one thread's stack over time, from the recorded frames and
// ranges of an imported trace, or from the samples of a live run. All times are in nanoseconds.
package stacks

import "slices"

// Kind says whose code a frame is.
type Kind uint8

// The kinds of frames.
const (
	Library Kind = iota
	Own
	// LibraryRange is an operator, a module, or an annotation that a framework made. OwnRange is any other annotation.
	LibraryRange
	OwnRange
)

// Frame is a function call or a named range.
type Frame struct {
	Kind     Kind
	File     string
	Function string
	// Line is 0 if it is unknown. FirstLine says that it is where the function begins, and not the line that ran.
	Line      int32
	FirstLine bool
	// Text is the line's source, if it was recorded.
	Text string
	// Part is set only in Blame.Line, for a line that hands the loop to a trainer. It names the function that the trainer called.
	Part string
}

// Stack identifies a call stack within a Tree. The zero Stack is empty, and stands for an unknown one.
type Stack int32

// Tree stores each distinct stack once, as its innermost frame and the stack outside it.
type Tree struct {
	frames       []Frame
	frameNumbers map[Frame]int32
	nodes        []node
	children     map[[2]int32]Stack
	grafts       map[[2]Stack]Stack
	blames       map[Stack]*Blame
	traits       map[Frame]frameTraits
}

type node struct {
	parent       Stack
	frame, depth int32
	// own is the stack up to the innermost frame of the user's code.
	own Stack
}

// maxDepth is far above the depth of a real stack. It bounds the work for ranges that overlap without end.
const maxDepth = 512

// NewTree returns a tree that has only the empty stack.
func NewTree() *Tree {
	return &Tree{
		frameNumbers: map[Frame]int32{}, nodes: []node{{}}, children: map[[2]int32]Stack{}, grafts: map[[2]Stack]Stack{},
		blames: map[Stack]*Blame{}, traits: map[Frame]frameTraits{},
	}
}

// Number returns a frame's index in Frames, and adds the frame if it is new.
func (t *Tree) Number(f Frame) int32 {
	number, known := t.frameNumbers[f]
	if !known {
		number = int32(len(t.frames))
		t.frames, t.frameNumbers[f] = append(t.frames, f), number
	}
	return number
}

// Frames returns all frames. The caller must not change them.
func (t *Tree) Frames() []Frame { return t.frames }

// Push returns a stack with one more frame, which is given by its Number.
func (t *Tree) Push(outer Stack, frame int32) Stack {
	key, parent := [2]int32{int32(outer), frame}, t.nodes[outer]
	if stack, known := t.children[key]; known {
		return stack
	}
	if parent.depth == maxDepth {
		return outer
	}
	stack := Stack(len(t.nodes))
	if t.frames[frame].Kind == Own {
		parent.own = stack
	}
	t.nodes, t.children[key] = append(t.nodes, node{outer, frame, parent.depth + 1, parent.own}), stack
	return stack
}

// Numbers returns the numbers of a stack's frames, from the outermost.
func (t *Tree) Numbers(s Stack) []int32 {
	numbers := make([]int32, 0, t.nodes[s].depth+1)
	for ; s != 0; s = t.nodes[s].parent {
		numbers = append(numbers, t.nodes[s].frame)
	}
	slices.Reverse(numbers)
	return numbers
}

// HasOwnCode reports whether a stack has a frame of the kind Own.
func (t *Tree) HasOwnCode(s Stack) bool { return t.nodes[s].own != 0 }

// Graft returns the frames of inner on top of those of outer.
func (t *Tree) Graft(outer, inner Stack) Stack {
	if outer == 0 || inner == 0 {
		return outer + inner
	}
	stack, known := t.grafts[[2]Stack{outer, inner}]
	if !known {
		stack = t.Push(t.Graft(outer, t.nodes[inner].parent), t.nodes[inner].frame)
		t.grafts[[2]Stack{outer, inner}] = stack
	}
	return stack
}

// common returns the outer frames that two stacks share.
func (t *Tree) common(a, b Stack) Stack {
	for a != b {
		if t.nodes[a].depth < t.nodes[b].depth {
			a, b = b, a
		}
		a = t.nodes[a].parent
	}
	return a
}
