package analytics

import (
	"context"
	"maps"
	"math"

	"github.com/gpudyno/gpudyno/schemas"
)

// steadyState is the row of steady_state.sql.
type steadyState struct {
	schemas.Phases
	StartedNS int64 `json:"started_ns"`
	LastNS    int64 `json:"last_ns"`
	Ops       int64
}

// restrictToSteadyState sets the window to the program's main loop. If no kernel repeats, the window stays as it is.
func (s *snapshot) restrictToSteadyState(ctx context.Context) (*schemas.Phases, error) {
	state, err := onlyRow(queryRows[steadyState](ctx, s, "steady_state"))
	if err != nil {
		return nil, err
	}
	marks := timelineLoader{snapshot: s}
	if err := marks.loadMarks(ctx); err != nil {
		return nil, err
	}
	// A window that $steady_ops cuts starts in the middle of the loop anyway.
	fitToSteps := state.Ops > 0 && len(marks.bestMarks()) == 0 && state.ToNS.V-state.FromNS.V == state.SteadyNS.V
	short := float64(state.Ops) <= s.thresholds["steady_ops"]
	if fitToSteps && short {
		if fitted, err := s.fitWindowToSteps(ctx, &state); fitted || err != nil {
			return &state.Phases, err
		}
	}
	if !state.ToNS.Valid {
		return &state.Phases, nil
	}
	s.setWindow(state.FromNS.V, state.ToNS.V)
	if fitToSteps && !short {
		_, err = s.fitWindowToSteps(ctx, &state)
	}
	return &state.Phases, err
}

// fitWindowToSteps infers the steps within the current window. If there are any, it narrows the window and the state to
// them, and the report will have exactly these steps.
func (s *snapshot) fitWindowToSteps(ctx context.Context, state *steadyState) (fitted bool, err error) {
	amounts := maps.Clone(s.amounts)
	t, err := s.loadTimeline(ctx)
	if err != nil {
		return false, err
	}
	if err := s.dropTempTables(ctx); err != nil {
		return false, err
	}
	if s.amounts = amounts; len(t.steps) == 0 {
		return false, nil
	}
	fromNS, toNS := int64(math.MaxInt64), int64(math.MinInt64)
	for _, step := range t.steps {
		fromNS, toNS = min(fromNS, step.StartNS), max(toNS, step.EndNS)
	}
	if fromNS = max(fromNS, state.StartedNS); s.window == nil {
		state.StartupOps = 0
	}
	for i := range t.Ops {
		if t.Ops[i].StartNS < fromNS {
			state.StartupOps++
		}
	}
	state.StartupNS, state.SteadyNS, state.LaterNS = schemas.Some(fromNS-state.StartedNS), schemas.Some(toNS-fromNS), schemas.Some(state.LastNS-toNS)
	state.FromNS, state.ToNS = schemas.Some(fromNS), schemas.Some(toNS)
	s.setWindow(fromNS, toNS)
	s.steadySteps = t.hostSteps
	return true, nil
}
