package analytics

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/order"
	"github.com/gpudyno/gpudyno/analytics/internal/sim"
)

// correlations finds the API call with the id that an op or a sync record names.
type correlations struct {
	// ids has the same indexes as sim.Timeline.Calls. bySource lists the calls of each source_number that have an id, by id.
	ids       []int64
	bySource  [][]int32
	lastFound int
}

// callOf returns the first call with a correlation id, or sim.None.
func (c *correlations) callOf(source, id int64) int32 {
	if int(source) >= len(c.bySource) {
		return sim.None
	}
	calls := c.bySource[source]
	// Ops mostly come in the order of their launches, so look just after the last result first.
	for n := c.lastFound + 1; n < min(len(calls), c.lastFound+8) && c.ids[calls[n-1]] < id; n++ {
		if c.ids[calls[n]] == id {
			c.lastFound = n
			return calls[n]
		}
	}
	n, found := slices.BinarySearchFunc(calls, id, func(call int32, id int64) int { return cmp.Compare(c.ids[call], id) })
	if !found {
		return sim.None
	}
	c.lastFound = n
	return calls[n]
}

// syncRecord has the streams and the event of a call as the trace numbers them, or -1.
type syncRecord struct {
	call                               int32
	source, stream, eventStream, event int64
}

// callKind is a row of replay_kinds.sql.
type callKind struct {
	hostProcess
	name string
	api  bool
	// thread is a thread_number of launching_threads.sql, or 0 if the calls are not replayed.
	thread int32
}

// usesXLA reports whether XLA's profiler recorded the timeline, or XLA generated some of its kernels.
func (l *timelineLoader) usesXLA() bool {
	generated := func(n opName) bool {
		return n.library && strings.Contains(n.name, "_fusion") && (strings.HasPrefix(n.name, "loop_") || strings.HasPrefix(n.name, "input_"))
	}
	return slices.ContainsFunc(l.sources, func(s gpuSource) bool { return s.RecordedBy == "xla" }) || slices.ContainsFunc(l.names, generated)
}

// leadThread returns the thread that the simulator takes to make the calls of one of XLA's threads. XLA leaves copies to a
// pool of threads, and the program's own thread waits for those without a CUDA call. So all that serve the same GPUs count as one.
func (l *timelineLoader) leadThread(number int32) (lead int32) {
	of, best := l.rows[number], []int(nil)
	for other, row := range l.rows {
		// The program's thread has the Python frames, or launches the graphs.
		score := []int{len(row.frames), row.GraphLaunches, row.Launches}
		if row.Process == of.Process && slices.Equal(row.GPUs, of.GPUs) && slices.Compare(score, best) > 0 {
			lead, best = int32(other), score
		}
	}
	return lead
}

// loadCallKinds returns a list that is indexed by call_kind.
func (l *timelineLoader) loadCallKinds(ctx context.Context) ([]callKind, error) {
	numbers, xla := map[[3]int64]int32{}, l.usesXLA()
	for number, row := range l.rows {
		thread := int32(number)
		if xla {
			thread = l.leadThread(thread)
		}
		numbers[[3]int64{row.Source, row.PID, row.Thread}] = thread
	}
	kinds := []callKind{{}}
	var kind callKind
	var thread int64
	err := l.scanRows(ctx, "replay_kinds", func() {
		if kind.thread = 0; kind.api {
			kind.thread = numbers[[3]int64{kind.Source, kind.PID, thread}]
		}
		kinds = append(kinds, kind)
	}, &kind.Source, &kind.PID, &thread, &kind.name, &kind.api)
	return kinds, err
}

func (l *timelineLoader) loadCalls(ctx context.Context) error {
	kinds, err := l.loadCallKinds(ctx)
	if err != nil {
		return err
	}
	l.Calls = make([]sim.Call, int(l.amounts["calls"]))
	l.correlations = correlations{ids: make([]int64, len(l.Calls))}
	sources := make([]int32, len(l.Calls))
	var number, kindNumber, correlation int64
	var times sim.Range
	var replayed bool
	err = l.scanRows(ctx, "replay_calls", func() {
		kind, thread := &kinds[kindNumber], int32(0)
		if replayed {
			thread = kind.thread
		}
		l.Calls[number-1] = sim.Call{
			Range: times, Thread: l.thread(thread, times.StartNS), Role: sim.Launch, Stream: sim.None, EventStream: sim.None, EventCall: sim.None,
		}
		if l.ids[number-1], sources[number-1] = correlation, sim.None; kind.api && correlation != -1 {
			sources[number-1] = int32(kind.Source)
		}
	}, &number, &kindNumber, &times.StartNS, &times.EndNS, &correlation, &replayed)
	if err != nil {
		return err
	}
	l.bySource = order.Groups(len(sources), func(call int32) int32 { return sources[call] })
	for _, calls := range l.bySource {
		order.ByTime(calls, func(call int32) int64 { return l.ids[call] })
	}
	return l.loadRoles(ctx, kinds)
}

// loadRoles completes the calls that are more than launches.
func (l *timelineLoader) loadRoles(ctx context.Context, kinds []callKind) error {
	var number, kindNumber int64
	var role string
	var record syncRecord
	return l.scanRows(ctx, "replay_roles", func() {
		kind, call := &kinds[kindNumber], &l.Calls[number-1]
		if call.Role = roleOfCall(role, kind.name); role == "profiler" {
			process := hostProcess{kind.Source, max(0, kind.PID)}
			l.overheads[process] = append(l.overheads[process], call.Range)
		}
		if record.call, record.source = int32(number-1), kind.Source; record.stream >= 0 || record.eventStream >= 0 {
			l.syncRecords = append(l.syncRecords, record)
		}
	}, &number, &kindNumber, &role, &record.stream, &record.eventStream, &record.event)
}

// roleOfCall translates a role of host_calls.sql for the simulator.
func roleOfCall(role, name string) sim.Role {
	switch {
	case role == "launch":
		return sim.Launch
	case role == "staging", role == "sync" && strings.Contains(name, "Memcpy"):
		return sim.Copy
	case role == "sync" && strings.Contains(name, "Stream"):
		return sim.StreamSync
	case role == "sync" && strings.Contains(name, "Event"):
		return sim.EventSync
	case role == "sync", role == "free" && !strings.Contains(name, "Async"):
		return sim.DeviceSync
	case role == "event" && strings.Contains(name, "Wait"):
		return sim.WaitEvent
	case role == "event":
		return sim.RecordEvent
	}
	return sim.Other
}

// applySyncRecords tells the calls which streams they wait for. streams is the result of numberStreams.
func (l *timelineLoader) applySyncRecords(streams map[opPlace]int32) {
	ofProcess := map[[2]int64]int32{}
	for key, index := range streams {
		if _, ambiguous := ofProcess[[2]int64{key.source, key.stream}]; ambiguous {
			return // a record does not name its GPU, so the simulator has to infer the waits
		}
		ofProcess[[2]int64{key.source, key.stream}] = index
	}
	for _, record := range l.syncRecords {
		call := &l.Calls[record.call]
		find := func(stream int64) int32 {
			index, hasOps := ofProcess[[2]int64{int64(l.Threads[call.Thread].Process), stream}]
			if stream >= 0 && !hasOps {
				call.Role = sim.Other // there is nothing to wait for, or nothing to delay
			}
			if stream < 0 || !hasOps {
				return sim.None
			}
			return index
		}
		if call.Role != sim.Launch && call.Role != sim.Copy {
			call.Stream, call.EventStream, call.EventCall = find(record.stream), find(record.eventStream), l.callOf(record.source, record.event)
		}
	}
}
