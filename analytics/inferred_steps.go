package analytics

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/gputime"
	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
	"github.com/gpudyno/gpudyno/analytics/internal/loops"
	"github.com/gpudyno/gpudyno/analytics/internal/order"
	"github.com/gpudyno/gpudyno/analytics/internal/sim"
)

// inferSteps adds the steps of the processes whose sources mark none, from the sequence of their launches.
func (l *timelineLoader) inferSteps(steps map[hostProcess][]hostStep) {
	marked := l.bestMarks()
	// processOf has the process of each thread of sim.Timeline that needs steps.
	processOf := make([]*hostProcess, len(l.Threads))
	processes := map[hostProcess]*hostProcess{}
	for _, row := range l.rows[1:] {
		if _, has := marked[row.Source]; has {
			continue
		}
		if processes[row.hostProcess] == nil {
			processes[row.hostProcess] = &row.hostProcess
		}
		for _, thread := range row.indexes {
			if thread != sim.None {
				processOf[thread] = processes[row.hostProcess]
			}
		}
	}
	if len(processes) == 0 {
		return
	}
	numbered := slices.Collect(maps.Values(processes))
	numberOf := make([]int32, len(l.Threads))
	for thread, process := range processOf {
		numberOf[thread] = int32(slices.Index(numbered, process))
	}
	lister := newLaunchLister(l.loadedTimeline)
	for number, calls := range order.Groups(len(l.Calls), func(call int32) int32 { return numberOf[l.Calls[call].Thread] }) {
		process := numbered[number]
		order.ByTime(calls, func(call int32) int64 { return l.Calls[call].StartNS })
		found, warmUp := loops.Find(lister.list(calls))
		for _, step := range found {
			steps[*process] = append(steps[*process], hostStep{
				hostProcess: *process, Range: sim.Range{StartNS: step.StartNS, EndNS: step.EndNS}, inferred: true, beforeBreak: step.BeforeBreak,
				warmUp: warmUp,
			})
		}
	}
	if len(processes) > 1 {
		l.alignRanks(steps, processOf)
	}
}

// alignRanks drops the first and last steps of a rank whose collectives another rank has outside its steps. The ranks'
// warm-ups may differ, and their steps are matched by position. processOf is by thread, and nil where steps are marked.
func (l *timelineLoader) alignRanks(steps map[hostProcess][]hostStep, processOf []*hostProcess) {
	type rankStep struct {
		process hostProcess
		step    int
	}
	members, outside := map[int32][]rankStep{}, map[int32]bool{}
	for i := range l.Ops {
		op := &l.Ops[i]
		if op.Collective == sim.None || op.Call == sim.None {
			continue
		}
		call := &l.Calls[op.Call]
		if process := processOf[call.Thread]; process != nil && len(steps[*process]) > 0 {
			own := steps[*process]
			if n := sort.Search(len(own), func(n int) bool { return own[n].StartNS > call.StartNS }) - 1; n >= 0 && call.StartNS < own[n].EndNS {
				members[op.Collective] = append(members[op.Collective], rankStep{*process, n})
			} else {
				outside[op.Collective] = true
			}
		}
	}
	// A step is shared if most of its collectives are, as the ranks' steps may begin a few launches apart.
	votes := map[rankStep]int{}
	for collective, ofRanks := range members {
		for _, step := range ofRanks {
			if votes[step]++; outside[collective] {
				votes[step] -= 2
			}
		}
	}
	for process, own := range steps {
		first, end := 0, len(own)
		for first < end && votes[rankStep{process, first}] < 0 {
			first++
		}
		for first < end && votes[rankStep{process, end - 1}] < 0 {
			end--
		}
		if steps[process] = own[first:end]; first < end && end < len(own) {
			own[end-1].beforeBreak = true
		}
	}
}

func (t *loadedTimeline) hasInferredSteps() bool {
	return slices.ContainsFunc(t.steps, func(step gpuStep) bool { return step.host.inferred })
}

// noteOnInferredSteps also says how many steps were left out, or their number would seem wrong.
func (t *loadedTimeline) noteOnInferredSteps() string {
	text, warmUp := "The program marks no steps, so they were inferred from the repeating sequence of its launches.", 0
	for _, step := range t.steps {
		warmUp = max(warmUp, step.host.warmUp)
	}
	if warmUp == 1 {
		return text + " The first is left out as warm-up."
	} else if warmUp > 1 {
		return fmt.Sprintf("%s The first %d are left out as warm-up.", text, warmUp)
	}
	return text
}

// launchLister describes launches for package loops.
type launchLister struct {
	*loadedTimeline
	// kernels has the Name, Family and Traits of a launch of each name_id.
	kernels []loops.Launch
	// firstOp has an op of each call, and nextOp the next op of the same call. Both use sim.None.
	firstOp, nextOp []int32
}

func newLaunchLister(t *loadedTimeline) launchLister {
	l := launchLister{t, make([]loops.Launch, len(t.names)), slices.Repeat([]int32{sim.None}, len(t.Calls)), make([]int32, len(t.Ops))}
	families := map[string]int32{}
	for id, name := range t.names {
		family := kernelname.Family(name.name)
		if _, known := families[family]; !known {
			families[family] = int32(len(families))
		}
		kernel := loops.Launch{Name: int32(id), Family: families[family]}
		for trait, has := range map[loops.Traits]bool{
			loops.Computes:   name.work != gputime.Copy,
			loops.Multiplies: family == kernelname.Matrix || family == kernelname.Convolution || family == kernelname.Attention,
			loops.Updates:    kernelname.UpdatesWeights(name.name),
			loops.Picks:      kernelname.Picks(name.name),
			loops.Waits:      name.work == gputime.Copy && strings.Contains(name.name, "DtoH"),
		} {
			if has {
				kernel.Traits |= trait
			}
		}
		l.kernels[id] = kernel
	}
	for i := range t.Ops {
		if call := t.Ops[i].Call; call != sim.None {
			l.nextOp[i], l.firstOp[call] = l.firstOp[call], int32(i)
		}
	}
	return l
}

// maxSyncDelayNS is how soon after a launch a blocking call must begin to belong to the same step.
const maxSyncDelayNS = 1_000_000

// list returns the arguments of loops.Find for the calls of one process, which are in order.
func (l launchLister) list(calls []int32) (launches []loops.Launch, resumed []int) {
	launches = make([]loops.Launch, 0, len(calls))
	graphs, window := map[uint64]int32{}, int32(sim.None)
	for _, i := range calls {
		call := &l.Calls[i]
		if l.firstOp[i] == sim.None {
			if last := len(launches) - 1; last >= 0 && call.Role >= sim.StreamSync && call.Role <= sim.DeviceSync {
				if launches[last].Traits |= loops.Waits; call.StartNS-launches[last].EndNS < maxSyncDelayNS {
					launches[last].EndNS = max(launches[last].EndNS, call.EndNS)
				}
			}
			continue
		}
		if process := l.Threads[call.Thread].Process; process != window {
			window, resumed = process, append(resumed, len(launches))
		}
		launch := l.kernels[l.Ops[l.firstOp[i]].Name]
		launch.StartNS, launch.EndNS, launch.Thread = call.StartNS, call.EndNS, call.Thread
		var families uint64 // a hash that does not depend on the order of the ops
		for n := l.firstOp[i]; n != sim.None; n = l.nextOp[n] {
			op := &l.Ops[n]
			kernel := &l.kernels[op.Name]
			launch.Traits, launch.BusyNS, launch.DoneNS = launch.Traits|kernel.Traits, launch.BusyNS+op.EndNS-op.StartNS, max(launch.DoneNS, op.EndNS)
			if families += 1<<32 + uint64(kernel.Family)*uint64(kernel.Family); l.traits[n].input {
				launch.Traits |= loops.Loads
			}
		}
		if l.nextOp[l.firstOp[i]] != sim.None {
			if _, known := graphs[families]; !known {
				graphs[families] = int32(len(l.names) + len(graphs))
			}
			launch.Name, launch.Family, launch.Traits = graphs[families], graphs[families], launch.Traits|loops.Replays
		}
		launches = append(launches, launch)
	}
	return launches, resumed
}
