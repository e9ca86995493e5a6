package sim

import (
	"slices"
	"sort"
)

// stepRanges returns the range of each process's steps, or nil if no process has any.
func stepRanges(t *Timeline) []stepRange {
	loop := make([]stepRange, len(t.Processes))
	for i, steps := range t.sharedSteps() {
		if len(steps) == 0 {
			continue
		}
		last, inSteps := steps[len(steps)-1], int64(0)
		loop[i] = stepRange{Range{steps[0].StartNS, last.EndNS}, len(steps)}
		for _, step := range steps {
			inSteps += step.duration()
		}
		// If the program does work between its steps, the last step lacks that work, and is left out.
		if 20*inSteps < 19*(loop[i].duration()-overlap(t.Processes[i].Breaks, loop[i].Range)) {
			loop[i].EndNS, loop[i].steps = last.StartNS, len(steps)-1
		}
	}
	if !slices.ContainsFunc(loop, func(r stepRange) bool { return r.steps > 0 }) {
		return nil
	}
	t.endBeforeClosingSyncs(loop)
	return loop
}

// sharedSteps returns each process's steps, without those at either end whose collectives no other process recorded.
// Ranks that were traced for different windows would otherwise repeat loops of different lengths, and wait for each other.
func (t *Timeline) sharedSteps() [][]Range {
	members := map[int32]int{}
	var collectiveOps []*Op
	for i := range t.Ops {
		if op := &t.Ops[i]; op.Collective != None {
			members[op.Collective]++
			collectiveOps = append(collectiveOps, op)
		}
	}
	type processStep struct{ process, step int }
	alone, joined := map[processStep]bool{}, map[processStep]bool{}
	for _, op := range collectiveOps {
		if op.Call == None {
			continue
		}
		steps := t.Processes[op.Process].Steps
		at := processStep{int(op.Process), sort.Search(len(steps), func(n int) bool { return steps[n].StartNS > t.Calls[op.Call].StartNS }) - 1}
		if members[op.Collective] > 1 {
			joined[at] = true
		} else {
			alone[at] = true
		}
	}
	shared := make([][]Range, len(t.Processes))
	for i, process := range t.Processes {
		unshared := func(step int) bool { return alone[processStep{i, step}] && !joined[processStep{i, step}] }
		first, end := 0, len(process.Steps)
		for first < end && unshared(first) {
			first++
		}
		for first < end && unshared(end-1) {
			end--
		}
		if shared[i] = process.Steps; first < end {
			shared[i] = process.Steps[first:end]
		}
	}
	return shared
}

// endBeforeClosingSyncs takes a device sync out of a loop of several steps if it follows the last launch, and no
// earlier step has one. Such a sync ends the recording, and is no part of the program's loop.
func (t *Timeline) endBeforeClosingSyncs(loop []stepRange) {
	lastLaunchNS, firstSyncNS := slices.Repeat([]int64{never}, len(loop)), slices.Repeat([]int64{-never}, len(loop))
	inLoop := func(call *Call) (process int32, ok bool) {
		process = t.Threads[call.Thread].Process
		return process, call.StartNS >= loop[process].StartNS && call.StartNS < loop[process].EndNS
	}
	for i := range t.Ops {
		op := &t.Ops[i]
		if op.Call == None {
			continue
		}
		if process, ok := inLoop(&t.Calls[op.Call]); ok {
			lastLaunchNS[process] = max(lastLaunchNS[process], t.Calls[op.Call].StartNS)
		}
	}
	for i := range t.Calls {
		call := &t.Calls[i]
		if process, ok := inLoop(call); ok && call.Role == DeviceSync {
			firstSyncNS[process] = min(firstSyncNS[process], call.StartNS)
		}
	}
	for i := range loop {
		if loop[i].steps > 1 && firstSyncNS[i] > lastLaunchNS[i] {
			loop[i].EndNS = min(loop[i].EndNS, firstSyncNS[i])
		}
	}
}
