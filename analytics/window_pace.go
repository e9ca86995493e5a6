package analytics

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/gputime"
	"github.com/gpudyno/gpudyno/analytics/internal/kernelname"
	"github.com/gpudyno/gpudyno/analytics/internal/slowdown"
	"github.com/gpudyno/gpudyno/analytics/internal/stacks"
	"github.com/gpudyno/gpudyno/internal/direct"
)

// tracingWindow is the time between two pauses, and when its rows reached the hub.
type tracingWindow struct{ times, arrival gputime.Range }

// measureWindow summarizes one window of some sources. The snapshot must be new, and serves for nothing else afterwards.
func (s *snapshot) measureWindow(ctx context.Context, sources []string, window tracingWindow) (*slowdown.Window, error) {
	if err := s.isolateWindow(ctx, sources, window); err != nil {
		return nil, err
	}
	code, err := s.loadCode(ctx, false)
	if err != nil {
		return nil, err
	}
	w := &slowdown.Window{Launches: map[string]float64{}, GPUs: map[string]*slowdown.Times{}}
	byGPU := map[int64][]gputime.Range{}
	for _, step := range code.steps {
		byGPU[step.GPU] = append(byGPU[step.GPU], step.times())
	}
	// The ranks' windows do not end together, so the one with the most steps gives the pace.
	var lead int64
	for gpu, steps := range byGPU {
		w.GPUs[code.gpus[gpu].Label] = code.stepTimes(gpu, steps)
		if cmp.Or(len(steps)-len(byGPU[lead]), int(lead-gpu)) > 0 {
			lead = gpu
		}
	}
	if len(byGPU) > 0 {
		code.describePace(lead, byGPU[lead], w)
	}
	return w, nil
}

// isolateWindow hides the large tables behind temporary ones that have only a window's rows. The queries of a report would
// read all rows of a run, but the times of arrival let DuckDB skip the others.
func (s *snapshot) isolateWindow(ctx context.Context, sources []string, window tracingWindow) error {
	isolate := func(table, rest string) error {
		_, err := s.create(ctx, table, fmt.Sprintf(`FROM %s WHERE source_id IN (SELECT unnest(%s::UUID[]))
			AND arrived BETWEEN make_timestamp(%d) AND make_timestamp(%d) AND %s`,
			table, direct.Quote("["+strings.Join(sources, ", ")+"]"), window.arrival.StartNS/1000, window.arrival.EndNS/1000, rest))
		return err
	}
	limit := int64(s.thresholds[windowOps])
	s.setWindow(window.times.StartNS, window.times.EndNS)
	if err := isolate("gpu_ops", fmt.Sprint("start_ns BETWEEN $from_ns AND $to_ns ORDER BY start_ns LIMIT ", limit)); err != nil {
		return err
	}
	var ops, lastNS int64
	if err := s.scan(ctx, "SELECT count(*), coalesce(max(start_ns), 0) FROM gpu_ops", nil, &ops, &lastNS); err != nil {
		return err
	}
	if ops == limit {
		s.setWindow(window.times.StartNS, lastNS)
	}
	if err := isolate("host_ops", "end_ns > $from_ns AND start_ns <= $to_ns"); err != nil {
		return err
	}
	return isolate("stack_samples", "time_ns BETWEEN $from_ns AND $to_ns")
}

// inSteps reports whether a time lies in one of some steps, which are in order.
func inSteps(steps []gputime.Range, ns int64) bool {
	next := sort.Search(len(steps), func(n int) bool { return steps[n].EndNS > ns })
	return next < len(steps) && steps[next].StartNS <= ns
}

// describePace fills in how long one GPU's steps took, and what they ran.
func (c *codeMap) describePace(gpu int64, steps []gputime.Range, w *slowdown.Window) {
	n := float64(len(steps))
	w.StartNS, w.Steps = steps[0].StartNS, len(steps)
	for _, step := range steps {
		w.StepNS += float64(step.EndNS-step.StartNS) / n
	}
	for _, step := range steps {
		offNS := float64(step.EndNS-step.StartNS) - w.StepNS
		w.Variance += offNS * offNS / max(1, n-1)
	}
	counts := map[int32]float64{}
	for _, op := range c.Ops {
		if int64(op.GPU) == gpu && inSteps(steps, op.StartNS) {
			counts[op.Name]++
		}
	}
	for id, count := range counts {
		family := kernelname.Family(c.names[id].name)
		if w.Launches[family] += count / n; family == kernelname.Matrix || family == kernelname.Convolution || family == kernelname.Attention {
			w.Products += count / n
		}
		w.Updates = w.Updates || kernelname.UpdatesWeights(c.names[id].name)
	}
}

func kindOfTime(cause gputime.Cause) slowdown.Kind {
	switch {
	case cause.Idle():
		return slowdown.Idle
	case cause == gputime.Communication:
		return slowdown.Collective
	}
	return slowdown.Work
}

// stepTimes says where the time of one GPU's steps went.
func (c *codeMap) stepTimes(gpu int64, steps []gputime.Range) *slowdown.Times {
	t := slowdown.NewTimes()
	t.Steps = float64(len(steps))
	addLine := func(kind slowdown.Kind, stack stacks.Stack, ns int64) {
		blame := c.tree.Blame(stack)
		if line := cmp.Or(blame.Caller, blame.Line); line != nil {
			t.ByLine[slowdown.Line{Kind: kind, Place: placeOf(line), Inside: blame.Inside}] += float64(ns)
		}
	}
	var track stacks.Track
	if thread := slices.IndexFunc(c.threadGPUs, func(gpus []int64) bool { return slices.Contains(gpus, gpu) }); thread >= 0 && c.callStacks != nil {
		track = c.tracks[c.mainThread[thread]]
	}
	for _, step := range steps {
		pieces := slices.Collect(c.usage[gpu].Within(step))
		// The GPU's time is measured from its first op, which the first step begins before.
		if firstNS := c.usage[gpu].Span().StartNS; step.StartNS < firstNS {
			pieces = append(pieces, gputime.Piece{Range: gputime.Range{StartNS: step.StartNS, EndNS: firstNS}, Cause: gputime.Outside})
		}
		for _, piece := range pieces {
			ns := float64(piece.EndNS - piece.StartNS)
			if t.ByKind[kindOfTime(piece.Cause)] += ns; !piece.Cause.Idle() {
				continue
			}
			// While an op is queued, the GPU does not wait for the host.
			if t.ByName[slowdown.Named{Kind: slowdown.Idle, Name: piece.Cause.String()}] += ns; piece.Cause == gputime.Queued {
				continue
			}
			for span := range track.Spans(piece.StartNS, piece.EndNS) {
				addLine(slowdown.Idle, span.Stack, span.EndNS-span.StartNS)
			}
		}
	}
	byName := map[int32]int64{}
	for _, op := range c.Ops {
		if int64(op.GPU) == gpu && inSteps(steps, op.StartNS) {
			if byName[op.Name] += op.EndNS - op.StartNS; c.callStacks != nil {
				addLine(kindOfTime(c.names[op.Name].work), stackOf(op, c.callStacks), op.EndNS-op.StartNS)
			}
		}
	}
	for id, ns := range byName {
		t.ByName[slowdown.Named{Kind: kindOfTime(c.names[id].work), Name: kernelname.Readable(c.names[id].name)}] += float64(ns)
	}
	return t
}
