package analytics

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/gpudyno/gpudyno/analytics/internal/order"
	"github.com/gpudyno/gpudyno/analytics/internal/sim"
	"github.com/gpudyno/gpudyno/analytics/internal/stacks"
)

// codeMap ties a timeline to the program's code.
type codeMap struct {
	*loadedTimeline
	tree *stacks.Tree
	// tracks and mainThread are indexed by thread_number. mainThread gives the thread of the same process that runs the program's loop.
	tracks     []stacks.Track
	mainThread []int32
	// callStacks says where each call was made. origins differs for a call of the backward pass, which it gives the stack of
	// the forward operator. contexts has the keys of stacks.Contexts. All three are nil if the trace says nothing of the code.
	callStacks, origins []stacks.Stack
	contexts            []uint64
	// stalls and priced are set by loadStalls.
	stalls map[int32]stall
	priced pricedTimes
	// hasStacks is false if there are only named ranges. mergedRanges says that some of those have lost the ids in their names.
	hasStacks, sampled, mergedRanges bool
}

// loadCode finds where in the code each call was made. It does so only once. With allOperators, stacks include PyTorch's operators.
func (s *snapshot) loadCode(ctx context.Context, allOperators bool) (*codeMap, error) {
	if s.code != nil {
		return s.code, nil
	}
	timeline, err := s.loadTimeline(ctx)
	if err != nil {
		return nil, err
	}
	c := &codeMap{loadedTimeline: timeline, tree: stacks.NewTree(), tracks: make([]stacks.Track, len(timeline.processNumbers))}
	if len(timeline.Ops) == 0 {
		return c, nil
	}
	callers, err := c.loadSamples(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := c.loadRanges(ctx, s, allOperators); err != nil {
		return nil, err
	}
	if s.code = c; !allOperators && !c.hasFrame(stacks.Own, stacks.OwnRange) && !c.hasStacks {
		return c, nil
	}
	calls := c.callsByThread()
	c.chooseMainThreads(calls)
	c.locateCalls(calls)
	for call, stack := range callers {
		c.callStacks[call] = c.tree.Graft(c.callStacks[call], stack)
	}
	if c.origins = c.callStacks; c.sampled {
		return c, nil
	}
	return c, c.loadOrigins(ctx, s, calls)
}

func (c *codeMap) hasFrame(kinds ...stacks.Kind) bool {
	return slices.ContainsFunc(c.tree.Frames(), func(f stacks.Frame) bool { return slices.Contains(kinds, f.Kind) })
}

// loadSamples makes the tracks of the threads that were sampled. It returns the stacks that were taken in blocking calls, by call.
func (c *codeMap) loadSamples(ctx context.Context, s *snapshot) (callers map[int32]stacks.Stack, err error) {
	if !slices.ContainsFunc(c.sources, func(source gpuSource) bool { return source.RecordedBy == "cupti" }) {
		return nil, nil
	}
	if err := s.materialize(ctx, "code_samples"); err != nil || s.amounts["code_samples"] == 0 {
		return nil, err
	}
	known := map[[2]int64]stacks.Stack{}
	var key [2]int64
	var frame stacks.Frame
	var line int64
	var own bool
	err = s.scanRows(ctx, "code_frames", func() {
		if frame.Line, frame.Kind = int32(line), stacks.Library; own {
			frame.Kind = stacks.Own
		}
		known[key] = c.tree.Push(known[key], c.tree.Number(frame))
	}, &key[0], &key[1], &frame.File, &line, &frame.Function, &frame.Text, &own)
	if err != nil {
		return nil, err
	}
	samples, callers := make([][]stacks.Sample, len(c.tracks)), map[int32]stacks.Stack{}
	var sample stacks.Sample
	var thread, call int64
	err = s.scan(ctx, "FROM code_samples", func() error {
		if sample.Stack = known[key]; call > 0 {
			callers[int32(call-1)] = sample.Stack
		} else {
			samples[thread] = append(samples[thread], sample)
		}
		return nil
	}, &thread, &key[0], &key[1], &sample.TimeNS, &sample.PeriodNS, &call)
	for thread, list := range samples {
		if list != nil {
			c.tracks[thread], c.sampled, c.hasStacks = stacks.Sampled(list), true, true
		}
	}
	return callers, err
}

// loadRanges makes the tracks of the processes that were not sampled.
func (c *codeMap) loadRanges(ctx context.Context, s *snapshot, allOperators bool) error {
	sampled := map[int32]bool{}
	for thread, track := range c.tracks {
		sampled[c.processNumbers[thread]] = sampled[c.processNumbers[thread]] || track.IsSampled()
	}
	if s.params.setInteger("all_operators", 0); allOperators {
		s.params.setInteger("all_operators", 1)
	}
	// Python frames come first, so that one encloses an annotation or operator with the same times.
	python, others := make([][]stacks.Range, len(c.tracks)), make([][]stacks.Range, len(c.tracks))
	frames, outer := map[[2]string]int32{}, map[string]stacks.Stack{"": 0}
	var thread int64
	var kind, name, callStack string
	var r stacks.Range
	err := s.scanRows(ctx, "code_ranges", func() {
		if sampled[c.processNumbers[thread]] {
			return
		}
		var known bool
		if r.Frame, known = frames[[2]string{kind, name}]; !known {
			r.Frame = c.frameOfRange(kind, name)
			frames[[2]string{kind, name}] = r.Frame
		}
		if r.Outer, known = outer[callStack]; !known {
			r.Outer = c.tree.ParseStack(callStack)
			outer[callStack] = r.Outer
		}
		if kind == "python" {
			python[thread], c.hasStacks = append(python[thread], r), true
		} else if r.Frame != sim.None {
			others[thread] = append(others[thread], r)
		}
	}, &thread, &kind, &name, &callStack, &r.StartNS, &r.EndNS)
	c.mergedRanges = c.tree.MergeNumbered(others)
	for thread := range c.tracks {
		for i := 0; python[thread] != nil && i < len(others[thread]); i++ {
			others[thread][i].Outer = 0 // it only repeats the frames
		}
		if !sampled[c.processNumbers[thread]] {
			c.tracks[thread] = c.tree.Nest(append(python[thread], others[thread]...))
		}
	}
	return err
}

// frameOfRange returns the number of a host op's frame, or sim.None if the op is no part of a stack.
func (c *codeMap) frameOfRange(kind, name string) int32 {
	switch kind {
	case "python":
		return c.tree.Number(stacks.ParseFrame(name, true))
	case "operator":
		return c.tree.Number(stacks.Frame{Kind: stacks.LibraryRange, Function: name})
	}
	if frame, ok := stacks.Annotation(name); ok {
		return c.tree.Number(frame)
	}
	return sim.None
}

func (c *codeMap) threadOf(call int32) int32 { return c.threadNumbers[c.Calls[call].Thread] }

// callsByThread lists the calls of each thread_number, in order.
func (c *codeMap) callsByThread() [][]int32 {
	calls := make([][]int32, len(c.tracks))
	for i := range int32(len(c.Calls)) {
		if thread := c.threadOf(i); thread != 0 {
			calls[thread] = append(calls[thread], i)
		}
	}
	for _, list := range calls {
		order.ByTime(list, func(i int32) int64 { return c.Calls[i].StartNS })
	}
	return calls
}

// chooseMainThreads takes, of each process, the thread that makes the most calls from places that the user would know.
func (c *codeMap) chooseMainThreads(calls [][]int32) {
	const probes = 64
	best, scores := map[int32]int32{}, make([]int, len(calls))
	for thread, list := range calls {
		stride := 1 + len(list)/probes
		for n := 0; n < len(list); n += stride {
			if stack := c.tracks[thread].At(c.Calls[list[n]].StartNS); c.tree.Blame(stack).Line != nil {
				scores[thread] += probes * stride
			} else if stack != 0 {
				scores[thread] += stride
			}
		}
		if known, found := best[c.processNumbers[thread]]; !found || scores[thread] > scores[known] {
			best[c.processNumbers[thread]] = int32(thread)
		}
	}
	c.mainThread = make([]int32, len(calls))
	for thread := range calls {
		c.mainThread[thread] = best[c.processNumbers[thread]]
	}
}

func (c *codeMap) locateCalls(calls [][]int32) {
	// A launch is known by its first op's name, and any other call by its role.
	names := make([]int32, len(c.Calls))
	for i, call := range c.Calls {
		names[i] = -1 - int32(call.Role)
	}
	for _, op := range slices.Backward(c.Ops) {
		if op.Call != sim.None {
			names[op.Call] = op.Name
		}
	}
	c.callStacks, c.contexts = make([]stacks.Stack, len(c.Calls)), make([]uint64, len(c.Calls))
	for thread, list := range calls {
		described := make([]stacks.Call, len(list))
		for n, i := range list {
			described[n] = stacks.Call{StartNS: c.Calls[i].StartNS, EndNS: c.Calls[i].EndNS, Name: names[i]}
		}
		track, main := c.tracks[thread], c.tracks[c.mainThread[thread]]
		worker := int(c.mainThread[thread]) != thread
		if worker && main.IsSampled() {
			track = c.tree.WorkingFor(track, main)
		}
		contexts := stacks.Contexts(described)
		for n, stack := range c.tree.Locate(described, contexts, track) {
			if worker && !main.IsSampled() && c.tree.Blame(stack).Line == nil {
				stack = c.tree.Graft(main.At(described[n].StartNS), stack)
			}
			c.callStacks[list[n]], c.contexts[list[n]] = stack, contexts[n]
		}
	}
}

func (c *codeMap) loadOrigins(ctx context.Context, s *snapshot, calls [][]int32) error {
	if !slices.ContainsFunc(c.sources, func(source gpuSource) bool { return source.RecordedBy == "pytorch" }) {
		return nil
	}
	c.origins = slices.Clone(c.callStacks)
	var thread, startNS, endNS, forwardThread, forwardNS int64
	return s.scanRows(ctx, "backward_ranges", func() {
		list, forward := calls[thread], c.tracks[forwardThread].At(forwardNS)
		first := sort.Search(len(list), func(n int) bool { return c.Calls[list[n]].StartNS >= startNS })
		for n := first; n < len(list) && c.Calls[list[n]].StartNS < endNS; n++ {
			c.origins[list[n]] = cmp.Or(forward, c.origins[list[n]])
		}
	}, &thread, &startNS, &endNS, &forwardThread, &forwardNS)
}
