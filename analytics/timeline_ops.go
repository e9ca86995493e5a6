package analytics

import (
	"context"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/analytics/internal/gputime"
	"github.com/gpudyno/gpudyno/analytics/internal/sequences"
	"github.com/gpudyno/gpudyno/analytics/internal/sim"
)

// opPlace is where an op ran, by the numbers of replay_ops.sql.
type opPlace struct{ source, gpu, stream int64 }

// opTimes is what replay_ops.sql and replay_next_ops.sql have in common.
type opTimes struct {
	times, launch                        gputime.Range
	launched, first, benchmarked, toHost bool
}

// before returns the cause of a gap before the op, as in gputime.Op.
func (r *opTimes) before() gputime.Cause {
	switch {
	case r.first:
		return gputime.Outside
	case !r.launched:
		return gputime.Untraced
	case r.benchmarked:
		return gputime.Harness
	}
	return gputime.Queued
}

// opTraits is what is known of an op beyond sim.Op.
type opTraits struct {
	blocks               uint32
	size                 uint16
	hasOperator, clipped bool
	// input marks a copy to the GPU that is larger than a constant.
	input bool
	// earlySubmit and before are as in gputime.Op.
	earlySubmit bool
	before      gputime.Cause
}

// opLaunch is the time of an op's launch.
type opLaunch struct {
	op int32
	gputime.Range
}

func (l *timelineLoader) loadOps(ctx context.Context) error {
	l.Ops = make([]sim.Op, int(l.amounts["ops"]))
	l.traits = make([]opTraits, len(l.Ops))
	// Until numberStreams replaces it, an op's Stream is an index into places.
	var places opPlaces
	var row opTimes
	var at opPlace
	var number, name, fullNS, correlation int64
	var blocks float64
	var timedOnHost, hasOperator, input bool
	err := l.scanRows(ctx, "replay_ops", func() {
		i, work := int32(number-1), l.names[name].work
		op := sim.Op{
			Range: sim.Range(row.times), Process: sim.None, GPU: int32(at.gpu), Stream: places.indexOf(at), Call: sim.None, Name: int32(name),
			Collective: sim.None, Compute: work == gputime.Compute,
		}
		if !row.benchmarked { // no fix can make a benchmark's launches earlier
			op.Call = l.callOf(at.source, correlation)
		}
		var called gputime.Range
		if op.Call != sim.None && l.threadNumbers[l.Calls[op.Call].Thread] != 0 {
			called = gputime.Range(l.Calls[op.Call].Range)
		}
		if row.launch != called {
			l.otherLaunches = append(l.otherLaunches, opLaunch{i, row.launch})
		}
		l.Ops[i], l.traits[i] = op, opTraits{
			blocks: uint32(min(blocks, math.MaxUint32)), size: sequences.SizeClass(blocks), hasOperator: hasOperator, clipped: fullNS != op.EndNS-op.StartNS,
			input: input, earlySubmit: row.toHost, before: row.before(),
		}
		if l.traits[i].clipped {
			l.clippedNS[i] = fullNS
		}
		if !row.launched {
			l.opsWithoutLaunch++
		}
		if timedOnHost {
			l.opsTimedOnHost++
		}
	}, &number, &at.source, &at.gpu, &at.stream, &name, &row.times.StartNS, &row.times.EndNS, &fullNS, &correlation,
		&row.launched, &row.launch.StartNS, &row.launch.EndNS, &row.first, &row.benchmarked, &timedOnHost, &row.toHost, &blocks, &hasOperator, &input)
	if err != nil {
		return err
	}
	l.matchLaunches()
	l.applySyncRecords(l.numberStreams(places.list))
	l.correlations = correlations{}
	return nil
}

// opPlaces numbers the distinct places.
type opPlaces struct {
	list    []opPlace
	indexes map[opPlace]int32
	last    int32
}

func (p *opPlaces) indexOf(at opPlace) int32 {
	if p.indexes == nil {
		p.indexes = map[opPlace]int32{}
	} else if p.list[p.last] == at {
		return p.last
	}
	var known bool
	if p.last, known = p.indexes[at]; !known {
		p.last, p.list = int32(len(p.list)), append(p.list, at)
		p.indexes[at] = p.last
	}
	return p.last
}

func (l *timelineLoader) loadNextOps(ctx context.Context) error {
	if l.window == nil {
		return nil
	}
	var gpu int64
	var row opTimes
	return l.scanRows(ctx, "replay_next_ops", func() {
		l.gpu(gpu).Next = &gputime.Op{Range: row.times, Launch: row.launch, Before: row.before(), EarlySubmit: row.toHost}
	}, &gpu, &row.times.StartNS, &row.times.EndNS, &row.launched, &row.launch.StartNS, &row.launch.EndNS, &row.first, &row.benchmarked, &row.toHost)
}

// matchLaunches marks the later ops of each launch, and counts the launches without an op.
func (l *timelineLoader) matchLaunches() {
	firstOps := slices.Repeat([]int32{sim.None}, len(l.Calls))
	for i, op := range l.Ops {
		if op.Call != sim.None && (firstOps[op.Call] == sim.None || op.StartNS < l.Ops[firstOps[op.Call]].StartNS) {
			firstOps[op.Call] = int32(i)
		}
	}
	for i, call := range l.Calls {
		if call.Role == sim.Launch && firstOps[i] == sim.None {
			l.launchesWithoutOp++
		}
	}
	for i, op := range l.Ops {
		if op.Call != sim.None && op.StartNS > l.Ops[firstOps[op.Call]].StartNS {
			l.traits[i].earlySubmit = true
		}
	}
}

// splitByGPU gives each GPU its ops to measure. They are in the order of their numbers, so that the
// result does not depend on the order of the rows.
func (l *timelineLoader) splitByGPU() {
	measured := make([]gputime.Op, len(l.Ops))
	for i := range measured {
		op, traits := &l.Ops[i], &l.traits[i]
		measured[i] = gputime.Op{Range: gputime.Range(op.Range), Name: op.Name, Work: l.names[op.Name].work, Before: traits.before, EarlySubmit: traits.earlySubmit}
		if op.Call != sim.None {
			measured[i].Launch = gputime.Range(l.Calls[op.Call].Range)
		}
	}
	for _, launch := range l.otherLaunches {
		measured[launch.op].Launch = launch.Range
	}
	for first, end := 0, 0; first < len(measured); first = end {
		for end < len(measured) && l.Ops[end].GPU == l.Ops[first].GPU {
			end++
		}
		if gpu := l.gpu(int64(l.Ops[first].GPU)); gpu.Ops == nil {
			gpu.Ops = measured[first:end:end] // with one GPU, nothing is copied
		} else {
			gpu.Ops = append(gpu.Ops, measured[first:end]...)
		}
	}
}

// numberStreams gives each op its process and its stream. It returns the index of each stream, by its place
// with the index of a process as the source.
func (l *timelineLoader) numberStreams(places []opPlace) map[opPlace]int32 {
	// firstAt has the first op with a launch of each place, and firstOps that of each source and GPU.
	firstAt, firstOps, notReplayed := make([]*sim.Op, len(places)), map[[2]int64]*sim.Op{}, l.thread(0, 0)
	for i := range l.Ops {
		op := &l.Ops[i]
		if op.Call == sim.None || l.Calls[op.Call].Thread == notReplayed {
			op.Call = sim.None
			continue
		}
		if op.Process = l.Threads[l.Calls[op.Call].Thread].Process; firstAt[op.Stream] == nil || op.StartNS < firstAt[op.Stream].StartNS {
			firstAt[op.Stream] = op
		}
	}
	for place, op := range firstAt {
		if key := [2]int64{places[place].source, places[place].gpu}; op != nil && (firstOps[key] == nil || op.StartNS < firstOps[key].StartNS) {
			firstOps[key] = op
		}
	}
	var streams opPlaces
	for i := range l.Ops {
		op, at := &l.Ops[i], places[l.Ops[i].Stream]
		// An op without a launch belongs to the first process that launched on its GPU, or else to one of its own.
		if key := [2]int64{at.source, at.gpu}; op.Process == sim.None && firstOps[key] != nil {
			op.Process = firstOps[key].Process
		} else if op.Process == sim.None {
			op.Process, firstOps[key] = int32(len(l.Processes)), op
			l.Processes = append(l.Processes, sim.Process{})
		}
		op.Stream = streams.indexOf(opPlace{int64(op.Process), at.gpu, at.stream})
	}
	return streams.indexes
}
