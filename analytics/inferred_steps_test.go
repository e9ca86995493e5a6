package analytics_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// trainingStep adds a step of 3 ms: a stall of 2 ms, ten kernels and a sync. It returns the step's end.
func (l *timeline) trainingStep(at int64) int64 {
	for i, name := range strings.Fields("embed sgemm relu sgemm relu loss sgemm relu_backward sgemm multi_tensor_apply_kernel<Adam>") {
		l.kernel(name, at+2000+10*int64(i), at+2008+99*int64(i), at+2106+99*int64(i))
	}
	l.call(schemas.HostAPI, "cudaStreamSynchronize", at+2100, at+3000)
	return at + 3000
}

// evaluation adds 10 ms of forward passes, and returns their end.
func (l *timeline) evaluation(at int64) int64 {
	for range 5 {
		for i, name := range strings.Fields("embed sgemm relu sgemm accuracy") {
			l.kernel(name, at+1700+10*int64(i), at+1708+58*int64(i), at+1765+58*int64(i))
		}
		l.call(schemas.HostAPI, "cudaStreamSynchronize", at+1750, at+2000)
		at += 2000
	}
	return at
}

func expectStepsOf3MS(t *testing.T, r schemas.Report, count int, inferred bool) {
	t.Helper()
	if len(r.Steps) != count || slices.ContainsFunc(r.Steps, func(s schemas.StepTime) bool { return math.Abs(float64(s.DurationNS)-3e6) > 1e4 }) {
		t.Errorf("want %d steps of 3 ms, got %v", count, r.Steps)
	}
	if math.Abs(r.StepMS.V-3) > 0.03 {
		t.Errorf("step_ms is %v", r.StepMS)
	}
	if noted := strings.Contains(fmt.Sprint(r.Notes), "inferred"); noted != inferred {
		t.Errorf("the notes are %v", r.Notes)
	}
	if finding, _ := findingOf(r, "input_stall"); math.Abs(finding.SavingPct.V-64) > 2 {
		t.Errorf("the stall of 2 ms saves %v%%", finding.SavingPct)
	}
}

func TestEvaluationBetweenStepsIsNoPartOfThem(t *testing.T) {
	c := hubtest.Open(t)
	for _, marked := range []bool{false, true} {
		scope := storeRun(t, c, fmt.Sprint("marked-", marked), func(l *timeline) {
			at := int64(0)
			for step := 1; step <= 30; step++ {
				if marked {
					l.call(schemas.HostAnnotation, fmt.Sprint("step ", step), at, at+3000)
				}
				if at = l.trainingStep(at); step%10 == 0 {
					at = l.evaluation(at)
				}
			}
		})
		expectStepsOf3MS(t, report(t, c, scope), 30, !marked)
	}
}

func TestSteadyStateIsTheRangeOfTheInferredSteps(t *testing.T) {
	c := hubtest.Open(t)
	scope := storeRun(t, c, "r", func(l *timeline) {
		l.kernel("init", 0, 8, 100)
		at := l.trainingStep(1000) + 500_000 // the pause follows the last new name
		for range 21 {
			at = l.trainingStep(at)
		}
		l.evaluation(at)
	})
	scope.Steady = true
	r := report(t, c, scope)
	expectStepsOf3MS(t, r, 20, true)
	if p := r.Phases; p.FromNS.V != 507e6 || p.SteadyNS.V != 59_997_000 || p.StartupOps != 21 || p.LaterNS.V != 10e6 {
		t.Errorf("the phases are %+v", p)
	}
}

func TestEachWindowOfADutyCycleHasTheSameInferredSteps(t *testing.T) {
	c := hubtest.Open(t)
	scope := storeRun(t, c, "r", func(l *timeline) {
		for window := int64(0); window < 300_000; window += 100_000 {
			at := window
			for range 4 {
				at = l.trainingStep(at)
			}
			l.call(schemas.HostPause, "pause", at+100, window+101_000)
		}
	})
	// The pauses cut the first step of the later windows.
	expectStepsOf3MS(t, report(t, c, scope), 10, true)
}

func TestCompareTakesNoTokenForAStep(t *testing.T) {
	c := hubtest.Open(t)
	for run, sync := range map[string]bool{"before": true, "after": false} {
		storeRun(t, c, run, func(l *timeline) {
			p := &program{timeline: l}
			for range 30 {
				for range 10 {
					p.launch("embed", 100)
					p.launch("sgemm", 100)
				}
				if sync {
					p.sync("cudaStreamSynchronize")
				}
			}
		})
	}
	result, err := c.Compare(t.Context(), schemas.CompareRequest{Before: "before", After: "after"})
	hubtest.Must(t, err)
	if total := result.Changes[0]; total.Per != "run" || !strings.Contains(fmt.Sprint(result.Warnings), "compared whole") {
		t.Errorf("the total is %+v, and the warnings are %v", total, result.Warnings)
	}
}

func TestRanksGetTheSameInferredSteps(t *testing.T) {
	c := hubtest.Open(t)
	// Only rank 1 has a first step that differs from the others.
	rank := func(firstKernels string) func(*timeline) {
		return func(l *timeline) {
			p := &program{timeline: l}
			for step := range 9 {
				kernels := "embed sgemm relu sgemm"
				if step == 0 {
					kernels = firstKernels
				}
				for name := range strings.FieldsSeq(kernels) {
					p.launch(name, 200)
				}
				p.launch("ncclDevKernel_AllReduce", 100)
				p.launch("multi_tensor_apply_kernel<Adam>", 89)
				p.sync("cudaStreamSynchronize")
			}
		}
	}
	r := report(t, c, storeRun(t, c, "r", rank("embed sgemm relu sgemm"), rank("a b c d")))
	if len(r.Steps) != 8 || slices.ContainsFunc(r.Steps, func(s schemas.StepTime) bool { return s.Slowest == nil }) || math.Abs(r.StepMS.V-1) > 0.01 {
		t.Errorf("a step takes %v ms, and the steps are %v", r.StepMS, r.Steps)
	}
}

func TestOnlyAMarkShowsAStallBeforeTheFirstCall(t *testing.T) {
	c := hubtest.Open(t)
	for marked, want := range map[bool]string{false: "in 9 stalls", true: "in 10 stalls"} {
		r := report(t, c, storeRun(t, c, fmt.Sprint("marked-", marked), func(l *timeline) {
			for at := int64(0); at < 30_000; at = l.trainingStep(at) {
				if marked {
					l.call(schemas.HostAnnotation, "step", at, at+3000)
				}
			}
		}))
		if f := mustFind(t, r, "input_stall"); !strings.Contains(f.Evidence, want) {
			t.Errorf("want %q in %s", want, f.Evidence)
		}
	}
}

func TestTheNoteCountsTheStepsOfTheWarmUp(t *testing.T) {
	c := hubtest.Open(t)
	scope := storeRun(t, c, "r", func(l *timeline) {
		at := l.trainingStep(l.trainingStep(0)) + 50_000
		for range 21 {
			at = l.trainingStep(at)
		}
	})
	for _, scope.Steady = range []bool{false, true} {
		if r := report(t, c, scope); len(r.Steps) != 20 || !strings.Contains(fmt.Sprint(r.Notes), "The first 3 are left out as warm-up") {
			t.Errorf("%d steps, with the notes %v", len(r.Steps), r.Notes)
		}
	}
}
