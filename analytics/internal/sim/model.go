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
	// mutex guards idle, which has the scenarios that no replay is using. Each takes nearly as much memory as a graph.
	mutex sync.Mutex
	idle  []*scenario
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
	m, all := &Model{}, selectAll(t)
	var building sync.WaitGroup
	stepsHoldMostWork := false
	if loop := stepRanges(t); loop != nil {
		steps := all.clone()
		building.Go(func() {
			if steps.narrow(loop); len(steps.opsByStart) > 0 {
				m.steps, stepsHoldMostWork = build(steps), 2*steps.busyNS >= all.busyNS
				m.steps.removeOverhead()
			}
		})
	}
	whole, first := build(all), &scenario{}
	if recorded := whole.recordedNS(); recorded > 0 {
		// Where the host sets the pace, the replay ends on time even if it has lost delays on the GPU.
		m.ReplayErrorPct = 100 * max(math.Abs(first.replayWith(whole, nil).TotalNS-recorded), float64(whole.unexplainedNS)) / recorded
	}
	building.Wait()
	if m.priced = m.steps; !stepsHoldMostWork {
		m.priced = whole
		whole.removeOverhead()
	}
	first.replayable, m.idle = nil, []*scenario{first}
	return m
}

// MostWorkOutsideSteps reports whether there are steps, but Result.TotalNS is that of the whole timeline.
func (m *Model) MostWorkOutsideSteps() bool { return m.steps != nil && m.steps != m.priced }

// Replay predicts the program's time with the edits applied. They must have passed Timeline.Validate.
func (m *Model) Replay(edits []Edit) Result {
	s := m.takeScenario()
	result := s.replayWith(m.priced, edits)
	if m.MostWorkOutsideSteps() {
		result.StepNS = s.replayWith(m.steps, edits).StepNS
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.idle = append(m.idle, s)
	return result
}

func (m *Model) takeScenario() (s *scenario) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if len(m.idle) == 0 {
		return &scenario{}
	}
	s, m.idle = m.idle[0], m.idle[1:]
	return s
}
