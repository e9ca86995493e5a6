package analytics

import (
	"context"
	"regexp"
	"slices"
	"sort"
	"strconv"

	"github.com/gpudyno/gpudyno/analytics/internal/sim"
	"github.com/gpudyno/gpudyno/schemas"
)

// hostMark is a row of replay_marks.sql.
type hostMark struct {
	hostProcess
	sim.Range
	name string
	mark int64
}

// These marks of replay_marks.sql need more than their range.
const (
	markPause        = 0
	markProfilerStep = 2
	markStepRange    = 3
	markStepStart    = 5
)

func (l *timelineLoader) loadMarks(ctx context.Context) error {
	var m hostMark
	err := l.scanRows(ctx, "replay_marks", func() { l.marks = append(l.marks, m) }, &m.Source, &m.PID, &m.name, &m.mark, &m.StartNS, &m.EndNS)
	slices.SortFunc(l.marks, func(a, b hostMark) int { return compareRanges(a.Range, b.Range) })
	return err
}

// pausesBySource returns when each pause in tracing ended, in order.
func (l *timelineLoader) pausesBySource() map[int64][]int64 {
	pauses := map[int64][]int64{}
	for _, m := range l.marks {
		if m.mark == markPause {
			pauses[m.Source] = append(pauses[m.Source], m.EndNS)
		}
	}
	for _, ends := range pauses {
		slices.Sort(ends)
	}
	return pauses
}

// hostStep is the time in which a process launched one step.
type hostStep struct {
	hostProcess
	sim.Range
	// name is the annotation's, and number the one in that name.
	name   string
	number schemas.Opt[int64]
	// inferred is set if the program did not mark the step.
	inferred bool
	// beforeBreak is set if what follows the step, such as an evaluation, is no part of it or of the next.
	beforeBreak bool
	// warmUp is how many inferred steps of the process were left out before its first.
	warmUp int
}

var stepNumber = regexp.MustCompile(`\d{1,9}$`)

// bestMarks returns the most reliable kind of mark of each source that marks its steps.
func (l *timelineLoader) bestMarks() map[int64]int64 {
	best := map[int64]int64{}
	for _, m := range l.marks {
		if known, found := best[m.Source]; m.mark != markPause && (!found || m.mark < known) {
			best[m.Source] = m.mark
		}
	}
	return best
}

// markedSteps returns each process's steps, in order. Of the marks that a source has, only the most reliable kind counts.
func (l *timelineLoader) markedSteps() map[hostProcess][]hostStep {
	best := l.bestMarks()
	steps := map[hostProcess][]hostStep{}
	for _, m := range l.marks {
		if m.mark == markPause || m.mark != best[m.Source] {
			continue
		}
		step, earlier := hostStep{hostProcess: m.hostProcess, Range: m.Range, name: m.name}, steps[m.hostProcess]
		if number, err := strconv.ParseInt(stepNumber.FindString(m.name), 10, 64); err == nil && (m.mark == markProfilerStep || m.mark == markStepRange) {
			step.number = schemas.Some(number)
		}
		if m.mark == markStepStart && len(earlier) > 0 {
			earlier[len(earlier)-1].EndNS = m.StartNS
		}
		steps[m.hostProcess] = append(earlier, step)
	}
	for process, list := range steps {
		if best[process.Source] == markStepStart { // the end of the last step is unknown
			steps[process] = list[:len(list)-1]
		}
		l.markBreaks(steps[process])
	}
	return steps
}

// minBreakLaunches is more launches than loading a batch or logging takes.
const minBreakLaunches = 16

// markBreaks finds where a process did other work between two of its marked steps, such as an evaluation. What it does
// between most steps, such as loading a batch, belongs to the steps.
func (l *timelineLoader) markBreaks(steps []hostStep) {
	if len(steps) < 4 {
		return
	}
	gaps := make([]int64, len(steps)-1)
	for i := range gaps {
		gaps[i] = steps[i+1].StartNS - steps[i].EndNS
	}
	usualStep, _ := medianAndMax(steps, func(s hostStep) int64 { return s.EndNS - s.StartNS })
	usualGapNS, longestGapNS := medianAndMax(gaps, func(ns int64) int64 { return ns })
	longNS := 2*usualGapNS + (usualStep.EndNS-usualStep.StartNS)/4
	if longestGapNS <= longNS {
		return
	}
	launches := make([]int64, len(gaps))
	for _, row := range l.rows[1:] {
		if row.hostProcess != steps[0].hostProcess {
			continue
		}
		for i := range l.Calls {
			if call := &l.Calls[i]; call.Role == sim.Launch && slices.Contains(row.indexes, call.Thread) {
				if n := sort.Search(len(gaps), func(n int) bool { return steps[n+1].StartNS > call.StartNS }); n < len(gaps) && call.StartNS >= steps[n].EndNS {
					launches[n]++
				}
			}
		}
	}
	usualLaunches, _ := medianAndMax(launches, func(n int64) int64 { return n })
	for i := range gaps {
		steps[i].beforeBreak = gaps[i] > longNS && launches[i] >= 2*usualLaunches+minBreakLaunches
	}
}
