package analytics

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/stacks"
)

// stall is a row of stall_times.sql.
type stall struct {
	call                   int32
	fromNS, toNS, withinNS int64
}

// loadStalls returns the stalls by the call that ends each, without their time outside the priced steps. It loads them only once.
func (s *snapshot) loadStalls(ctx context.Context, c *codeMap) (map[int32]stall, error) {
	if c.stalls != nil {
		return c.stalls, nil
	}
	if err := s.materialize(ctx, "stall_times"); err != nil {
		return nil, err
	}
	c.stalls, c.priced = map[int32]stall{}, c.pricedTimes()
	var row stall
	var call int64
	return c.stalls, s.scan(ctx, "SELECT call, began_ns, to_ns, ns FROM stall_times ORDER BY ns", func() error {
		if startNS, found := c.priced.startOf(row.toNS); !found {
			row.withinNS = 0
		} else if row.fromNS < startNS {
			row.fromNS, row.withinNS = startNS, min(row.withinNS, row.toNS-startNS)
		}
		row.call = int32(call - 1)
		c.stalls[row.call] = row
		return nil
	}, &call, &row.fromNS, &row.toNS, &row.withinNS)
}

// during yields what the host did in a stall, and for how long.
func (c *codeMap) during(s stall) iter.Seq2[stacks.Stack, int64] {
	thread := c.threadOf(s.call)
	track := c.tracks[thread]
	if c.tree.Blame(track.At(s.fromNS+(s.toNS-s.fromNS)/2)).Line == nil {
		track = c.tracks[c.mainThread[thread]]
	}
	return track.During(s.fromNS, s.toNS)
}

// stallLabel is what a row of stall_activities.sql groups stalls by. An empty field becomes NULL.
type stallLabel struct {
	Activity string          `json:"activity,omitempty"`
	Work     stacks.Activity `json:"work,omitempty"`
	Text     string          `json:"text,omitempty"`
}

func labelOf(b *stacks.Blame) stallLabel {
	label := stallLabel{Activity: b.Inside, Work: b.Activity}
	switch line := cmp.Or(b.Caller, b.Line); {
	case line == nil:
	case line.File == "":
		label.Activity = line.Function
	case line.Part != "":
		label.Activity = line.Part
	case line.FirstLine || line.Line == 0:
		label.Activity = line.Function + " in " + path.Base(line.File)
	default:
		label.Activity, label.Text = fmt.Sprint(path.Base(line.File), ":", line.Line), line.Function+": "+line.Text
	}
	return label
}

// stallGroup is a row of stall_activities.sql.
type stallGroup struct {
	stallLabel
	Stalls    int64   `json:"stalls"`
	LongestNS int64   `json:"longest_ns,omitempty"`
	TotalNS   int64   `json:"total_ns,omitempty"`
	Calls     []int32 `json:"calls"`
}

// bindStallsByStack binds $stalls_by_stack, and tells the simulator which stalls are waits for the GPU.
func (s *snapshot) bindStallsByStack(ctx context.Context) error {
	const name = "stalls_by_stack"
	s.params.setText(name, "[]")
	code, err := s.loadCode(ctx, false)
	if err != nil || !code.hasStacks && !code.mergedRanges {
		return err
	}
	stalls, err := s.loadStalls(ctx, code)
	if err != nil {
		return err
	}
	groups := code.groupStalls(stalls)
	for _, group := range groups {
		for _, call := range group.Calls {
			s.timeline.Calls[call-1].FollowsWait = group.Work == stacks.Fetching
		}
	}
	if err := s.params.setJSON(name, groups); err != nil {
		return err
	}
	return s.shownParams.setJSON(name, shownGroups(groups))
}

// maxShownGroups keeps a finding's query short if a program names each of its ranges differently.
const maxShownGroups = 200

// shownGroups returns the groups for a finding's query. It adds up all but the longest by their kind of work, and leaves out
// the calls, whose numbers mean nothing outside this report.
func shownGroups(groups []stallGroup) []stallGroup {
	slices.SortStableFunc(groups, func(a, b stallGroup) int { return cmp.Compare(b.TotalNS, a.TotalNS) })
	shown, indexes := []stallGroup{}, map[stallLabel]int{}
	for i, group := range groups {
		if i >= maxShownGroups {
			group.stallLabel = stallLabel{Work: group.Work}
		}
		if _, known := indexes[group.stallLabel]; !known {
			indexes[group.stallLabel], shown = len(shown), append(shown, stallGroup{stallLabel: group.stallLabel})
		}
		sum := &shown[indexes[group.stallLabel]]
		sum.Stalls, sum.LongestNS, sum.TotalNS = sum.Stalls+group.Stalls, max(sum.LongestNS, group.LongestNS), sum.TotalNS+group.TotalNS
	}
	return shown
}

// groupStalls gives each stall the label of what took most of it. A stall that no sample fell into gets the label of the
// stalls before the same call in other steps.
func (c *codeMap) groupStalls(stalls map[int32]stall) []stallGroup {
	calls := slices.Sorted(maps.Keys(stalls))
	labels, pooled := make([]stallLabel, len(calls)), map[uint64]map[stallLabel]int64{}
	usesJAX := slices.ContainsFunc(c.tree.Frames(), func(f stacks.Frame) bool { return strings.Contains(f.File, "/jax/_src/") })
	for i, call := range calls {
		times := map[stallLabel]int64{}
		for stack, ns := range c.during(stalls[call]) {
			blame := c.tree.Blame(stack)
			label := labelOf(blame)
			// A jitted function has no frames, so it shows only as the line that launches next.
			if next := c.tree.Blame(c.callStacks[call]).Line; usesJAX && blame.Inside == "" && blame.Line != nil && next != nil && *next == *blame.Line && !next.FirstLine {
				label.Work = cmp.Or(label.Work, stacks.PassingArguments)
			}
			times[label] += ns
		}
		if pooled[c.contexts[call]] == nil {
			pooled[c.contexts[call]] = map[stallLabel]int64{}
		}
		labels[i] = longest(times)
		pooled[c.contexts[call]][labels[i]] += times[labels[i]]
	}
	usual := map[uint64]stallLabel{}
	for key, times := range pooled {
		usual[key] = longest(times)
	}
	groups, indexes := []stallGroup{}, map[stallLabel]int{}
	for i, call := range calls {
		label := cmp.Or(labels[i], usual[c.contexts[call]])
		if _, known := indexes[label]; !known {
			indexes[label], groups = len(groups), append(groups, stallGroup{stallLabel: label})
		}
		group := &groups[indexes[label]]
		group.Calls = append(group.Calls, call+1)
		if ns := stalls[call].withinNS; ns > 0 {
			group.Stalls, group.LongestNS, group.TotalNS = group.Stalls+1, max(group.LongestNS, ns), group.TotalNS+ns
		}
	}
	return groups
}

// longest returns the label with the most time, among those of the kind of work with the most.
func longest(times map[stallLabel]int64) (best stallLabel) {
	byWork := map[stacks.Activity]int64{}
	for label, ns := range times {
		byWork[label.Work] += ns
	}
	for label, ns := range times {
		if ns > 0 && (times[best] == 0 || cmp.Or(cmp.Compare(byWork[label.Work], byWork[best.Work]), cmp.Compare(ns, times[best]), cmp.Compare(best.Activity, label.Activity)) > 0) {
			best = label
		}
	}
	return best
}
