package analytics

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/gpudyno/gpudyno/analytics/internal/gputime"
	"github.com/gpudyno/gpudyno/analytics/internal/sim"
)

// maxMarkedRanges is how many ranges charts/evidence.sql lists for each rule.
const maxMarkedRanges = 500

// blamedByRule lists what one rule blames.
type blamedByRule struct {
	Rule string `json:"rule"`
	// Ops are those that its fix shortens or overlaps, by their numbers in ops.sql.
	Ops []int32 `json:"op_ids"`
	// Idle has the longest ranges of idle time, and Unlisted counts the others.
	Idle     []idleRange `json:"idle"`
	Unlisted int         `json:"unlisted"`
}

type idleRange struct {
	GPU     int64 `json:"gpu"`
	StartNS int64 `json:"from_ns"`
	EndNS   int64 `json:"to_ns"`
}

// bindBlamed runs the timeline rules, and binds $blamed for charts/evidence.sql. A rule with a fix gets the idle time
// whose cause has its name. If there is none, it gets the idle time around the calls that its fix changes.
func (s *snapshot) bindBlamed(ctx context.Context) error {
	fired, err := s.runTimelineRules(ctx)
	if err != nil {
		return err
	}
	timeline, err := s.loadTimeline(ctx)
	if err != nil {
		return err
	}
	gaps := timeline.idleRanges(gputime.Cause.Idle)
	all := []blamedByRule{{Rule: "low_utilization", Idle: slices.Clone(gaps)}, {Rule: jobSlowed, Idle: timeline.latestSteps(int(s.thresholds[slowedWindows]))}}
	for _, rule := range fired {
		if rule.fix == nil {
			continue
		}
		blamed := blamedByRule{Rule: rule.name, Idle: timeline.idleRanges(func(c gputime.Cause) bool { return c.String() == rule.name })}
		var calls []int32
		for _, edit := range rule.fix.edits {
			switch edit.Change {
			case sim.Shorten, sim.Overlap:
				for _, id := range edit.IDs {
					blamed.Ops = append(blamed.Ops, id+1)
				}
			case sim.Unblock, sim.Offload:
				calls = append(calls, edit.IDs...)
			}
		}
		if blamed.Idle == nil {
			blamed.Idle = timeline.gapsAround(calls, gaps)
		}
		all = append(all, blamed)
	}
	for i := range all {
		idle := all[i].Idle
		slices.SortStableFunc(idle, func(a, b idleRange) int { return cmp.Compare(b.EndNS-b.StartNS, a.EndNS-a.StartNS) })
		all[i].Idle, all[i].Unlisted = idle[:min(len(idle), maxMarkedRanges)], max(0, len(idle)-maxMarkedRanges)
	}
	return s.params.setJSON("blamed", all)
}

// latestSteps returns the steps after the last few pauses in tracing.
func (t *loadedTimeline) latestSteps(windows int) (steps []idleRange) {
	for _, step := range t.steps {
		if first := len(t.resumed) - max(1, windows); first >= 0 && step.StartNS >= t.resumed[first] {
			steps = append(steps, idleRange{step.GPU, step.StartNS, step.EndNS})
		}
	}
	return steps
}

func (r idleRange) compare(other idleRange) int {
	return cmp.Or(cmp.Compare(r.GPU, other.GPU), cmp.Compare(r.StartNS, other.StartNS))
}

// idleRanges returns the time with the wanted causes, by GPU and then in order. Neighbours are one range.
func (t *loadedTimeline) idleRanges(wanted func(gputime.Cause) bool) (ranges []idleRange) {
	for gpu, usage := range t.usage {
		for piece := range usage.Within(usage.Span()) {
			if !wanted(piece.Cause) {
				continue
			}
			if last := len(ranges) - 1; last >= 0 && ranges[last].GPU == gpu && ranges[last].EndNS == piece.StartNS {
				ranges[last].EndNS = piece.EndNS
			} else {
				ranges = append(ranges, idleRange{gpu, piece.StartNS, piece.EndNS})
			}
		}
	}
	slices.SortFunc(ranges, idleRange.compare)
	return ranges
}

// gapsAround returns the gaps that overlap the calls, on the GPUs of the calls' processes.
func (t *loadedTimeline) gapsAround(calls []int32, gaps []idleRange) (found []idleRange) {
	gpusOf := make([][]int32, len(t.Processes))
	for _, op := range t.Ops {
		if !slices.Contains(gpusOf[op.Process], op.GPU) {
			gpusOf[op.Process] = append(gpusOf[op.Process], op.GPU)
		}
	}
	for _, id := range calls {
		call := t.Calls[id]
		for _, gpu := range gpusOf[t.Threads[call.Thread].Process] {
			end := idleRange{GPU: int64(gpu), StartNS: call.EndNS}
			if n := sort.Search(len(gaps), func(n int) bool { return gaps[n].compare(end) >= 0 }) - 1; n >= 0 && gaps[n].GPU == end.GPU && gaps[n].EndNS >= call.StartNS {
				found = append(found, gaps[n])
			}
		}
	}
	slices.SortFunc(found, idleRange.compare)
	return slices.Compact(found)
}
