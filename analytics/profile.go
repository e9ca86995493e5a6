package analytics

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/gpudyno/gpudyno/analytics/internal/gputime"
	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
	"github.com/gpudyno/gpudyno/analytics/internal/sim"
	"github.com/gpudyno/gpudyno/analytics/internal/stacks"
	"github.com/gpudyno/gpudyno/schemas"
)

// Profile returns the time of a scope by call stack. It has no stacks if the scope has no GPU ops.
func Profile(ctx context.Context, db *sql.DB, scope schemas.Scope) (schemas.Profile, error) {
	profile := schemas.Profile{Frames: []schemas.ProfileFrame{}, Stacks: []schemas.ProfileStack{}}
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return profile, err
	}
	defer s.close()
	if err := s.setScopeAndSteadyState(ctx, scope); err != nil {
		return profile, err
	}
	code, err := s.loadCode(ctx, true)
	if err == nil && code.callStacks != nil {
		code.fillProfile(&profile)
	}
	return profile, err
}

var frameKinds = map[stacks.Kind]string{stacks.Own: "own", stacks.Library: "library", stacks.OwnRange: "range", stacks.LibraryRange: "range"}

func (c *codeMap) fillProfile(profile *schemas.Profile) {
	profile.Sampled = c.sampled
	for _, frame := range c.tree.Frames() {
		profile.Frames = append(profile.Frames, schemas.ProfileFrame{Place: placeOf(&frame), Kind: frameKinds[frame.Kind]})
	}
	host := c.hostTimes()
	for _, stack := range slices.Sorted(maps.Keys(host)) {
		profile.Stacks = append(profile.Stacks, schemas.ProfileStack{Frames: c.tree.Numbers(stack), HostNS: host[stack].hostNS, IdleNS: host[stack].idleNS})
	}
	// Kernels that differ only in their template arguments share a frame.
	nameFrames, byName := make([]int32, len(c.names)), map[string]int32{}
	for id, name := range c.names[1:] {
		readable := kernelname.Readable(name.name)
		if _, known := byName[readable]; !known {
			byName[readable] = int32(len(profile.Frames))
			profile.Frames = append(profile.Frames, schemas.ProfileFrame{Place: schemas.Place{Function: readable}, Kind: "gpu"})
		}
		nameFrames[id+1] = byName[readable]
	}
	indexes := map[[2]int32]int{}
	for _, op := range c.Ops {
		stack := stackOf(op, c.callStacks)
		key := [2]int32{int32(stack), nameFrames[op.Name]}
		if _, known := indexes[key]; !known {
			indexes[key] = len(profile.Stacks)
			profile.Stacks = append(profile.Stacks, schemas.ProfileStack{Frames: append(c.tree.Numbers(stack), key[1])})
		}
		profile.Stacks[indexes[key]].GPUNS += op.EndNS - op.StartNS
	}
}

// stackOf looks an op's launch up in a list of stacks by call.
func stackOf(op sim.Op, byCall []stacks.Stack) stacks.Stack {
	if op.Call == sim.None {
		return 0
	}
	return byCall[op.Call]
}

type hostTime struct{ hostNS, idleNS int64 }

// hostTimes returns the time that the launching threads spent in each stack. The time for which a process's GPUs were idle
// goes to the stack of its main thread.
func (c *codeMap) hostTimes() map[stacks.Stack]hostTime {
	gpusOf := map[int32][]int64{}
	for thread, gpus := range c.threadGPUs {
		for _, gpu := range gpus {
			if main := c.mainThread[thread]; gpu > 0 && !slices.Contains(gpusOf[main], gpu) {
				gpusOf[main] = append(gpusOf[main], gpu)
			}
		}
	}
	times := map[stacks.Stack]hostTime{}
	for thread, track := range c.tracks {
		gpus := gpusOf[c.mainThread[thread]]
		if gpus == nil {
			continue
		}
		within := c.spanOf(gpus)
		for span := range track.Spans(within.StartNS, within.EndNS) {
			time := times[span.Stack]
			time.hostNS += span.EndNS - span.StartNS
			for _, gpu := range gpusOf[int32(thread)] {
				for piece := range c.usage[gpu].Within(gputime.Range{StartNS: span.StartNS, EndNS: span.EndNS}) {
					// While an op is queued, the GPU does not wait for the host.
					if piece.Cause.Idle() && piece.Cause != gputime.Queued {
						time.idleNS += piece.EndNS - piece.StartNS
					}
				}
			}
			times[span.Stack] = time
		}
	}
	return times
}

// spanOf returns the time from the first op on any of some GPUs to the last.
func (t *loadedTimeline) spanOf(gpus []int64) (all gputime.Range) {
	for _, gpu := range gpus {
		if span := t.usage[gpu].Span(); all.EndNS <= all.StartNS {
			all = span
		} else if span.EndNS > span.StartNS {
			all = gputime.Range{StartNS: min(all.StartNS, span.StartNS), EndNS: max(all.EndNS, span.EndNS)}
		}
	}
	return all
}

// addLines fills a report's tables of time by line and by module.
func (s *snapshot) addLines(ctx context.Context, report *schemas.Report) error {
	report.Lines, report.Modules = []schemas.LineTime{}, []schemas.ModuleTime{}
	code, err := s.loadCode(ctx, false)
	if err != nil || code.callStacks == nil {
		return err
	}
	report.StacksSampled = code.sampled
	launched, origins := map[stacks.Stack]int64{}, map[stacks.Stack]int64{}
	var allNS, backwardNS int64
	for _, op := range code.Ops {
		ns := op.EndNS - op.StartNS
		launched[stackOf(op, code.callStacks)] += ns
		origins[stackOf(op, code.origins)] += ns
		allNS += ns
	}
	report.Lines, report.Modules = code.lines(launched, max(1, allNS)), code.modules(origins, max(1, allNS))
	for stack, ns := range origins {
		if blame := code.tree.Blame(stack); blame.Backward && blame.Module == "" {
			backwardNS += ns
		}
	}
	report.BackwardPct = roundPct(100 * float64(backwardNS) / float64(max(1, allNS)))
	top := int(min(s.thresholds["top"], float64(len(report.Lines)+len(report.Modules))))
	report.Lines, report.Modules = report.Lines[:min(top, len(report.Lines))], report.Modules[:min(top, len(report.Modules))]
	return nil
}

// lines sorts the lines by the time of their ops and their idle time together, so that a line that only makes the GPU wait is listed too.
// It leaves out those with less than a thousandth of allNS.
func (c *codeMap) lines(launched map[stacks.Stack]int64, allNS int64) []schemas.LineTime {
	lines, indexes := []schemas.LineTime{}, map[placeKey]int{}
	add := func(stack stacks.Stack, gpuNS, idleNS int64) {
		blame := c.tree.Blame(stack)
		frame := cmp.Or(blame.Caller, blame.Line)
		if frame == nil || gpuNS+idleNS == 0 {
			return
		}
		if _, known := indexes[keyOf(frame)]; !known {
			indexes[keyOf(frame)], lines = len(lines), append(lines, schemas.LineTime{Place: placeOf(frame)})
		}
		line := &lines[indexes[keyOf(frame)]]
		line.Function, line.GPUNS, line.IdleNS = betterName(line.Function, frame.Function), line.GPUNS+gpuNS, line.IdleNS+idleNS
		line.SharePct = 100 * float64(line.GPUNS) / float64(allNS)
	}
	for _, stack := range slices.Sorted(maps.Keys(launched)) {
		add(stack, launched[stack], 0)
	}
	host := c.hostTimes()
	for _, stack := range slices.Sorted(maps.Keys(host)) {
		add(stack, 0, host[stack].idleNS)
	}
	lines = slices.DeleteFunc(lines, func(line schemas.LineTime) bool { return line.GPUNS+line.IdleNS < allNS/1000 })
	slices.SortStableFunc(lines, func(a, b schemas.LineTime) int { return cmp.Compare(b.GPUNS+b.IdleNS, a.GPUNS+a.IdleNS) })
	return lines
}

func (c *codeMap) modules(origins map[stacks.Stack]int64, allNS int64) []schemas.ModuleTime {
	times := map[string]int64{}
	for stack, ns := range origins {
		if module := c.tree.Blame(stack).Module; module != "" {
			times[module] += ns
		}
	}
	modules := []schemas.ModuleTime{}
	for _, module := range slices.Sorted(maps.Keys(times)) {
		modules = append(modules, schemas.ModuleTime{Module: module, GPUNS: times[module], SharePct: 100 * float64(times[module]) / float64(allNS)})
	}
	slices.SortStableFunc(modules, func(a, b schemas.ModuleTime) int { return cmp.Compare(b.GPUNS, a.GPUNS) })
	return modules
}
