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

func (r *opTimes) measured(name int64, work gputime.Cause) gputime.Op {
	op := gputime.Op{Range: r.times, Launch: r.launch, Name: int32(name), Work: work, Before: gputime.Queued, EarlySubmit: r.toHost}
	switch {
	case r.first:
		op.Before = gputime.Outside
	case !r.launched:
		op.Before = gputime.Untraced
	case r.benchmarked:
		op.Before = gputime.Harness
	}
	return op
}

// opTraits is what the searches for fusable sequences, patterns and steps need to know of an op, beyond sim.Op.
type opTraits struct {
	blocks               uint32
	size                 uint16
	hasOperator, clipped bool
	// input marks a copy to the GPU that is larger than a constant.
	input bool
}

func (l *timelineLoader) loadOps(ctx context.Context) error {
	l.Ops = make([]sim.Op, int(l.amounts["ops"]))
	l.traits = make([]opTraits, len(l.Ops))
	// Until numberStreams replaces it, an op's Stream is an index into places.
	var places opPlaces
	// The ops are measured in the order of their numbers, so that the result does not depend on the order of the rows.
	measured := make([]gputime.Op, len(l.Ops))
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
		l.Ops[i], measured[i], l.traits[i] = op, row.measured(name, work), opTraits{uint32(min(blocks, math.MaxUint32)), sequences.SizeClass(blocks), hasOperator, fullNS != op.EndNS-op.StartNS, input}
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
	l.matchLaunches(measured)
	l.splitByGPU(measured)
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
	return l.scanRows(ctx, "replay_next_ops", func() { l.gpu(gpu).Next = new(row.measured(0, gputime.Compute)) },
		&gpu, &row.times.StartNS, &row.times.EndNS, &row.launched, &row.launch.StartNS, &row.launch.EndNS, &row.first, &row.benchmarked, &row.toHost)
}

// matchLaunches marks the later ops of each launch, and counts the launches without an op. measured has the same indexes as l.Ops.
func (l *timelineLoader) matchLaunches(measured []gputime.Op) {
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
			measured[i].EarlySubmit = true
		}
	}
}

// splitByGPU gives each GPU its ops to measure.
func (l *timelineLoader) splitByGPU(measured []gputime.Op) {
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
