package sim_test

import (
	"testing"

	"github.com/gpudyno/gpudyno/analytics/internal/sim"
)

func pick(fixed bool, with, without int64) int64 {
	if fixed {
		return with
	}
	return without
}

// training loads a batch for 3 ms, computes for 4 ms and reads the loss. Each of the three can be fixed.
func training(loader, kernels, sync bool) program {
	return func(t *sim.Timeline, count int, fixed bool) (edits []sim.Edit) {
		p := newProcess(t)
		steps(count, func() {
			p.work(pick(fixed && loader, 100*us, 3*ms))
			for n := range 10 {
				op := p.launch(0, pick(fixed && kernels, 100*us, 400*us))
				if kernels {
					edits = append(edits, sim.Edit{Change: sim.Shorten, IDs: []int32{op}, Keep: 0.25})
				}
				if loader && n == 0 {
					edits = append(edits, sim.Edit{Change: sim.Offload, IDs: []int32{t.Ops[op].Call}, NS: ms})
				}
			}
			if !fixed || !sync {
				if call := p.sync(); sync {
					edits = append(edits, sim.Edit{Change: sim.Unblock, IDs: []int32{call}})
				}
			}
		}, p)
		return edits
	}
}

// forkAndJoin runs a kernel of 2 ms beside one of 3 ms, and then one that needs both. The fix divides the longer by 6.
func forkAndJoin(syncRecords bool) program {
	return func(t *sim.Timeline, count int, fixed bool) (edits []sim.Edit) {
		p := newProcess(t)
		p.syncRecords = syncRecords
		steps(count, func() {
			p.launch(0, 300*us)
			p.waitStream(1, 0)
			p.launch(1, 2*ms)
			edits = append(edits, sim.Edit{Change: sim.Shorten, IDs: []int32{p.launch(0, pick(fixed, 500*us, 3*ms))}, Keep: 1.0 / 6})
			p.waitStream(0, 1)
			p.launch(0, 1*ms)
			p.sync()
		}, p)
		return edits
	}
}

// backwardThread launches the second half of each step from another thread, while the first waits unseen.
func backwardThread(t *sim.Timeline, count int, fixed bool) (edits []sim.Edit) {
	p := newProcess(t)
	threads := []int32{p.thread, p.newThread()}
	steps(count, func() {
		p.work(pick(fixed, 100*us, 2*ms))
		edits = append(edits, sim.Edit{Change: sim.Offload, IDs: []int32{int32(len(t.Calls))}, NS: ms})
		for _, p.thread = range threads {
			for range 50 {
				p.launch(0, 5*us)
				p.work(30 * us)
			}
		}
	}, p)
	return edits
}

// fullQueue launches more kernels than the queue holds, so that the GPU can hide only part of a stall.
func fullQueue(t *sim.Timeline, count int, fixed bool) (edits []sim.Edit) {
	p := newProcess(t)
	steps(count, func() {
		p.work(60 * ms)
		for range 2000 {
			p.launch(0, 40*us)
		}
		if !fixed {
			edits = append(edits, sim.Edit{Change: sim.Unblock, IDs: []int32{p.sync()}})
		}
	}, p)
	return edits
}

// ranks computes for these times on each rank, and then reduces for 1 ms. The fix changes rank 0's time.
// Rank 1's clock is an hour ahead.
func ranks(fixedNS int64, computeNS ...int64) program {
	return func(t *sim.Timeline, count int, fixed bool) (edits []sim.Edit) {
		var all []*process
		for range computeNS {
			all = append(all, newProcess(t))
		}
		steps(count, func() {
			op := all[0].launch(0, pick(fixed, fixedNS, computeNS[0]))
			edits = append(edits, sim.Edit{Change: sim.Shorten, IDs: []int32{op}, Keep: float64(fixedNS) / float64(computeNS[0])})
			for rank, p := range all[1:] {
				p.launch(0, computeNS[rank+1])
			}
			allReduce(all, 1*ms)
			for _, p := range all {
				p.sync()
			}
		}, all...)
		shiftClock(t, 1, 3600_000*ms)
		return edits
	}
}

func shiftClock(t *sim.Timeline, process int32, ns int64) {
	shift := func(r *sim.Range) { r.StartNS, r.EndNS = r.StartNS+ns, r.EndNS+ns }
	for i := range t.Ops {
		if t.Ops[i].Process == process {
			shift(&t.Ops[i].Range)
		}
	}
	for i := range t.Calls {
		if t.Threads[t.Calls[i].Thread].Process == process {
			shift(&t.Calls[i].Range)
		}
	}
	for i := range t.Processes[process].Steps {
		shift(&t.Processes[process].Steps[i])
	}
}

// straggler is ranks with the edit that the rule of that name makes.
func straggler(t *sim.Timeline, count int, fixed bool) []sim.Edit {
	ranks(4*ms, 9*ms, 4*ms, 4*ms)(t, count, fixed)
	edit := sim.Edit{Change: sim.Balance}
	for i, op := range t.Ops {
		if op.Process == 0 && op.Collective != sim.None {
			edit.IDs = append(edit.IDs, int32(i))
		}
	}
	return []sim.Edit{edit}
}

// transfer moves data for transferNS and computes for 3 ms. The fix moves the transfer to a stream of its own.
func transfer(transferNS int64) program {
	return func(t *sim.Timeline, count int, fixed bool) (edits []sim.Edit) {
		p := newProcess(t)
		steps(count, func() {
			edits = append(edits, sim.Edit{Change: sim.Overlap, IDs: []int32{p.launch(int32(pick(fixed, 1, 0)), transferNS)}})
			p.launch(0, 3*ms)
		}, p)
		return edits
	}
}

// waitsFirst begins each step by waiting for the previous one, and its recording begins after the first step's launches.
func waitsFirst(t *sim.Timeline, count int, fixed bool) (edits []sim.Edit) {
	p := newProcess(t)
	p.freeNS[0] = p.nowNS + 8*ms
	steps(count, func() {
		p.sync()
		edits = append(edits, sim.Edit{Change: sim.Shorten, IDs: []int32{p.launch(0, pick(fixed, 1*ms, 8*ms))}, Keep: 1.0 / 8})
	}, p)
	return edits
}

func TestFourTracedStepsPredictTheFixedProgram(t *testing.T) {
	for name, run := range map[string]program{
		"a faster loader": training(true, false, false),
		"faster kernels":  training(false, true, false),
		"no sync, so that the GPU hides the loader":  training(false, false, true),
		"faster kernels uncover the loader":          training(false, true, true),
		"all three fixes":                            training(true, true, true),
		"a second stream limits the gain":            forkAndJoin(true),
		"the same without sync records":              forkAndJoin(false),
		"two threads that take turns":                backwardThread,
		"the queue limits how far the host can lead": fullQueue,
		"the slowest rank gains up to the next":      ranks(2*ms, 9*ms, 6*ms, 4*ms),
		"a rank that waits gains nothing":            ranks(1*ms, 4*ms, 9*ms),
		"a wait for work from before the recording":  waitsFirst,
		"a straggler":                           straggler,
		"compute hides a transfer":              transfer(2 * ms),
		"compute hides only part of a transfer": transfer(5 * ms),
	} {
		t.Run(name, func(t *testing.T) {
			var timeline sim.Timeline
			edits := run(&timeline, 4, false)
			for _, edit := range edits {
				if err := timeline.Validate(edit); err != nil {
					t.Fatal(err)
				}
			}
			model := sim.New(&timeline)
			if model.ReplayErrorPct > 0.1 {
				t.Errorf("the unchanged replay is %.2f%% off", model.ReplayErrorPct)
			}
			expectNear(t, "the step", model.Replay(nil).StepNS, measuredStepNS(run, false), 1)
			expectNear(t, "the step with the fix", model.Replay(edits).StepNS, measuredStepNS(run, true), 1)
		})
	}
}

func TestARunWithoutStepsIsReplayedOnce(t *testing.T) {
	var timeline sim.Timeline
	edits := training(false, true, false)(&timeline, 3, false)
	timeline.Processes[0].Steps = nil
	model := sim.New(&timeline)
	if result := model.Replay(edits); result.StepNS != 0 {
		t.Errorf("a step takes %v ns", result.StepNS)
	}
	// Two loads lie between the first kernel and the last.
	expectNear(t, "the run", model.Replay(nil).TotalNS, 3*4*ms+2*3*ms, 1)
	expectNear(t, "the run with the fix", model.Replay(edits).TotalNS, 3*1*ms+2*3*ms, 1)
}

func TestAWaitThatTheTraceDoesNotExplainShowsAsAnError(t *testing.T) {
	var timeline sim.Timeline
	p := newProcess(&timeline)
	for range 10 {
		p.launch(0, 3*ms)
		p.freeNS[0] += 1 * ms // another process has the GPU
	}
	expectNear(t, "the error", sim.New(&timeline).ReplayErrorPct, 100*9.0/39, 1)
}

func TestAnUnexplainedWaitCountsAlsoWhereTheHostSetsThePace(t *testing.T) {
	var timeline sim.Timeline
	p := newProcess(&timeline)
	p.launch(0, 1*ms)
	p.freeNS[0] += 6 * ms
	p.launch(0, 1*ms)
	p.work(9 * ms)
	p.launch(0, 1*ms)
	expectNear(t, "the error", sim.New(&timeline).ReplayErrorPct, 60, 1)
}

func TestTheProfilerSlowsDispatchingButNotOtherWork(t *testing.T) {
	stepNS := func(profiler sim.Profiler, stallNS int64) float64 {
		var timeline sim.Timeline
		p := newProcess(&timeline)
		timeline.Processes[0].Profiler = profiler
		steps(4, func() {
			p.work(stallNS)
			for range 100 {
				timeline.Threads[0].Operators = append(timeline.Threads[0].Operators, p.nowNS)
				p.work(25 * us)
				p.launch(0, 2*us)
			}
		}, p)
		return sim.New(&timeline).Replay(nil).StepNS
	}
	unknown, cupti, pytorch := stepNS(sim.NoProfiler, 0), stepNS(sim.CUPTI, 0), stepNS(sim.PyTorch, 0)
	expectNear(t, "the step without a profiler", unknown, 3*ms, 0.1)
	expectNear(t, "the step under CUPTI", cupti, 0.82*3*ms, 5)
	expectNear(t, "the step under torch.profiler", pytorch, 0.6*3*ms, 5)
	expectNear(t, "what a stall adds", stepNS(sim.PyTorch, 20*ms)-pytorch, 20*ms, 1)
}

func TestAGraphRemovesLaunchesButNotSyncsOrStalls(t *testing.T) {
	var timeline sim.Timeline
	p := newProcess(&timeline)
	steps(4, func() {
		p.work(2 * ms)
		for range 200 {
			p.launch(0, 5*us)
			p.work(20 * us)
		}
		p.sync()
	}, p)
	model := sim.New(&timeline)
	expectNear(t, "the step", model.Replay(nil).StepNS, 2*ms+200*25*us, 1)
	expectNear(t, "the step in a graph", model.Replay([]sim.Edit{{Change: sim.Capture, NS: ms}}).StepNS, 2*ms+200*5.3*us, 2)
}

func TestReplacedOpIgnoresWhatOtherFixesDoToIt(t *testing.T) {
	var timeline sim.Timeline
	ops := []int32{newProcess(&timeline).launch(0, ms)}
	edits := []sim.Edit{{Change: sim.Replace, IDs: ops, Keep: 2}, {Change: sim.Shorten, IDs: ops, Keep: 0.5}}
	expectNear(t, "the time", sim.New(&timeline).Replay(edits).TotalNS, 2*ms, 1)
}

func TestDelaysOfMinutesKeepEveryNanosecond(t *testing.T) {
	const kernelNS, stallNS = 100_000*ms + 2, 200_000*ms + 1
	var timeline sim.Timeline
	p := newProcess(&timeline)
	ops := []int32{p.launch(0, kernelNS)}
	p.work(stallNS)
	ops = append(ops, p.launch(0, kernelNS))
	model := sim.New(&timeline)
	for _, keep := range []float64{0, 0.5, 1} {
		got := model.Replay([]sim.Edit{{Change: sim.Shorten, IDs: ops, Keep: keep}}).TotalNS
		expectNear(t, "the time", got, callNS+stallNS+keep*kernelNS, 0)
	}
}

func TestEditsAreChecked(t *testing.T) {
	var timeline sim.Timeline
	newProcess(&timeline).launch(0, ms)
	for _, edit := range []sim.Edit{
		{Change: "delete"}, {Change: sim.Shorten, IDs: []int32{1}}, {Change: sim.Unblock, IDs: []int32{-1}}, {Change: sim.Shorten, Keep: -1},
	} {
		if timeline.Validate(edit) == nil {
			t.Errorf("%+v is accepted", edit)
		}
	}
}
