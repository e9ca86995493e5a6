package sim

import (
	"math"
	"sync"
)

// Model replays one timeline. It is safe for concurrent use.
type Model struct {
	// ReplayErrorPct says how far the replay of the unchanged timeline, with the profiler's cost left in, is from the
	// recording. It is large if the GPU waited for something that the trace does not show.
	ReplayErrorPct float64
	// priced is the graph that savings are measured on: the steps if they hold most of the work, and else the whole
	// timeline. steps is nil if there are none.
	priced, steps *replayable
	// mutex guards scenario, which takes as much memory as a graph.
	mutex    sync.Mutex
	scenario scenario
}

// Result is the outcome of a replay, for the program as it runs without a profiler.
type Result struct {
	// TotalNS is the time that the work takes, summed over the GPUs. ComputeNS is the part of it in which kernels compute.
	TotalNS, ComputeNS float64
	// StepNS is the mean time of a step, or 0 if there are no steps.
	StepNS float64
}

// New builds the model of a timeline, which must not change afterwards.
func New(t *Timeline) *Model {
	b := newBuilder(t)
	whole, wholeBusyNS := b.build(&replayable{}), b.busyNS
	m := &Model{priced: whole}
	if recorded := whole.recordedNS(); recorded > 0 {
		// Where the host sets the pace, the replay ends on time even if it has lost delays on the GPU.
		m.ReplayErrorPct = 100 * max(math.Abs(m.scenario.replayWith(whole, nil).TotalNS-recorded), float64(whole.unexplainedNS)) / recorded
	}
	if loop := stepRanges(t); loop != nil {
		b.narrow(loop)
		switch {
		case len(b.opsByStart) == 0:
		case 2*b.busyNS >= wholeBusyNS:
			m.steps = b.build(whole) // the graph of the whole timeline is no longer needed
		default:
			m.steps = b.build(&replayable{})
			m.steps.removeOverhead()
		}
	}
	m.priced.removeOverhead()
	return m
}

// MostWorkOutsideSteps reports whether there are steps, but Result.TotalNS is that of the whole timeline.
func (m *Model) MostWorkOutsideSteps() bool { return m.steps != nil && m.steps != m.priced }

// Replay predicts the program's time with the edits applied. They must have passed Timeline.Validate.
func (m *Model) Replay(edits []Edit) Result {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	result := m.scenario.replayWith(m.priced, edits)
	if m.MostWorkOutsideSteps() {
		result.StepNS = m.scenario.replayWith(m.steps, edits).StepNS
	}
	return result
}
