package analytics_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// withRanges adds ranges of no length to each rank, which change nothing but what the program is taken for.
func withRanges(builders ranks, names ...string) (marked ranks) {
	for _, build := range builders {
		marked = append(marked, func(l *timeline) {
			build(l)
			for _, name := range names {
				l.call(schemas.HostAnnotation, name, 0, 0)
			}
		})
	}
	return marked
}

const jitStep = "XlaModule:#hlo_module=jit_step,program_id=3#"

func TestJAXProgramsGetAdviceThatTheyCanFollow(t *testing.T) {
	c := hubtest.Open(t)
	inRange := func(name string) ranks {
		return gapBetweenKernels(2000, func(l *timeline) { l.call(schemas.HostAnnotation, name, 10, 2900) })
	}
	repeat := func(kernels ...string) ranks {
		return ranks{func(l *timeline) {
			for range 4 {
				for _, name := range kernels {
					l.then(name, 100)
				}
				l.then("other", 1)
			}
		}}
	}
	reductions := ranks{func(l *timeline) {
		l.kernel("k", 0, 5, 1000)
		for range 40 {
			l.then("ncclDevKernel_AllReduce", 20)
		}
		l.call(schemas.HostAnnotation, "Thunk:#name=transpose(jvp(Dense))/dot_general,hlo_op=dot.1#", 0, 0)
	}}
	foreign := regexp.MustCompile(`torch|DataLoader|DistributedData|autocast|\bcuda[A-Z]|cublas|cuBLAS|nvtx|threads per block|--emit`)
	for i, test := range []struct {
		rule, advice string // Without advice, the rule must stay quiet.
		run          ranks
	}{
		{"input_stall", "jax.device_put", inRange("next_batch")},
		{"input_stall", "jax.profiler.TraceAnnotation", gapBetweenKernels(2000, func(*timeline) {})},
		{"startup", "jax_explain_cache_misses", inRange("backend_compile_and_load")},
		{"host_sync", "block_until_ready", gapBetweenKernels(500, apiCall("cuStreamSynchronize", 10, 1005))},
		{"launch_bound", "jax.lax.scan", gapBetweenKernels(500, apiCall("cudaLaunchKernel", 700, 710))},
		{"alloc_churn", "XLA_PYTHON_CLIENT_ALLOCATOR", allocations("cudaMalloc", "cudaFree", "cudaMalloc")},
		{"pageable_copy", "pinned_host", copyAndCompute("pageable", 6000, 6000)},
		{"exposed_copy", "jax.device_put", copyAndCompute("pinned", 1000, 1000)},
		{"exposed_communication", "latency_hiding_scheduler", collective(3000)},
		{"small_collectives", "combine_threshold_bytes", reductions},
		{"no_tensor_cores", "jax_default_matmul_precision", singleKernel("sm80_xmma_gemm_f32f32_f32f32_f32_nn", 4096, 256, 32, 0)},
		{"mixed_precision", "jnp.bfloat16", singleKernel("sm80_xmma_gemm_f32f32_tf32f32_f32_nn", 4096, 256, 32, 0)},
		{"layout", "conv_general_dilated", repeat("cudnn::nchwToNhwcKernel", "cudnn_fprop")},
		{"low_bandwidth", "donate_argnums", deviceCopy(510)},
		{"fusion", "jax.jit", repeat("wrapped_add", "wrapped_tanh")},
		{"small_grid", "", singleKernel("sort_4", 16, 1024, 32, 0)},
		{"small_blocks", "", singleKernel("sort_4", 4096*8, 8, 32, 0)},
		{"low_occupancy", "", singleKernel("sort_4", 4096, 256, 32, 120_000)},
	} {
		r := report(t, c, storeRun(t, c, fmt.Sprint("case ", i), withRanges(test.run, jitStep)...))
		if f, fired := findingOf(r, test.rule); fired != (test.advice != "") || !strings.Contains(f.Action, test.advice) {
			t.Errorf("%s: want %q, got %q", test.rule, test.advice, f.Action)
		}
		for _, f := range r.Findings {
			if word := foreign.FindString(f.Action); word != "" {
				t.Errorf("%s: %s speaks of %s: %s", test.rule, f.Rule, word, f.Action)
			}
		}
	}
}

func TestJAXIsToldFromOtherPrograms(t *testing.T) {
	c := hubtest.Open(t)
	for i, test := range []struct {
		kernel string
		ranges []string
		jax    bool
	}{
		{"loop_add_fusion_12", nil, true},
		{"input_reduce_fusion", nil, true},
		{"wrapped_subtract", nil, true},
		{"nvjet_tst", []string{jitStep}, true},
		// A JAX program may load its data with TensorFlow.
		{"loop_add_fusion", []string{jitStep, "EagerExecute"}, true},
		{"loop_add_fusion", []string{"XlaModule:#hlo_module=a_inference_step_12__.40,program_id=1#"}, false},
		{"loop_add_fusion", []string{"XlaModule:#hlo_module=SyncTensorsGraph.7,program_id=1#"}, false},
		{"loop_add_fusion", []string{"aten::add"}, false},
		{"loop_add_fusion(float*)", nil, false},
		{"wrapped_phase", nil, false},
	} {
		run := gapBetweenKernels(500, func(l *timeline) { l.ops[0].Name = test.kernel; apiCall("cudaLaunchKernel", 700, 710)(l) })
		f, fired := findingOf(report(t, c, storeRun(t, c, fmt.Sprint("case ", i), withRanges(run, test.ranges...)...)), "launch_bound")
		if !fired || strings.Contains(f.Action, "jax.jit") != test.jax {
			t.Errorf("%v: got %q", test, f.Action)
		}
	}
}

// The recorded loop passes a NumPy batch of 64 MiB to a jitted function, and calls float() on each loss. Of a step's
// 19.3 ms, 14 go to staging the batch.
func TestJAXRecordingNamesItsCauses(t *testing.T) {
	c := hubtest.Open(t)
	r := report(t, c, importFile(t, c, "testdata/jax_train.trace.json.gz", "jax"))
	if f := mustFind(t, r, "input_stall"); !near(f.SavingPct, 100*14/19.3, 3) || !strings.Contains(f.Action, "NumPy arguments") {
		t.Errorf("%v: %s %s", f.SavingPct, f.Evidence, f.Action)
	}
	if f := mustFind(t, r, "host_sync"); !strings.Contains(f.Evidence, "`np.asarray(jax.Array)` made it wait 4 times") {
		t.Error(f.Evidence)
	}
	rows, err := c.SQL(t.Context(), schemas.Query{SQL: `SELECT string_agg(text, ', ' ORDER BY text) FROM (
		SELECT concat_ws(' ', g.kind, h.name, count(launch_start_ns)) AS text
		FROM gpu_ops AS g LEFT JOIN host_ops AS h ON h.kind = 'operator' AND g.external_id = h.external_id GROUP BY g.kind, h.name)`})
	hubtest.Must(t, err)
	if got := rows.Rows[0][0].String(); got != "kernel jit(multiply)/mul 4, kernel jit(subtract)/sub 4, kernel jit__lambda 60, memcpy 12, memset jit__lambda 20" {
		t.Error(got)
	}
}

func TestSampledStacksTellJAXFromTensorFlow(t *testing.T) {
	c := hubtest.Open(t)
	for file, jax := range map[string]bool{"jax/_src/pjit.py": true, "tensorflow/python/eager/execute.py": false} {
		kernel := map[bool]string{true: "nvjet_tst", false: "loop_add_fusion"}[jax]
		f := mustFind(t, report(t, c, storeScript(t, c, file, func(s *script) {
			s.in(s.busy(3000), own(5, "batch = next(batches)"))
			s.in(func() { s.hostAt += 200; s.launch(kernel, 500) }, own(6, "step(batch)"), library(file, "call"))
		})), "input_stall")
		if strings.Contains(f.Action, "jax.device_put") != jax {
			t.Errorf("%s: %s", file, f.Action)
		}
	}
}

func TestLaunchesCapturedIntoAGraphAreNotLost(t *testing.T) {
	c := hubtest.Open(t)
	for next, lost := range map[string]bool{"cuGraphLaunch": false, "cuLaunchKernel": true} {
		r := report(t, c, storeRun(t, c, next, loop(func(p *program) {
			p.hostAt += 10
			p.call(schemas.HostAPI, "cudaLaunchKernelExC", p.hostAt-5, p.hostAt).Correlation = some64(1000 + p.hostAt)
			p.launch("loop_add_fusion", 100)
			p.host[len(p.host)-1].Name = next
		})...))
		if strings.Contains(fmt.Sprint(r.Notes), "no matching kernel") != lost {
			t.Errorf("before %s: %v", next, r.Notes)
		}
	}
}

func TestALiveJAXProgramsWaitForAResultIsASync(t *testing.T) {
	c := hubtest.Open(t)
	value := library("jax/_src/array.py", "ArrayImpl._value")
	for name, test := range map[string]struct {
		frames []schemas.StackFrame
		rule   string
	}{
		"float":    {[]schemas.StackFrame{own(7, "float(loss)"), library("jax/_src/array.py", "ArrayImpl.__float__"), value}, "host_sync"},
		"logged":   {[]schemas.StackFrame{own(7, "log.info(loss)"), library("loguru/_logger.py", "Logger.info"), value}, "host_sync"},
		"method":   {[]schemas.StackFrame{own(7, "loss.block_until_ready()")}, "host_sync"},
		"indexing": {[]schemas.StackFrame{own(7, "x[rows]"), library("jax/_src/array.py", "ArrayImpl.__getitem__")}, "input_stall"},
	} {
		// The GPU works for 3 ms of the wait, which could overlap the 0.9 ms before the next launch.
		r := report(t, c, storeScript(t, c, name, func(s *script) {
			s.in(func() { s.hostAt += 900; s.launch("loop_add_fusion", 3000) }, own(6, "loss = update(x)"), library("jax/_src/pjit.py", "call"))
			s.in(s.busy(3100), test.frames...)
			s.in(s.launches(1, "loop_copy_fusion"), test.frames...)
		}))
		f := mustFind(t, r, test.rule)
		if _, both := findingOf(r, map[string]string{"host_sync": "input_stall", "input_stall": "host_sync"}[test.rule]); both ||
			!near(f.SavingPct, 25, 2) || f.Where[0].Line != some32(7) {
			t.Errorf("%s: the findings are %.600v", name, fmt.Sprint(r.Plan, f.SavingPct, f.Where, both))
		}
	}
}

func TestFasterKernelsShortenALiveJAXProgramsWait(t *testing.T) {
	c := hubtest.Open(t)
	value := []schemas.StackFrame{own(7, "float(loss)"), library("jax/_src/array.py", "ArrayImpl._value")}
	r := report(t, c, storeScript(t, c, "waits", func(s *script) {
		s.in(func() { s.hostAt += 400; s.launch("ampere_sgemm_128x64_nn", 9500) }, own(6, "loss = update(x)"), library("jax/_src/pjit.py", "call"))
		s.in(s.busy(9600), value...)
		s.in(s.launches(1, "loop_copy_fusion"), value...)
	}))
	if f := mustFind(t, r, "no_tensor_cores"); f.SavingPct.V < 60 {
		t.Errorf("a product that takes 95%% of a step and is waited for saves %v%% with tensor cores", f.SavingPct)
	}
}

func TestJAXIsNotToldToTurnOnTheGraphsThatItUses(t *testing.T) {
	c := hubtest.Open(t)
	for call, told := range map[string]bool{"cuGraphLaunch": false, "cuLaunchKernel": true} {
		f := mustFind(t, report(t, c, storeRun(t, c, call, func(l *timeline) {
			p := &program{timeline: l}
			for n := range 24 {
				p.hostAt += 200
				if p.launch("loop_add_fusion", 10); n%4 == 0 {
					p.host[len(p.host)-1].Name = call
				}
			}
		})), "launch_bound")
		if strings.Contains(f.Action, "XLA_FLAGS") != told {
			t.Errorf("with %s: %s", call, f.Action)
		}
	}
}
