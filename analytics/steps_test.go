package analytics_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// stepPlan is one step: the host does something else for hostUS, and then the GPU runs some products and a collective.
type stepPlan struct {
	annotation                          string
	hostKind                            schemas.HostKind
	hostName                            string
	hostUS, products, productUS, waitUS int64
}

var usualStep = stepPlan{products: 4, productUS: 2000, waitUS: 2000}

func stepsOf(plans ...stepPlan) func(*timeline) {
	return func(l *timeline) {
		var at int64
		for i, plan := range plans {
			start := at
			if plan.hostName != "" {
				l.call(plan.hostKind, plan.hostName, at, at+plan.hostUS)
			}
			at += plan.hostUS
			for range plan.products {
				l.kernel("gemm", at, at, at+plan.productUS)
				l.call(schemas.HostAPI, "cudaStreamSynchronize", at+5, at+plan.productUS)
				at += plan.productUS
			}
			l.kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL", at, at, at+plan.waitUS)
			l.call(schemas.HostAPI, "cudaStreamSynchronize", at+5, at+plan.waitUS)
			at += plan.waitUS
			if plan.annotation == "" {
				plan.annotation = fmt.Sprint("ProfilerStep#", i+1)
			}
			l.call(schemas.HostAnnotation, plan.annotation, start, at)
		}
	}
}

func changedStep(change func(*stepPlan)) stepPlan {
	plan := usualStep
	change(&plan)
	return plan
}

func TestSlowestStepSaysWhy(t *testing.T) {
	c := hubtest.Open(t)
	onHost := func(kind schemas.HostKind, name string) func(*stepPlan) {
		return func(p *stepPlan) { p.hostKind, p.hostName, p.hostUS = kind, name, 4000 }
	}
	const slow = "Step 3 was the slowest, at 14.0 ms against a median of 10.0 ms: "
	const idle = slow + "the GPU was idle for 4.00 ms longer, while the host "
	for i, test := range []struct {
		change func(*stepPlan)
		want   string
	}{
		{func(p *stepPlan) { p.productUS += 200 }, "The steps are alike: the slowest takes 8.0% longer than the median."},
		{func(p *stepPlan) { p.productUS += 1000 }, slow + "`gemm` took 4.00 ms longer."},
		{func(p *stepPlan) { p.products += 2 }, slow + "the GPU ran 7 ops instead of 5, with 4.00 ms more in `gemm`."},
		{func(p *stepPlan) { p.waitUS += 4000 }, slow + "collectives took 4.00 ms longer, waiting for another rank or the network."},
		{onHost(schemas.HostAnnotation, "checkpoint"), idle + "was in `checkpoint`."},
		{onHost(schemas.HostAPI, "cudaMalloc"), idle + "allocated memory in `cudaMalloc`."},
		{onHost("", ""), idle + "made no GPU calls."},
	} {
		r := report(t, c, storeRun(t, c, fmt.Sprint("r", i), stepsOf(usualStep, usualStep, changedStep(test.change), usualStep)))
		if got := r.SlowestStep; got.Text != test.want || got.Step != 3 || got.Slow != (i > 0) || r.Balance != nil {
			t.Errorf("got %+v, want %q", got, test.want)
		}
	}
}

func TestRanksAreComparedByTheirTimeOutsideCollectives(t *testing.T) {
	c := hubtest.Open(t)
	late, waiting := changedStep(func(p *stepPlan) { p.productUS += 1000 }), changedStep(func(p *stepPlan) { p.waitUS += 4000 })
	loading := changedStep(func(p *stepPlan) { p.hostKind, p.hostName, p.hostUS = schemas.HostAnnotation, "load", 4000 })
	always := func(plan stepPlan) func(*timeline) { return stepsOf(plan, plan, plan, plan) }
	once := func(plan stepPlan) func(*timeline) { return stepsOf(usualStep, usualStep, plan, usualStep) }
	unmarked := func(plan stepPlan, steps int) func(*timeline) {
		plan.annotation = "work"
		return stepsOf(slices.Repeat([]stepPlan{plan}, steps)...)
	}
	const rank1 = "The slowest of 3 GPUs is rank 1, device 0 on node1, which "
	for name, test := range map[string]struct {
		others, second func(*timeline)
		stepUS         int64
		want           string
	}{
		"alike": {always(usualStep), always(usualStep), 10000,
			"None of the 3 GPUs holds the others up: the slowest spends 0 ns more of a step outside collectives than the median GPU."},
		"kernel": {always(waiting), always(late), 14000,
			rank1 + "spends 4.00 ms more of a step outside collectives than the median GPU: `gemm` took 4.00 ms longer."},
		"loader": {always(waiting), always(loading), 14000,
			rank1 + "spends 4.00 ms more of a step outside collectives than the median GPU: the GPU was idle for 4.00 ms longer, while the host was in `load`."},
		"once": {once(waiting), once(late), 11000,
			rank1 + "spends 1.00 ms more of a step outside collectives than the median GPU: `gemm` took 1.00 ms longer. It is slow in 1 of 4 steps."},
		"inferred steps": {unmarked(waiting, 4), unmarked(late, 4), 14000,
			rank1 + "spends 4.00 ms more of a step outside collectives than the median GPU: `gemm` took 4.00 ms longer."},
		"no steps": {unmarked(waiting, 2), unmarked(late, 2), 0, rank1 + "waits 8.00 ms less in collectives than the median GPU: `gemm` took 8.00 ms longer."},
	} {
		r := report(t, c, storeRun(t, c, name, test.others, test.second, test.others))
		if r.Balance.Text != test.want || (r.Balance.Slowest == nil) != (name == "alike") || len(r.Balance.GPUs) != 3 {
			t.Errorf("%s: got %+v, want %q", name, r.Balance, test.want)
		}
		for rank, gpu := range r.Balance.GPUs {
			if gpu.Rank.V != int32(rank) || gpu.StepNS.V != 1000*test.stepUS {
				t.Errorf("%s: rank %d has %+v", name, rank, gpu)
			}
		}
		if name == "once" && !strings.HasSuffix(r.SlowestStep.Text, ": at rank 1, device 0 on node1, `gemm` took 4.00 ms longer.") {
			t.Errorf("the slowest step is not blamed on rank 1: %s", r.SlowestStep.Text)
		}
	}
}

func TestVLLMStepsAreSummedByPhase(t *testing.T) {
	c := hubtest.Open(t)
	for name, annotations := range map[string][3]string{
		"tokens": {"execute_context_2(900)_generation_0(0)", "execute_context_1(50)_generation_2(2)", "execute_context_0(0)_generation_3(3)"},
		"detailed": {
			"execute_900_context_2(sq900sk900sqsq1sqsk1)_generation_0(sq0sk0sqsq0sqsk0)",
			"execute_52_context_1(sq50sk50sqsq1sqsk1)_generation_2(sq2sk902sqsq2sqsk902)",
			"execute_3_context_0(sq0sk0sqsq0sqsk0)_generation_3(sq3sk955sqsq3sqsk955)",
		},
		"requests": {"execute_new_2_cached_0", "execute_new_1_cached_2", "execute_new_0_cached_3"},
	} {
		step := func(phase int, products int64) stepPlan {
			return changedStep(func(p *stepPlan) { p.annotation, p.products = annotations[phase], products })
		}
		r := report(t, c, storeRun(t, c, name, stepsOf(step(0, 19), step(1, 9), step(2, 4), step(2, 4), step(2, 4))))
		want, reason := []schemas.ServingPhase{
			{Phase: "prefill", Steps: 1, TotalNS: 40e6, MedianNS: 40e6, MeanRequests: 2, Tokens: some64(900)},
			{Phase: "mixed", Steps: 1, TotalNS: 20e6, MedianNS: 20e6, MeanRequests: 3, Tokens: some64(52)},
			{Phase: "decode", Steps: 3, TotalNS: 30e6, MedianNS: 10e6, MeanRequests: 3, Tokens: some64(9)},
		}, "it prefilled 900 tokens instead of 0"
		if name == "requests" {
			for i := range want {
				want[i].Tokens, reason = schemas.Opt[int64]{}, "it prefilled, and the median step only decoded"
			}
		}
		if diff := cmp.Diff(want, r.Serving); diff != "" || !strings.Contains(r.SlowestStep.Text, reason) {
			t.Errorf("%s: %s\n%s", name, r.SlowestStep.Text, diff)
		}
	}
}

func TestVLLMWithoutBatchAnnotationsStillHasSteps(t *testing.T) {
	c := hubtest.Open(t)
	for name, test := range map[string]struct {
		kind          schemas.HostKind
		mark          string
		markUS, steps int64
	}{
		"frames": {schemas.HostPython, "vllm/v1/worker/gpu_model_runner.py(2907): execute_model", 900, 4},
		"scopes": {schemas.HostAnnotation, "gpu_model_runner: preprocess", 50, 3}, // the last step's end is unknown
	} {
		r := report(t, c, storeRun(t, c, name, func(l *timeline) {
			for at := int64(0); at < 4000; at += 1000 {
				l.call(test.kind, test.mark, at, at+test.markUS)
				l.kernel("gemm", at+100, at+110, at+1000)
			}
		}))
		if int64(len(r.Steps)) != test.steps || r.Steps[test.steps-1].DurationNS != 1e6 || r.Serving != nil {
			t.Errorf("%s: got %+v and %+v", name, r.Steps, r.Serving)
		}
	}
}

func TestVLLMIsAdvisedOnItsSettingsAndNotOnItsCode(t *testing.T) {
	c := hubtest.Open(t)
	for mark, want := range map[string]struct {
		smallGrid bool
		stall     string
	}{
		"step":                                 {true, "another thread"},
		"execute_context_0(0)_generation_3(3)": {false, "--async-scheduling"},
	} {
		r := report(t, c, storeRun(t, c, mark[:4], func(l *timeline) {
			for at := int64(0); at < 40000; at += 5000 {
				l.call(schemas.HostAnnotation, mark, at, at+5000)
				sized(l.kernel("route", at+2000, at+2010, at+4990), 2, 256, 32, 0)
				l.call(schemas.HostAPI, "cudaStreamSynchronize", at+2005, at+4995)
			}
		}))
		actions := map[string]string{}
		for _, f := range r.Findings {
			actions[f.Rule] = f.Action
		}
		if _, advised := actions["small_grid"]; advised != want.smallGrid || !strings.Contains(actions["input_stall"], want.stall) {
			t.Errorf("%s: got %q", mark, actions)
		}
	}
}
