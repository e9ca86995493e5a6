package analytics

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/sim"
	"github.com/gpudyno/gpudyno/analytics/internal/stacks"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// A finding lists at most maxCauses places, each with at least minCausePct of its time.
	maxCauses, minCausePct = 5, 2
	// minCallNS is the least that a call counts for.
	minCallNS = 20_000
)

// stackTimes is time by stack. The empty stack has the time whose place is unknown.
type stackTimes map[stacks.Stack]float64

// placeFindings says where in the code each rule that fired has its cause.
func (s *snapshot) placeFindings(ctx context.Context, fired []firedRule) error {
	code, err := s.loadCode(ctx, false)
	if err != nil || code.callStacks == nil {
		return err
	}
	if _, err := s.loadStalls(ctx, code); err != nil {
		return err
	}
	for i, rule := range fired {
		times := stackTimes{}
		if rule.fix != nil && rule.fix.edits != nil {
			code.addEdits(rule.fix.edits, times)
		} else if err := code.addSymptom(rule, times); err != nil {
			return err
		}
		fired[i].where = code.causes(times)
	}
	return nil
}

// addEdits adds the time that a fix changes, as far as its saving counts that.
func (c *codeMap) addEdits(edits []sim.Edit, times stackTimes) {
	ops := stackTimes{}
	priced := func(call int32) bool { return call == sim.None || c.priced.has(c.Calls[call].StartNS) }
	addOp := func(id int32, share float64) {
		if priced(c.Ops[id].Call) {
			c.addOp(id, share, ops)
		}
	}
	var waits []int32
	for _, edit := range edits {
		for _, id := range edit.IDs {
			switch edit.Change {
			case sim.Offload:
				if priced(id) {
					c.addBefore(id, times)
				}
			case sim.Unblock:
				if priced(id) {
					waits = append(waits, id)
				}
			case sim.Shorten:
				addOp(id, 1-edit.Keep)
			case sim.Replace, sim.Overlap, sim.Balance:
				addOp(id, 1)
			case sim.Merge, sim.Delay, sim.Capture: // these come with another edit, or have no ids
			}
		}
		if edit.Change == sim.Capture {
			for _, op := range c.Ops {
				if op.Call != sim.None && priced(op.Call) {
					ops[c.origins[op.Call]] += minCallNS
				}
			}
		}
	}
	c.addWaits(waits, times)
	c.addForward(ops, times)
}

// addWaits adds the time of blocking calls. Each counts for at least half of their mean, because a call that finds the GPU
// idle today would do the waiting once the others are gone, so the saving needs it removed too.
func (c *codeMap) addWaits(calls []int32, times stackTimes) {
	duration := func(id int32) float64 { return float64(max(minCallNS, c.Calls[id].EndNS-c.Calls[id].StartNS)) }
	var totalNS float64
	for _, id := range calls {
		totalNS += duration(id)
	}
	for _, id := range calls {
		times[c.callStacks[id]] += max(duration(id), totalNS/float64(len(calls))/2)
	}
}

// addBefore adds the host's time before a call.
func (c *codeMap) addBefore(call int32, times stackTimes) {
	stall, found := c.stalls[call]
	if !found {
		times[c.callStacks[call]] += minCallNS
	} else if stall.withinNS > 0 {
		for stack, ns := range c.during(stall) {
			times[stack] += float64(ns)
		}
	}
}

func (c *codeMap) addOp(id int32, share float64, times stackTimes) {
	op := c.Ops[id]
	times[stackOf(op, c.origins)] += max(0, share) * float64(op.EndNS-op.StartNS)
}

// addForward adds the time of ops to times. It leaves out the backward pass if other ops remain, because the line that calls
// backward() is not the one to change.
func (c *codeMap) addForward(ops, times stackTimes) {
	forward := maps.Clone(ops)
	maps.DeleteFunc(forward, func(stack stacks.Stack, ns float64) bool { return ns == 0 || c.tree.Blame(stack).Backward })
	if len(forward) == 0 {
		forward = ops
	}
	for stack, ns := range forward {
		times[stack] += ns
	}
}

// addSymptom adds the time that a rule without edits is about: that of the ops in its column ops, or else of the kernels
// that its column kernel names.
func (c *codeMap) addSymptom(rule firedRule, times stackTimes) error {
	if rule.name == "low_utilization" {
		for stack, time := range c.hostTimes() {
			times[stack] += float64(time.idleNS)
		}
		return nil
	}
	ops, named := stackTimes{}, map[string]bool{}
	for _, row := range rule.rows {
		if rule.folder == "" || row["ops"] == "" {
			named[row["kernel"].String()] = true
			continue
		}
		var numbers []int32
		if err := json.Unmarshal([]byte(row["ops"]), &numbers); err != nil {
			return err
		}
		for _, number := range numbers {
			c.addOp(number-1, 1, ops)
		}
	}
	wanted := make([]bool, len(c.names))
	for id, name := range c.names {
		wanted[id] = named[name.name]
	}
	for i, op := range c.Ops {
		if wanted[op.Name] {
			c.addOp(int32(i), 1, ops)
		}
	}
	c.addForward(ops, times)
	return nil
}

// placeKey is the same for the frames of one line, such as those of a comprehension and of the function around it.
type placeKey struct {
	file, rangeName, part string
	line                  int32
}

func keyOf(f *stacks.Frame) placeKey {
	if f.Line == 0 {
		return placeKey{f.File, f.Function, f.Part, 0}
	}
	return placeKey{file: f.File, part: f.Part, line: f.Line}
}

func placeOf(f *stacks.Frame) schemas.Place {
	return schemas.Place{File: f.File, Line: schemas.Opt[int32]{V: f.Line, Valid: f.Line > 0}, Function: f.Function, Text: f.Text, FirstLine: f.FirstLine, Part: f.Part}
}

// betterName prefers a function's name to one such as <listcomp>.
func betterName(a, b string) string {
	if a == "" || strings.HasSuffix(a, ">") && !strings.HasSuffix(b, ">") {
		return b
	}
	return a
}

// causes turns time by stack into the user's lines that are most responsible for it.
func (c *codeMap) causes(times stackTimes) []schemas.Cause {
	type total struct {
		schemas.Cause
		ns     float64
		inside map[string]float64
	}
	var totals []*total
	var allNS float64
	byKey := map[placeKey]*total{}
	add := func(line *stacks.Frame, inside string, ns float64) {
		t := byKey[keyOf(line)]
		if t == nil {
			t = &total{Cause: schemas.Cause{Place: placeOf(line)}, inside: map[string]float64{}}
			byKey[keyOf(line)], totals = t, append(totals, t)
		}
		t.Function, t.ns = betterName(t.Function, line.Function), t.ns+ns
		if t.inside[inside] += ns; t.inside[inside] > t.inside[t.Inside] {
			t.Inside = inside
		}
	}
	for _, stack := range slices.Sorted(maps.Keys(times)) {
		blame, ns := c.tree.Blame(stack), times[stack]
		if allNS += ns; blame.Caller != nil {
			add(blame.Caller, blame.Inside, ns)
			add(blame.Line, "", ns)
		} else if blame.Line != nil {
			add(blame.Line, blame.Inside, ns)
		}
	}
	slices.SortStableFunc(totals, func(a, b *total) int { return cmp.Compare(b.ns, a.ns) })
	causes := []schemas.Cause{}
	for _, t := range totals[:min(len(totals), maxCauses)] {
		if 3*t.inside[t.Inside] < t.ns { // no function stands out
			t.Inside = ""
		}
		if t.SharePct = roundPct(100 * t.ns / allNS); t.SharePct >= minCausePct {
			causes = append(causes, t.Cause)
		}
	}
	return causes
}
