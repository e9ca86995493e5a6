package analytics

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/stacks"
)

// stall is a row of stall_times.sql.
type stall struct {
	call                   int32
	fromNS, toNS, withinNS int64
	loadsCode              bool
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
	return c.stalls, s.scan(ctx, "SELECT call, began_ns, to_ns, ns, loads_code FROM stall_times ORDER BY ns", func() error {
		if startNS, found := c.priced.startOf(row.toNS); !found {
			row.withinNS = 0
		} else if row.fromNS < startNS {
			row.fromNS, row.withinNS = startNS, min(row.withinNS, row.toNS-startNS)
		}
		row.call = int32(call - 1)
		c.stalls[row.call] = row
		return nil
	}, &call, &row.fromNS, &row.toNS, &row.withinNS, &row.loadsCode)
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

// stallLabel says what the host did in a part of a stall. An empty field becomes NULL.
type stallLabel struct {
	Activity string          `json:"activity,omitempty"`
	Work     stacks.Activity `json:"work,omitempty"`
	Text     string          `json:"text,omitempty"`
}

func labelOf(b *stacks.Blame) stallLabel {
	label := stallLabel{Work: b.Activity}
	switch line := cmp.Or(b.Caller, b.Line); {
	case line == nil:
		label.Activity = b.Inside
		label.Text, _, _ = strings.Cut(b.Inside, " (")
	case line.File == "":
		label.Activity = line.Function
	case line.Part != "":
		label.Activity = line.Part
	case line.FirstLine || line.Line == 0:
		label.Activity, label.Text = line.Function+" in "+path.Base(line.File), line.Function
	default:
		label.Activity, label.Text = fmt.Sprint(path.Base(line.File), ":", line.Line), line.Function+": "+line.Text
	}
	return label
}

// pricedAs returns the kind of work if a stall that it dominates is priced apart from the program's own work, and else "".
func (l stallLabel) pricedAs() stacks.Activity {
	switch l.Work {
	case stacks.Compiling, stacks.Fetching, stacks.Optimizing, stacks.Generating, stacks.Dispatching, stacks.PassingArguments:
		return l.Work
	default:
		return ""
	}
}

func (l stallLabel) compare(other stallLabel) int {
	return cmp.Or(cmp.Compare(l.Activity, other.Activity), cmp.Compare(l.Work, other.Work), cmp.Compare(l.Text, other.Text))
}

// stallKey identifies a row of stall_activities.sql.
type stallKey struct {
	stallLabel
	PricedAs stacks.Activity `json:"priced_as,omitempty"`
}

// stallGroup is a row of stall_activities.sql.
type stallGroup struct {
	stallKey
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
	shown, indexes := []stallGroup{}, map[stallKey]int{}
	for i, group := range groups {
		if i >= maxShownGroups {
			group.stallLabel = stallLabel{Work: group.Work}
		}
		if _, known := indexes[group.stallKey]; !known {
			indexes[group.stallKey], shown = len(shown), append(shown, stallGroup{stallKey: group.stallKey})
		}
		sum := &shown[indexes[group.stallKey]]
		sum.Stalls, sum.LongestNS, sum.TotalNS = sum.Stalls+group.Stalls, max(sum.LongestNS, group.LongestNS), sum.TotalNS+group.TotalNS
	}
	return shown
}

// labelTimes is the time by label in a stall, or in several.
type labelTimes map[stallLabel]int64

// maxPooledNS is the usual time between two samples. A stall without one is shorter, so a rare long stall says little about it.
const maxPooledNS = 5_000_000

// groupStalls divides the time of each stall among the labels of what the host did in it. Stalls that no sample fell into are
// divided like the stalls before the same call in other steps.
func (c *codeMap) groupStalls(stalls map[int32]stall) []stallGroup {
	groups, labels := stallGroups{}, map[stacks.Stack]stallLabel{}
	pooled, unsampled := map[uint64]labelTimes{}, map[uint64][]stall{}
	usesJAX := slices.ContainsFunc(c.tree.Frames(), func(f stacks.Frame) bool { return strings.Contains(f.File, "/jax/_src/") })
	times := labelTimes{}
	for call, s := range stalls {
		clear(times)
		for stack, ns := range c.during(s) {
			blame := c.tree.Blame(stack)
			label, known := labels[stack]
			if !known {
				label = labelOf(blame)
				labels[stack] = label
			}
			next := c.tree.Blame(c.callStacks[call]).Line
			launchesNext := blame.Line != nil && next != nil && *next == *blame.Line && !next.FirstLine
			switch {
			case s.loadsCode && (label.Work == "" && launchesNext || label.Work == stacks.Dispatching || label.Work == stacks.Generating):
				// A library such as cuDNN compiles without a Python frame, and then loads the result.
				label.Work = stacks.Compiling
			case usesJAX && launchesNext && blame.Inside == "":
				// A jitted function has no frames, so it shows only as the line that launches next.
				label.Work = cmp.Or(label.Work, stacks.PassingArguments)
			}
			if ns > 0 {
				times[label] += ns
			}
		}
		key := c.contexts[call]
		if len(times) == 0 {
			unsampled[key] = append(unsampled[key], s)
			continue
		}
		if groups.add(times, s); pooled[key] == nil {
			pooled[key] = labelTimes{}
		}
		for label, ns := range times {
			pooled[key][label] += min(ns, maxPooledNS)
		}
	}
	for key, list := range unsampled {
		groups.add(pooled[key], list...)
	}
	return groups.sorted()
}

type stallGroups map[stallKey]*stallGroup

// add divides the time of stalls in the proportions of times. The simulator removes a stall whole, so the stalls themselves
// go to the main label.
func (g stallGroups) add(times labelTimes, stalls ...stall) {
	main := times.main()
	groupOf := func(label stallLabel) *stallGroup {
		key := stallKey{label, main.pricedAs()}
		if g[key] == nil {
			g[key] = &stallGroup{stallKey: key, Calls: []int32{}}
		}
		return g[key]
	}
	owner := groupOf(main)
	var withinNS, seenNS int64
	for _, s := range stalls {
		if owner.Calls = append(owner.Calls, s.call+1); s.withinNS > 0 {
			owner.Stalls, owner.LongestNS, withinNS = owner.Stalls+1, max(owner.LongestNS, s.withinNS), withinNS+s.withinNS
		}
	}
	for _, ns := range times {
		seenNS += ns
	}
	owner.TotalNS += withinNS
	for label, ns := range times {
		if partNS := int64(float64(withinNS) * float64(ns) / float64(seenNS)); partNS > 0 && label != main {
			groupOf(label).TotalNS += partNS
			owner.TotalNS -= partNS
		}
	}
}

// sorted lists the groups from the longest.
func (g stallGroups) sorted() []stallGroup {
	list := make([]stallGroup, 0, len(g))
	for _, group := range g {
		slices.Sort(group.Calls)
		list = append(list, *group)
	}
	slices.SortFunc(list, func(a, b stallGroup) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), a.compare(b.stallLabel), cmp.Compare(a.PricedAs, b.PricedAs))
	})
	return list
}

// main returns the label with the most time, of those that are priced as most of the time is.
func (t labelTimes) main() (best stallLabel) {
	priced := map[stacks.Activity]int64{}
	for label, ns := range t {
		priced[label.pricedAs()] += ns
	}
	for label, ns := range t {
		if t[best] == 0 || cmp.Or(cmp.Compare(priced[label.pricedAs()], priced[best.pricedAs()]), cmp.Compare(ns, t[best]), best.compare(label)) > 0 {
			best = label
		}
	}
	return best
}
