package chrometrace

import (
	"cmp"
	"slices"

	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

// gpuOpBuffer keeps a file's GPU ops until the file ends, because an op's launch can be anywhere in the file.
type gpuOpBuffer struct {
	ops []timeline.BufferedOp
	// tracks has the track of each op.
	tracks []*track
}

func (g *gpuOpBuffer) add(op timeline.BufferedOp, t *track) {
	// Double the capacity. By itself, append adds a quarter, and so copies each op four times.
	if len(g.ops) == cap(g.ops) {
		g.ops = slices.Grow(g.ops, len(g.ops))
	}
	g.ops, g.tracks = append(g.ops, op), append(g.tracks, t)
}

// owners returns the process that launched each op, or nil if the file has no host events of that process. If the ops'
// tracks identify their processes, owners uses those. Otherwise it infers the processes from the order of the events.
func (g *gpuOpBuffer) owners(ps *processes) []*process {
	owners := make([]*process, len(g.ops))
	hostSpans := slices.DeleteFunc(ps.hostSpans, func(t hostSpan) bool { return t.process.launches.Len() == 0 })
	launchers := slices.DeleteFunc(slices.Clone(ps.all), func(p *process) bool { return p.launches.Len() == 0 })
	hasOneProcess := func(t *track) bool { return len(t.rank.processes) == 1 }
	switch {
	case len(launchers) == 0, slices.ContainsFunc(g.tracks, func(t *track) bool { return t.label != "" && hasOneProcess(t) }),
		len(launchers) > 1 && !slices.ContainsFunc(g.tracks, func(t *track) bool { return !hasOneProcess(t) }):
		for i, t := range g.tracks {
			if hasOneProcess(t) && (t.label != "" || len(launchers) > 0) {
				owners[i] = t.rank.processes[0]
			}
		}
	case len(launchers) == 1 || len(hostSpans) == len(launchers):
		g.ownersByFilePosition(owners, hostSpans)
	default:
		g.ownersByStartOrder(owners, launchers)
	}
	return owners
}

// ownersByFilePosition handles traces that were concatenated. An op belongs to the process whose host events surround
// it in the file.
func (g *gpuOpBuffer) ownersByFilePosition(owners []*process, hostSpans []hostSpan) {
	// Ops that lie between two processes' host events belong to the later process if each trace begins with its GPU
	// ops.
	opsComeFirst := hostSpans[0].firstOp > 0
	at := 0
	for i, op := range g.ops {
		for at+1 < len(hostSpans) && hostSpans[at+1].firstOp <= i {
			at++
		}
		owners[i] = hostSpans[at].process
		if at+1 < len(hostSpans) && i >= hostSpans[at].lastOp {
			_, earlierLaunched := owners[i].launchAt[op.Correlation.V]
			_, laterLaunched := hostSpans[at+1].process.launchAt[op.Correlation.V]
			// If two ranks have the same pid, the later trace is detected only at its first launch. Assume that as many
			// of its ops precede that launch as in the first trace.
			later := hostSpans[at+1]
			precedesFirstLaunch := later.process.opsBeforeLaunch == later.firstOp && later.firstOp-i <= hostSpans[0].process.opsBeforeLaunch
			if earlierLaunched == laterLaunched && (opsComeFirst || precedesFirstLaunch) || laterLaunched && !earlierLaunched {
				owners[i] = hostSpans[at+1].process
			}
		}
	}
}

// ownersByStartOrder handles traces whose events are interleaved, as after a sort by time. Among the ops and launches
// that share a correlation id, it pairs the first op to start with the first launch, and so on. Then all ops of a GPU
// are given to the process that got most of them.
func (g *gpuOpBuffer) ownersByStartOrder(owners, launchers []*process) {
	opsOf, launchersOf := map[int64][]int{}, map[int64][]*process{}
	for i, op := range g.ops {
		opsOf[op.Correlation.V] = append(opsOf[op.Correlation.V], i)
	}
	for _, p := range launchers {
		for id := range p.launchAt {
			launchersOf[id] = append(launchersOf[id], p)
		}
	}
	for id, candidates := range launchersOf {
		ops := opsOf[id]
		slices.SortStableFunc(ops, func(a, b int) int { return cmp.Compare(g.ops[a].StartNS, g.ops[b].StartNS) })
		slices.SortStableFunc(candidates, func(a, b *process) int { return cmp.Compare(a.firstLaunch(id).startNS, b.firstLaunch(id).startNS) })
		for nth, i := range ops {
			owners[i] = candidates[nth*len(candidates)/len(ops)]
		}
	}
	type gpu struct {
		track  *track
		device int32
	}
	type pair struct {
		gpu
		*process
	}
	votes, winners := map[pair]int{}, map[gpu]*process{}
	for i, p := range owners {
		key := gpu{g.tracks[i], g.ops[i].Device}
		if votes[pair{key, p}]++; p != nil && (winners[key] == nil || votes[pair{key, p}] > votes[pair{key, winners[key]}]) {
			winners[key] = p
		}
	}
	// If there are fewer GPUs than processes, several ranks use the same device number, so the vote cannot be applied.
	deviceNumbersRepeat := len(winners) < len(launchers)
	for i := range owners {
		if !deviceNumbersRepeat || owners[i] == nil {
			owners[i] = winners[gpu{g.tracks[i], g.ops[i].Device}]
		}
	}
}

// launchOf returns the call that launched an op, or nil. If several calls have the op's correlation id, it returns the
// last that began before the op.
func (p *process) launchOf(op *schemas.GPUOp) *launch {
	best := p.firstLaunch(op.Correlation.V)
	if best == nil || !op.Correlation.Valid {
		return nil
	}
	repeats := p.repeats[op.Correlation.V]
	after, _ := slices.BinarySearchFunc(repeats, op.StartNS+1, func(l launch, ns int64) int { return cmp.Compare(l.startNS, ns) })
	if after > 0 && (best.startNS > op.StartNS || repeats[after-1].startNS > best.startNS) {
		best = &repeats[after-1]
	}
	return best
}

// finish adds the launch times to each op and passes it to emit. It also completes the header.
func (g *gpuOpBuffer) finish(ps *processes, owners []*process, header *timeline.Header, emit func(*schemas.GPUOp) error) error {
	header.Overruns = timeline.ClampOverruns(g.ops)
	for _, p := range ps.all {
		for _, repeats := range p.repeats {
			slices.SortFunc(repeats, func(a, b launch) int { return cmp.Compare(a.startNS, b.startNS) })
		}
	}
	var op schemas.GPUOp
	for i, p := range owners {
		if op = g.ops[i].Op(); p != nil {
			if call := p.launchOf(&op); call != nil {
				op.LaunchStartNS, op.LaunchEndNS, op.ExternalID = schemas.Some(call.startNS), schemas.Some(call.endNS), cmp.Or(op.ExternalID, call.externalID)
			}
			op.Correlation, op.ExternalID = p.unique(op.Correlation), p.unique(op.ExternalID)
		}
		if err := emit(&op); err != nil {
			return err
		}
	}
	return nil
}
