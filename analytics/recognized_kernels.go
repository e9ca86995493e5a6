package analytics

import (
	"context"
	"slices"

	"github.com/gpudyno/gpudyno/analytics/internal/patterns"
)

// recognizedGroup is an item of $recognized_kernels.
type recognizedGroup struct {
	*patterns.Group
	GPU     int64 `json:"gpu"`
	Kernels int   `json:"kernels"`
	// Number is the group's index in snapshot.opGroups.
	Number int `json:"number"`
}

// recognizeKernels finds by their kernels those parts of a model that the trace has no operators or shapes for, and
// binds them for recognized_kernels.sql. planFusion and rule_conditions.sql must have run.
func (s *snapshot) recognizeKernels(ctx context.Context) error {
	t, err := s.loadTimeline(ctx)
	if err != nil {
		return err
	}
	var wanted []patterns.Pattern
	if s.amounts["operator_shapes"] == 0 {
		wanted = append(wanted, patterns.Attention, patterns.NCHW, patterns.Unaligned)
	}
	if s.amounts["optimizer steps"] == 0 {
		wanted = append(wanted, patterns.Optimizer)
	}
	s.recognized = t.findPatterns(wanted)
	s.amounts["recognized kernels"], s.amounts["recognized optimizers"] = float64(len(s.recognized)), 0
	for i := range s.recognized {
		group := &s.recognized[i]
		if group.Number, s.opGroups = len(s.opGroups), append(s.opGroups, group.Ops); group.Pattern == patterns.Optimizer {
			s.amounts["recognized optimizers"]++
		}
	}
	return s.params.setJSON("recognized_kernels", append([]recognizedGroup{}, s.recognized...))
}

func (t *loadedTimeline) findPatterns(wanted []patterns.Pattern) (groups []recognizedGroup) {
	if wanted == nil {
		return nil
	}
	names := make([]string, len(t.names))
	for i, name := range t.names {
		names[i] = name.name
	}
	finder := patterns.NewFinder(names, wanted...)
	if !finder.CanFind() {
		return nil
	}
	var ops []patterns.Op
	for _, stream := range t.streamsWithoutMemsets() {
		if ops = slices.Grow(ops[:0], len(stream)); len(stream) == 0 {
			continue
		}
		for _, i := range stream {
			ops = append(ops, patterns.Op{ID: i, Name: t.Ops[i].Name, Blocks: t.traits[i].blocks, DurationNS: t.Ops[i].EndNS - t.Ops[i].StartNS})
		}
		finder.AddStream(ops)
	}
	for _, group := range finder.Groups {
		if len(group.Ops) > 0 {
			groups = append(groups, recognizedGroup{Group: group, GPU: int64(t.Ops[group.Ops[0]].GPU), Kernels: len(group.Ops)})
		}
	}
	return groups
}
