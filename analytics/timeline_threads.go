package analytics

import (
	"cmp"
	"context"
	"slices"

	"github.com/gpudyno/gpudyno/analytics/internal/sim"
)

// hostProcess is a process on the host. PID is -1 if it was not recorded.
type hostProcess struct {
	Source int64 `json:"source_number"`
	PID    int64 `json:"pid"`
}

// replayThread is a row of replay_threads.sql.
type replayThread struct {
	hostProcess
	Process       int32 `json:"process_number"`
	Thread        int64
	GPUs          []int64 `json:"target_gpus"`
	Launches      int
	GraphLaunches int `json:"graph_launches"`
	// pauses has the end of each pause in tracing, in order.
	pauses []int64
	// indexes has the thread's index in sim.Timeline after each number of pauses, or sim.None.
	indexes []int32
	// operators and frames are as in sim.Thread.
	operators, frames []int64
}

func (l *timelineLoader) loadThreads(ctx context.Context) error {
	err := l.materialize(ctx, "launching_threads")
	if queryInto(ctx, l.snapshot, "replay_threads", &l.rows, &err); err != nil {
		return err
	}
	l.rows = slices.Insert(l.rows, 0, replayThread{}) // thread 0 stands for the threads that launch nothing
	var thread, startNS int64
	var python bool
	err = l.scanRows(ctx, "replay_events", func() {
		if row := &l.rows[thread]; python {
			row.frames = append(row.frames, startNS)
		} else {
			row.operators = append(row.operators, startNS)
		}
	}, &thread, &python, &startNS)
	pauses := l.pausesBySource()
	for i := range l.rows {
		row := &l.rows[i]
		l.processNumbers, l.threadGPUs = append(l.processNumbers, row.Process), append(l.threadGPUs, row.GPUs)
		slices.Sort(row.operators)
		slices.Sort(row.frames)
		if len(pauses[row.Source]) > len(l.resumed) {
			l.resumed = pauses[row.Source]
		}
		row.pauses, row.indexes = pauses[row.Source], slices.Repeat([]int32{sim.None}, len(pauses[row.Source])+1)
	}
	return err
}

func (r *replayThread) pausesBefore(ns int64) int32 {
	pauses, _ := slices.BinarySearch(r.pauses, ns+1)
	return int32(pauses)
}

// thread returns the index of a thread at a time, and adds the thread and its process if they are new.
// Both get new indexes after each pause in tracing.
func (l *timelineLoader) thread(number int32, atNS int64) int32 {
	row := &l.rows[number]
	pauses := row.pausesBefore(atNS)
	if row.indexes[pauses] != sim.None {
		return row.indexes[pauses]
	}
	process, known := l.processes[[2]int32{row.Process, pauses}]
	if !known {
		process = int32(len(l.Processes))
		l.processes[[2]int32{row.Process, pauses}], l.Processes = process, append(l.Processes, sim.Process{})
	}
	row.indexes[pauses], l.threadNumbers = int32(len(l.Threads)), append(l.threadNumbers, number)
	l.Threads = append(l.Threads, sim.Thread{Process: process, Operators: row.operators, PythonFrames: row.frames})
	return row.indexes[pauses]
}

var profilers = map[string]sim.Profiler{"pytorch": sim.PyTorch, "cupti": sim.CUPTI, "nsys": sim.CUPTI, "xla": sim.CUPTI}

// describeProcesses gives each process its profiler, that profiler's own work, and its steps.
func (l *timelineLoader) describeProcesses() {
	recordedBy, steps := map[int64]string{}, map[hostProcess][]sim.Range{}
	for _, source := range l.sources {
		recordedBy[source.Source] = source.RecordedBy
	}
	beforeBreak := map[sim.Range]bool{}
	for _, step := range l.steps {
		if step.host.beforeBreak {
			beforeBreak[step.host.Range] = true
		}
		steps[step.host.hostProcess] = append(steps[step.host.hostProcess], step.host.Range)
	}
	for i, row := range l.rows {
		if i == 0 || row.Process == l.rows[i-1].Process {
			continue
		}
		// The profiler's work without a process counts for all.
		overheads := mergeRanges(slices.Concat(l.overheads[row.hostProcess], l.overheads[hostProcess{Source: row.Source}]))
		for pauses := range row.indexes {
			if index, known := l.processes[[2]int32{row.Process, int32(pauses)}]; known {
				l.Processes[index] = sim.Process{Profiler: profilers[recordedBy[row.Source]], Overheads: overheads}
			}
		}
		// A process with several GPUs has each step once for each.
		for _, step := range slices.Compact(slices.SortedFunc(slices.Values(steps[row.hostProcess]), compareRanges)) {
			if index, known := l.processes[[2]int32{row.Process, row.pausesBefore(step.StartNS)}]; known {
				process := &l.Processes[index]
				if last := len(process.Steps) - 1; last >= 0 && beforeBreak[process.Steps[last]] {
					process.Breaks = append(process.Breaks, sim.Range{StartNS: process.Steps[last].EndNS, EndNS: step.StartNS})
				}
				process.Steps = append(process.Steps, step)
			}
		}
	}
}

func compareRanges(a, b sim.Range) int {
	return cmp.Or(cmp.Compare(a.StartNS, b.StartNS), cmp.Compare(a.EndNS, b.EndNS))
}

// mergeRanges sorts ranges, and joins those that overlap.
func mergeRanges(ranges []sim.Range) (merged []sim.Range) {
	slices.SortFunc(ranges, compareRanges)
	for _, r := range ranges {
		if last := len(merged) - 1; last >= 0 && r.StartNS <= merged[last].EndNS {
			merged[last].EndNS = max(merged[last].EndNS, r.EndNS)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}
