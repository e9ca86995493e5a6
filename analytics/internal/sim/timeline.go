// Package sim predicts what a fix gains, by replaying a recorded timeline with that fix applied.
//
// [New] turns a timeline into a graph. Its nodes are the starts and ends of host calls and GPU ops. An edge says that
// one node comes at least some time after another: a call follows the previous call of its thread, an op follows its
// launch and the previous op of its stream, and a blocking call ends after the ops that it waits for. A fix is a list
// of [Edit]s, which shorten or remove edges. Replaying the graph then gives the new time, including whatever bottleneck
// the fix uncovers.
//
// A selection (selection.go) says which calls and ops go into a graph (graph.go). The builder (build*.go) adds their edges,
// and the scheduler (schedule.go) puts them in order. For each what-if, a scenario (scenario.go) edits a copy of the
// delays, replays the graph (replay.go) and measures the result (measure.go).
package sim

// None stands for a missing index.
const None = -1

// Timeline is what a profiler recorded of one run. Calls and ops may be in any order. All times are in nanoseconds.
type Timeline struct {
	Processes []Process
	Threads   []Thread
	Calls     []Call
	Ops       []Op
}

// Range is a span of time.
type Range struct{ StartNS, EndNS int64 }

// Process is one uninterrupted recording of one process. Each window of a process that was traced in several windows
// is a Process of its own.
type Process struct {
	Profiler Profiler
	// Steps are the ranges in which the host launched each complete step, in order.
	Steps []Range
	// Breaks are the ranges between steps that hold other work, such as an evaluation, in order. A loop of the steps skips them.
	Breaks []Range
	// Overheads are the ranges that the profiler reported as its own work, in order.
	Overheads []Range
}

// Thread is a host thread. Its lists hold the start times of what the profiler recorded on it, in order.
type Thread struct {
	Process      int32
	Operators    []int64
	PythonFrames []int64
}

// Role says what a call does.
type Role uint8

// The roles of calls.
const (
	// Launch queues ops, and returns without waiting.
	Launch Role = iota
	// Copy queues a copy and waits for it, as a copy of pageable memory does.
	Copy
	// StreamSync, EventSync and DeviceSync wait for a stream, an event or all streams. Freeing memory is a DeviceSync.
	StreamSync
	EventSync
	DeviceSync
	// RecordEvent marks a point in a stream, and WaitEvent makes another stream wait for that point.
	RecordEvent
	WaitEvent
	// Other only takes time on the host, as allocating memory does.
	Other
)

func (r Role) blocks() bool { return r >= Copy && r <= DeviceSync }

// Call is a call of the CUDA or HIP API.
type Call struct {
	Range
	Thread int32
	Role   Role
	// FollowsWait says that the host waited for the GPU before this call, without a call for it, as JAX does.
	FollowsWait bool
	// Stream is the stream that the call waits for or makes wait. EventStream is the stream of the event that it waits
	// for, and EventCall is the call that recorded that event. Each is None unless the trace has sync records.
	Stream, EventStream, EventCall int32
}

// Op is a kernel, copy or memset.
type Op struct {
	Range
	Process, GPU int32
	// Stream numbers the streams of all processes and GPUs together, from 0.
	Stream int32
	// Call is the call that launched the op, or None if it was not recorded.
	Call int32
	// Name is the same for all ops of one name.
	Name int32
	// Collective is the same for the ops that make up one collective on several GPUs. It is None for other ops.
	Collective int32
	// Compute is false for copies, memsets and collectives.
	Compute bool
}

func (r Range) duration() int64 { return r.EndNS - r.StartNS }
