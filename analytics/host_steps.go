package analytics

import (
	"context"
	"regexp"
	"slices"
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
}

var stepNumber = regexp.MustCompile(`\d{1,9}$`)

// markedSteps returns each process's steps, in order. Of the marks that a source has, only the most reliable kind counts.
func (l *timelineLoader) markedSteps() map[hostProcess][]hostStep {
	best := map[int64]int64{}
	for _, m := range l.marks {
		if known, found := best[m.Source]; m.mark != markPause && (!found || m.mark < known) {
			best[m.Source] = m.mark
		}
	}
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
	}
	return steps
}
