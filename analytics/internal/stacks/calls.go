package stacks

import (
	"maps"
	"slices"
	"sort"
	"strings"
)

// Call is a call of the CUDA API. Calls that do the same, such as launching kernels of one name, have the same Name.
type Call struct {
	StartNS, EndNS int64
	Name           int32
}

const (
	// contextCalls is how many calls on each side tell a call apart from others of its name.
	contextCalls = 2
	// nearNS is how long before a call a sample can be and still be in the call's operator. A sample holds up the program
	// for longer, so no later operator can have begun.
	nearNS = 30_000
	// farNS is how far from a call any other sample can be and still say at which of the user's lines the call is.
	farNS = 150_000
	// minAgreeingPct is how many of the samples in calls of one name must agree to speak for the other calls of that name.
	// About one in twenty of the samples just before a call is in an earlier operator.
	minAgreeingPct = 90
)

// Contexts returns a key for each of a thread's calls, which must be in order. Calls with the same key are most likely
// made by the same line of code, in another step or layer.
func Contexts(calls []Call) []uint64 {
	keys := make([]uint64, len(calls))
	for i := range calls {
		for n := i - contextCalls; n <= i+contextCalls; n++ {
			if keys[i] *= 0x9e3779b97f4a7c15; n >= 0 && n < len(calls) {
				keys[i] += uint64(uint32(calls[n].Name)) + 1
			}
		}
	}
	return keys
}

// Locate returns the stack from which each of a thread's calls was made. The calls must be in order, and keys
// is their Contexts.
//
// There are far fewer samples than calls. But a program repeats itself, so the samples that fall near a call in any of
// its repetitions count for all of them. A call that no sample ever came near is placed by its neighbours.
//
// The sampler gets the GIL when an operator releases it, so a sample in a call or just before it is in the call's operator.
// One after the call is often in a later operator that launches nothing, such as a view. So only the former name a library's
// function, and the others only the user's line.
func (t *Tree) Locate(calls []Call, keys []uint64, track Track) []Stack {
	stacks := make([]Stack, len(calls))
	if !track.IsSampled() {
		for i, call := range calls {
			stacks[i] = track.At(call.StartNS + (call.EndNS-call.StartNS)/2)
		}
		return stacks
	}
	within, beside, byName := ballots[uint64]{}, ballots[uint64]{}, ballots[int32]{}
	for _, s := range track.samples {
		switch i, distanceNS := nearestCall(calls, s.TimeNS); {
		case i < 0 || distanceNS > farNS || distanceNS > 0 && t.betweenModules(s.Stack):
		case distanceNS == 0:
			stacks[i] = s.Stack
			fallthrough
		case distanceNS <= nearNS && s.TimeNS < calls[i].StartNS:
			within.add(keys[i], s.Stack)
			byName.add(calls[i].Name, s.Stack)
		default:
			beside.add(keys[i], t.placeOf(s.Stack))
		}
	}
	t.elect(within, keys, stacks)
	located := slices.Clone(stacks)
	t.elect(beside, keys, stacks)
	t.fillGaps(calls, stacks, track)
	deeper := map[[2]int32]Stack{}
	for i, place := range stacks {
		if key := [2]int32{calls[i].Name, int32(place)}; located[i] == 0 && place != 0 {
			if deeper[key] == 0 {
				deeper[key] = t.deepen(place, byName[calls[i].Name])
			}
			stacks[i] = deeper[key]
		}
	}
	return stacks
}

// ballots counts the samples of each stack, by what they have in common.
type ballots[K comparable] map[K]map[Stack]int

func (b ballots[K]) add(key K, stack Stack) {
	if b[key] == nil {
		b[key] = map[Stack]int{}
	}
	b[key][stack]++
}

// elect gives each call without a stack the winner for its key, if there is one.
func (t *Tree) elect(votes ballots[uint64], keys []uint64, stacks []Stack) {
	winners := make(map[uint64]Stack, len(votes))
	for key, ballot := range votes {
		winners[key] = t.winner(ballot)
	}
	for i, stack := range stacks {
		if stack == 0 {
			stacks[i] = winners[keys[i]]
		}
	}
}

// betweenModules reports whether a stack ends in PyTorch's code for calling a module, which launches nothing itself.
func (t *Tree) betweenModules(s Stack) bool {
	if s == 0 {
		return false
	}
	file := t.frames[t.nodes[s].frame].File
	return strings.HasSuffix(file, "/torch/nn/modules/container.py") || strings.HasSuffix(file, "/torch/nn/modules/module.py")
}

// deepen completes the place of a call that no sample was in, from the samples in calls of the same name. If those at that
// place agree on the innermost function, the call is taken to be there too. What lies between the place and the innermost
// module stays unknown, as a kernel's name does not tell one Linear from another.
func (t *Tree) deepen(place Stack, ofName map[Stack]int) Stack {
	known := place
	if t.frames[t.nodes[known].frame] == unknownFrames {
		known = t.nodes[known].parent
	}
	votes := maps.Clone(ofName)
	maps.DeleteFunc(votes, func(stack Stack, _ int) bool { return t.common(stack, known) != known })
	best, agreeing, all := t.winner(votes), 0, 0
	for stack, count := range votes {
		if all += count; t.frames[t.nodes[stack].frame].Function == t.frames[t.nodes[best].frame].Function {
			agreeing += count
		}
	}
	if best == 0 || 100*agreeing < minAgreeingPct*all {
		return place
	}
	inner := t.Numbers(best)[t.nodes[known].depth:]
	module := t.innermost(inner, func(f *Frame) bool { return f.module() != "" })
	if module <= 0 || t.nodes[best].own != t.nodes[known].own {
		return best
	}
	stack := t.Push(known, t.Number(unknownFrames))
	for _, frame := range inner[module:] {
		stack = t.Push(stack, frame)
	}
	return stack
}

// nearestCall returns the index of the call that is nearest to a time, or -1 without calls. Between two calls, it prefers
// the next if that is within nearNS.
func nearestCall(calls []Call, ns int64) (index int, distanceNS int64) {
	next := sort.Search(len(calls), func(n int) bool { return calls[n].StartNS > ns })
	if len(calls) == 0 {
		return -1, 0
	}
	if next == len(calls) || next > 0 && (ns <= calls[next-1].EndNS || calls[next].StartNS-ns > max(nearNS, ns-calls[next-1].EndNS)) {
		return next - 1, max(0, ns-calls[next-1].EndNS)
	}
	return next, calls[next].StartNS - ns
}

// winner returns the stack with the most votes, of those at the user's line with the most.
func (t *Tree) winner(votes map[Stack]int) (best Stack) {
	byLine := map[Stack]int{}
	for stack, count := range votes {
		byLine[t.nodes[stack].own] += count
	}
	score := func(s Stack) [3]int { return [3]int{byLine[t.nodes[s].own], votes[s], -int(s)} }
	for stack := range votes {
		if a, b := score(stack), score(best); best == 0 || slices.Compare(a[:], b[:]) > 0 {
			best = stack
		}
	}
	return best
}

// fillGaps places each run of calls without a stack.
func (t *Tree) fillGaps(calls []Call, stacks []Stack, track Track) {
	for first := 0; first < len(stacks); first++ {
		end := first
		for end < len(stacks) && stacks[end] == 0 {
			end++
		}
		if end > first && first > 0 && end < len(stacks) {
			t.fillGap(calls[first-1:end+1], stacks[first-1:end+1])
		} else {
			for i := first; i < end; i++ {
				stacks[i] = t.placeOf(track.At(calls[i].StartNS))
			}
		}
		first = end
	}
}

// placeOf cuts a stack down to Blame.place. If the stack was in a module, the result ends in unknownFrames.
func (t *Tree) placeOf(s Stack) Stack {
	blame := t.Blame(s)
	if blame.Module == "" {
		return blame.place
	}
	return t.Push(blame.place, t.Number(unknownFrames))
}

// fillGap places the calls between the first and the last. If those two are at different lines of the user's code, the line
// is taken to change where the thread paused longest.
func (t *Tree) fillGap(calls []Call, stacks []Stack) {
	last := len(stacks) - 1
	before, after := t.placeOf(stacks[0]), t.placeOf(stacks[last])
	change := 1
	for i := 2; i <= last; i++ {
		if calls[i].StartNS-calls[i-1].EndNS > calls[change].StartNS-calls[change-1].EndNS {
			change = i
		}
	}
	for i := 1; i < last; i++ {
		if stacks[i] = before; i >= change {
			stacks[i] = after
		}
	}
}
