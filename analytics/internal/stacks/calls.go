package stacks

import (
	"cmp"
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
	// nearNS is how far from a call a sample can be and still be taken to be at the call's line. An operator spends
	// about this long around its launch.
	nearNS = 30_000
	// farNS is how far a sample can be and still count a little, in case no nearer one turns up.
	farNS = 150_000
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
func (t *Tree) Locate(calls []Call, keys []uint64, track Track) []Stack {
	stacks := make([]Stack, len(calls))
	if !track.IsSampled() {
		for i, call := range calls {
			stacks[i] = track.At(call.StartNS + (call.EndNS-call.StartNS)/2)
		}
		return stacks
	}
	votes := map[uint64]map[Stack]int{}
	for _, s := range track.samples {
		i, distanceNS := nearestCall(calls, s.TimeNS)
		if i < 0 || distanceNS > farNS || distanceNS > 0 && t.betweenModules(s.Stack) {
			continue
		}
		weight := 1
		if distanceNS == 0 {
			stacks[i], weight = s.Stack, 16
		} else if distanceNS <= nearNS {
			weight = 4
		}
		if votes[keys[i]] == nil {
			votes[keys[i]] = map[Stack]int{}
		}
		votes[keys[i]][s.Stack] += weight
	}
	winners := make(map[uint64]Stack, len(votes))
	for key, ballot := range votes {
		winners[key] = t.winner(ballot)
	}
	for i, stack := range stacks {
		if stack == 0 {
			stacks[i] = winners[keys[i]]
		}
	}
	located := slices.Clone(stacks)
	t.fillGaps(calls, stacks, track)
	t.deepen(calls, stacks, located)
	return stacks
}

// betweenModules reports whether a stack ends in PyTorch's code for calling a module, which launches nothing itself.
func (t *Tree) betweenModules(s Stack) bool {
	if s == 0 {
		return false
	}
	file := t.frames[t.nodes[s].frame].File
	return strings.HasSuffix(file, "/torch/nn/modules/container.py") || strings.HasSuffix(file, "/torch/nn/modules/module.py")
}

// deepen completes the stacks that fillGaps found, which end where their neighbours' differ. A call gets the stack from which
// most located calls of its name were made, of those that begin with the part that is known. If there is
// none and that part cannot launch anything, any stack at the same line of the user's code will do.
func (t *Tree) deepen(calls []Call, stacks, located []Stack) {
	counts := map[int32]map[Stack]int{}
	for i, stack := range located {
		if stack == 0 {
			continue
		}
		if counts[calls[i].Name] == nil {
			counts[calls[i].Name] = map[Stack]int{}
		}
		counts[calls[i].Name][stack]++
	}
	deeper := map[[2]int32]Stack{}
	for i, known := range stacks {
		if located[i] != 0 || known == 0 {
			continue
		}
		key := [2]int32{calls[i].Name, int32(known)}
		if deeper[key] == 0 {
			votes, atLine := maps.Clone(counts[key[0]]), maps.Clone(counts[key[0]])
			maps.DeleteFunc(votes, func(stack Stack, _ int) bool { return t.common(stack, known) != known })
			maps.DeleteFunc(atLine, func(stack Stack, _ int) bool { return t.nodes[stack].own != t.nodes[known].own })
			if deeper[key] = t.winner(votes); deeper[key] == 0 && t.betweenModules(known) {
				deeper[key] = t.winner(atLine)
			}
			deeper[key] = cmp.Or(deeper[key], known)
		}
		stacks[i] = deeper[key]
	}
}

// nearestCall returns the index of the call that is nearest to a time, or -1 without calls.
func nearestCall(calls []Call, ns int64) (index int, distanceNS int64) {
	next := sort.Search(len(calls), func(n int) bool { return calls[n].StartNS > ns })
	if len(calls) == 0 {
		return -1, 0
	}
	if next == len(calls) || next > 0 && ns-calls[next-1].EndNS <= calls[next].StartNS-ns {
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
				stacks[i] = t.nodes[track.At(calls[i].StartNS)].own
			}
		}
		first = end
	}
}

// placeOf cuts a stack after the user's line. In a trainer's own code that would say nothing, so there it returns the
// whole stack and its Frame.Part.
func (t *Tree) placeOf(s Stack) (_ Stack, part string) {
	if line := t.Blame(s).Line; line != nil && line.Part != "" {
		return s, line.Part
	}
	return t.nodes[s].own, ""
}

// fillGap places the calls between the first and the last. If those two are at the same line of the user's code, so are
// the others. If not, the line is taken to change where the thread paused longest.
func (t *Tree) fillGap(calls []Call, stacks []Stack) {
	last := len(stacks) - 1
	before, beforePart := t.placeOf(stacks[0])
	after, afterPart := t.placeOf(stacks[last])
	if t.nodes[before].own == t.nodes[after].own && beforePart == afterPart {
		before, after = t.common(stacks[0], stacks[last]), t.common(stacks[0], stacks[last])
	}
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
