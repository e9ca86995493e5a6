// Package loops finds the steps of a program that does not mark them, from the repeating sequence of its launches.
//
// A kernel that runs once in each pass of a loop, or in one burst, cuts the sequence into those passes. So each kernel's
// name, and each kind of contact with the host, proposes cuts (candidates.go). Those with regular passes stand for the
// program's nested loops: layers, tokens, steps, epochs. One of them is the step (choice.go). Its passes are then
// trimmed of what came between them, and compared with each other (passes.go).
package loops

import "slices"

// Traits say what a launch does.
type Traits uint8

// The traits.
const (
	// Computes marks a kernel, as opposed to a copy or a memset.
	Computes Traits = 1 << iota
	// Multiplies marks a matrix product, a convolution or attention.
	Multiplies
	// Updates marks a kernel of an optimizer.
	Updates
	// Picks marks a kernel that picks a token or a label, such as an argmax.
	Picks
	// Loads marks a copy to the GPU that is large enough to be input, and not a constant.
	Loads
	// Waits marks a launch after which the host waits for the GPU, or fetches a result.
	Waits
	// Replays marks the launch of a CUDA graph. It has the traits of all the graph's ops.
	Replays
)

// Launch is one call that queued work on a GPU. Times are in nanoseconds.
type Launch struct {
	// StartNS is the call's start. EndNS is its end, or that of the blocking calls that directly follow it.
	StartNS, EndNS int64
	// BusyNS is how long its ops ran, and DoneNS when the last of them ended.
	BusyNS, DoneNS int64
	// Name numbers the kernels from 0. Family is the same for kernels that replace each other when shapes change.
	Name, Family int32
	// Thread numbers the threads from 0.
	Thread int32
	Traits Traits
}

// Step is the time in which the host launched one step.
type Step struct {
	StartNS, EndNS int64
	// BeforeBreak says that something other than a step follows, such as evaluation, a checkpoint or the recording's end.
	BeforeBreak bool
}

// Find returns the steps of one process in order, or nil if it has none. The launches are in the order of their starts.
// resumed has, in order, the index of the first launch after each pause in the recording.
// If the first steps were slow, warmUp counts the steps that are left out before the others.
func Find(launches []Launch, resumed []int) (steps []Step, warmUp int) {
	if len(launches) < minSteps {
		return nil, 0
	}
	s := newSequence(launches, resumed)
	c := s.chooseStep(s.candidates())
	if c == nil {
		return nil, 0
	}
	passes := s.passes(c)
	steps = s.timed(passes)
	if warmUp = len(passes) - len(steps); warmUp > 0 && c.afterUpdates {
		// The very first steps may not resemble the others, but each ends with an update.
		before, _ := slices.BinarySearch(c.cuts, passes[warmUp].first+1)
		warmUp = max(warmUp, before)
	}
	return steps, warmUp
}

// minSteps is the fewest passes that make a loop.
const minSteps = 3

// span is the launches from first to before end.
type span struct{ first, end int32 }

func (p span) length() int32 { return p.end - p.first }

// sequence is a process's launches, with what is needed to look at any span of them quickly.
type sequence struct {
	launches []Launch
	// windows are the parts that were recorded without a pause, and windowOf has each launch's index among them.
	windows  []span
	windowOf []int32
	// busyBefore[i] adds up BusyNS of the launches before i.
	busyBefore []int64
	// contexts hashes each launch's family with those of the two launches before it on its thread.
	contexts []uint16
	// nameCounts has the number of launches of each name.
	nameCounts []int
}

func newSequence(launches []Launch, resumed []int) *sequence {
	s := &sequence{
		launches: launches, windowOf: make([]int32, len(launches)), busyBefore: make([]int64, len(launches)+1), contexts: make([]uint16, len(launches)),
	}
	var recent [][2]uint32
	for i := range launches {
		launch, paused := &launches[i], i == 0
		for len(resumed) > 0 && resumed[0] <= i {
			resumed, paused = resumed[1:], true
		}
		if paused {
			s.windows = append(s.windows, span{first: int32(i)})
		}
		window := len(s.windows) - 1
		s.windows[window].end, s.windowOf[i] = int32(i+1), int32(window)
		s.busyBefore[i+1] = s.busyBefore[i] + launch.BusyNS + 1
		for int(launch.Name) >= len(s.nameCounts) {
			s.nameCounts = append(s.nameCounts, 0)
		}
		s.nameCounts[launch.Name]++
		for int(launch.Thread) >= len(recent) {
			recent = append(recent, [2]uint32{})
		}
		before, family := &recent[launch.Thread], uint32(launch.Family)
		s.contexts[i] = uint16(((before[0]*hashFactor+before[1])*hashFactor + family) * hashFactor >> 16)
		*before = [2]uint32{before[1], family}
	}
	return s
}

// hashFactor is 2³² divided by the golden ratio, which spreads neighboring numbers evenly.
const hashFactor = 0x9e3779b1

func (s *sequence) busyNS(p span) int64 { return s.busyBefore[p.end] - s.busyBefore[p.first] }

// leadNS is the time for which the host made no call before a launch.
func (s *sequence) leadNS(i int32) int64 {
	if i == 0 || int(i) == len(s.launches) || s.windowOf[i] != s.windowOf[i-1] {
		return 0
	}
	return max(0, s.launches[i].StartNS-s.launches[i-1].EndNS)
}

func (s *sequence) traitsOf(p span) (traits Traits) {
	for i := p.first; i < p.end; i++ {
		traits |= s.launches[i].Traits
	}
	return traits
}
