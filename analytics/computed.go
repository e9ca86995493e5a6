package analytics

import (
	"context"
	"slices"
	"strings"
)

// computedParameters are those that Go computes from the timeline when a statement first uses them. Most are JSON
// arrays, from a sweep over all ops that would be slow in SQL.
var computedParameters = []string{"first_call_ns", "gpu_times", "step_causes", "alone_shares", "steps", "gpu_steps", "first_step_ns", "first_mark_ns", "stalls_by_stack", "stack_activities"}

// bindComputed binds the computedParameters that a statement uses, unless that has been done.
func (s *snapshot) bindComputed(ctx context.Context, statement string) error {
	for _, name := range computedParameters {
		if s.computed[name] || !strings.Contains(statement, "$"+name) {
			continue
		}
		if err := s.compute(ctx, name); err != nil {
			return err
		}
		s.computed[name] = true
	}
	return nil
}

func (s *snapshot) compute(ctx context.Context, name string) error {
	switch name {
	case "first_call_ns":
		return s.bindCallRange(ctx)
	case "stalls_by_stack":
		return s.bindStallsByStack(ctx)
	case "stack_activities":
		code, err := s.loadCode(ctx, false)
		if s.params.setNull(name); err == nil && code.hasStacks {
			return s.params.setJSON(name, code.tree.Activities())
		}
		return err
	}
	timeline, err := s.loadTimeline(ctx)
	if err != nil {
		return err
	}
	switch name {
	case "gpu_times":
		return s.params.setJSON(name, timeline.gpuTimes())
	case "step_causes":
		return s.params.setJSON(name, timeline.stepCauses())
	case "alone_shares":
		return s.params.setJSON(name, timeline.aloneShares())
	case "steps":
		return s.params.setJSON(name, append([]gpuStep{}, timeline.steps...))
	case "gpu_steps":
		s.params.setInteger(name, int64(len(timeline.steps)))
	case "first_step_ns", "first_mark_ns":
		if s.params.setNull(name); len(timeline.steps) > 0 {
			first := slices.MinFunc(timeline.steps, func(a, b gpuStep) int { return compareRanges(a.host.Range, b.host.Range) })
			if name == "first_step_ns" || !first.host.inferred {
				s.params.setInteger(name, first.host.StartNS)
			}
		}
	}
	return nil
}

// bindCallRange binds $first_call_ns and $last_call_ns.
func (s *snapshot) bindCallRange(ctx context.Context) error {
	if s.params.setNull("first_call_ns", "last_call_ns"); s.window == nil {
		return nil
	}
	calls, err := onlyRow(queryRows[timeRange](ctx, s, "call_range"))
	s.params.setInteger("first_call_ns", calls.FirstNS.V)
	s.params.setInteger("last_call_ns", calls.LastNS.V)
	return err
}
