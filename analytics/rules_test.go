package analytics_test

import (
	"database/sql"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

type ranks = []func(*timeline)

// gapBetweenKernels builds two kernels of 1 ms with a gap of the given length, because the second is launched late.
func gapBetweenKernels(length int64, meanwhile func(*timeline)) ranks {
	return ranks{func(l *timeline) {
		l.kernel("a", 0, 0, 1000)
		meanwhile(l)
		l.kernel("b", 990+length, 1000+length, 2000+length)
	}}
}

func apiCall(name string, start, end int64) func(*timeline) {
	return func(l *timeline) { l.call(schemas.HostAPI, name, start, end) }
}

// singleKernel builds a run with a single kernel of 10 ms.
func singleKernel(name string, blocks, threads, registers, sharedBytes int32) ranks {
	return ranks{func(l *timeline) { sized(l.kernel(name, 0, 0, 10_000), blocks, threads, registers, sharedBytes) }}
}

// allocations builds kernels of 0.5 ms, with one of the calls, for as long, between each two.
func allocations(calls ...string) ranks {
	return ranks{func(l *timeline) {
		l.kernel("k", 0, 5, 500)
		for _, call := range calls {
			at := l.now()
			l.call(schemas.HostAPI, call, at, at+500)
			l.kernel("k", at+500, at+505, at+1000)
		}
	}}
}

// slowLaunch builds two kernels of 1 ms. The second launch takes 0.5 ms, most of it in an overhead record.
func slowLaunch(overhead string) ranks {
	return ranks{func(l *timeline) {
		l.kernel("a", 0, 5, 1005)
		l.kernel("b", 1000, 1505, 2505).LaunchEndNS.V = 1_500_000
		l.host[len(l.host)-1].EndNS = 1_500_000
		l.call(schemas.HostOverhead, overhead, 1005, 1495)
	}}
}

// copyAndCompute copies 50 MB, which takes 1 ms from pinned memory.
func copyAndCompute(memory string, copyEnd, kernelStart int64) ranks {
	return ranks{func(l *timeline) {
		l.memcpy("HtoD", memory, 50e6, 0, copyEnd)
		if kernel := l.kernel("k", 0, kernelStart, kernelStart+4000); kernelStart < copyEnd {
			kernel.Stream = some64(8)
		}
	}}
}

// allReduces builds two ranks that take four steps of 1 ms. In each step, the rank that late returns computes for 900 µs, and the other for 500.
func allReduces(late func(step int64) int) (both ranks) {
	for rank := range 2 {
		both = append(both, func(l *timeline) {
			l.steps(4, 1000, func(step, at int64) {
				done := at + 500
				if late(step) == rank {
					done = at + 900
				}
				l.kernel("k", at, at, done)
				l.kernel("ncclDevKernel_AllReduce", at+10, done, at+1000)
				apiCall("cudaStreamSynchronize", at+15, at+1000)(l)
			})
		})
	}
	return both
}

func collective(start int64) ranks {
	return ranks{func(l *timeline) {
		l.kernel("k", 0, 0, 3000)
		l.kernel("multimem_all_reduce_kernel", 0, start, start+1000).Stream = some64(8)
	}}
}

func deviceCopy(length int64) ranks {
	return ranks{func(l *timeline) { l.memcpy("DtoD", "", 335e6, 0, length) }}
}

func TestEachRuleFiresAndItsNearMissStaysQuiet(t *testing.T) {
	c := hubtest.Open(t)
	loading := func(l *timeline) { l.call(schemas.HostAnnotation, "next_batch", 10, 2900) }
	late := allReduces(func(int64) int { return 1 })
	sgemm := "sm80_xmma_gemm_f32f32_f32f32_f32_nn"
	loadingCode := func(end int64) ranks {
		return gapBetweenKernels(2000, func(l *timeline) { loading(l); apiCall("cuLibraryLoadData", 20, end)(l) })
	}
	churn, growth := allocations("cudaMalloc", "cudaFree", "cudaMalloc"), allocations("cudaMalloc", "cudaMalloc", "cudaMalloc")
	tf32 := strings.Replace(sgemm, "_f32f32_f32_", "_tf32f32_f32_", 1)
	cases := []struct {
		rule string
		// savingPct is 0 for a symptom.
		savingPct, tolerance float64
		evidence             string
		fires, miss          ranks
	}{
		{"input_stall", 50, exact, "`next_batch`", gapBetweenKernels(2000, loading), loadingCode(2980)},
		{"startup", 50, exact, "`cuLibraryLoadData` did so 1 time", loadingCode(2980), loadingCode(1010)},
		{"host_sync", 20, exact, "`cudaStreamSynchronize`", gapBetweenKernels(500, apiCall("cudaStreamSynchronize", 10, 1005)), gapBetweenKernels(20, apiCall("cudaStreamSynchronize", 10, 1005))},
		{"launch_bound", 20, exact, "`b`", gapBetweenKernels(500, apiCall("cudaLaunchKernel", 700, 710)), ranks{func(l *timeline) { l.kernel("a", 0, 0, 1000); l.kernel("b", 10, 1500, 2500) }}},
		{"alloc_churn", 100 * 1500 / 3500., exact, "`cudaMalloc`", churn, allocations("cudaMalloc", "cudaFree")},
		{"alloc_churn", 100 * 1500 / 3500., exact, "3 times", churn, growth},
		{"startup", 100 * 1500 / 3500., exact, "`cudaMalloc` did so 3 times", growth, churn},
		{"startup", 20, exact, "`cudaLaunchKernel`", slowLaunch("Lazy Function Loading"), slowLaunch("Activity Buffer Request")},
		{"pageable_copy", 50, exact, "8.33 GB/s", copyAndCompute("pageable", 6000, 6000), copyAndCompute("pinned", 6000, 6000)},
		{"exposed_copy", 20, exact, "50.0 MB", copyAndCompute("pinned", 1000, 1000), copyAndCompute("pinned", 1000, 50)},
		{"exposed_communication", 25, exact, "`multimem_all_reduce_kernel`", collective(3000), collective(2050)},
		{"straggler", 40, exact, "rank 1, device 0 on node1", late, allReduces(func(step int64) int { return int(step % 2) })},
		{"small_grid", 89.85, exact, "16 blocks of 1024 threads on 132 SMs", singleKernel("k", 16, 1024, 32, 0), singleKernel("k", 264, 1024, 32, 0)},
		{"small_blocks", 79.1, exact, "only 8 threads", singleKernel("k", 4096*8, 8, 32, 0), singleKernel("k", 4096*8, 64, 32, 0)},
		{"low_occupancy", 79.1, exact, "limited by shared memory", singleKernel("k", 4096, 256, 32, 120_000), singleKernel("k", 4096, 256, 32, 110_000)},
		{"low_occupancy", 17, exact, "limited by registers", singleKernel("k", 4096, 256, 255, 0), singleKernel("flash_fwd_kernel", 4096, 256, 255, 0)},
		{"no_tensor_cores", 100 - 100/7.38, modelled, "7.38 times", singleKernel(sgemm, 4096, 256, 32, 0), singleKernel(tf32, 4096, 256, 32, 0)},
		{"mixed_precision", 50, modelled, "on 32-bit inputs", singleKernel(tf32, 4096, 256, 32, 0), singleKernel("sm80_xmma_gemm_bf16bf16_bf16f32_f32_nn", 4096, 256, 32, 0)},
		// The late rank's recording begins one step after the other's.
		{"straggler", 40, exact, "rank 1,", ranks{late[0], func(l *timeline) { late[1](l); l.ops, l.host = l.ops[2:], l.host[4:] }}, ranks{late[0], late[0]}},
		{"straggler", 40, exact, "late too: rank", ranks{late[0], late[0], late[1], func(l *timeline) { late[1](l); l.ops[1].StartNS++ }}, ranks{late[1], late[1], late[1]}},
		{"transfer_bound", 0, 0, "`Memcpy HtoD`", copyAndCompute("pinned", 7000, 7000), copyAndCompute("pinned", 6000, 6000)},
		{"small_grid", 89.85, exact, "`GammaKernel`", singleKernel("GammaKernel", 16, 1024, 32, 0), singleKernel("xmma_gemm", 100, 128, 32, 0)},
		{"fusion", 50, modelled, "`aten::mul` and `aten::tanh` ran in a row 4 times", fusableChains(1<<24, 1<<24), fusableChains(1<<24, 1<<23)},
		{"layout", 40, exact, "NHWC 12 times", convolutions("cudnn::nchwToNhwcKernel", "cudnn::nhwcToNchwKernel"), convolutions("cudnn::nhwcAddPaddingKernel", "cudnn::bn_fw_tr_1C11_NHWC")},
		{"unfused_attention", 48, modelled, "[64, 1024, 1024]", attention("[[8, 8, 1024, 1024]]"), attention("[[8, 8, 1024, 512]]")},
		// One pass makes 7 reads and writes in place of 20.
		{"unfused_optimizer", 40 * 13 / 20, modelled, "AdamW made 6 updates", adam("BinaryOpListAlphaFunctor"), adam("FusedAdamMathFunctor")},
		{"small_collectives", 20 * 0.9, exact, "40 times a step", gradientReductions(40), gradientReductions(31)},
		{"buffer_broadcast", 20, exact, "ran 6 times", broadcastAfter("CatArrayBatchedCopy"), broadcastAfter("nvjet_tst")},
		{"buffer_broadcast", 30, exact, "1200 more ops", unpackedBuffers("ncclDevKernel_Broadcast"), unpackedBuffers("ncclDevKernel_AllGather")},
		{"low_bandwidth", 0, 0, "39.2% of the peak", deviceCopy(510), deviceCopy(490)},
		{"job_slowed", 0, 0, "12.0% longer", inWindows(1000, 1000, 1120, 1120, 1120), inWindows(1000, 1000, 1080, 1080, 1080)},
		{"low_utilization", 0, 0, "79.4%", gapBetweenKernels(520, apiCall("x", 0, 1)), gapBetweenKernels(500, apiCall("x", 0, 1))},
	}
	var findings []schemas.Finding
	for i, test := range cases {
		name := fmt.Sprint(test.rule, " ", i)
		if finding, fired := findingOf(report(t, c, storeRun(t, c, name+"'s miss", test.miss...)), test.rule); fired {
			t.Errorf("%s: the near miss gives %s", name, finding.Evidence)
		}
		finding, fired := findingOf(report(t, c, storeRun(t, c, name+"'s hit", test.fires...)), test.rule)
		if !fired || math.Abs(finding.SavingPct.V-test.savingPct) > test.tolerance || finding.SavingPct.Valid != (test.savingPct > 0) || !strings.Contains(finding.Evidence, test.evidence) {
			t.Errorf("%s: want %v%% and %q, got %v and %q", name, test.savingPct, test.evidence, finding.SavingPct, finding.Evidence)
		}
		findings = append(findings, finding)
	}
	if t.Failed() {
		return
	}
	plain := plainDuckDB(t, c)
	for i, finding := range findings {
		type stretch struct{ Rule string }
		marked := chart[stretch](t, plain, schemas.Scope{Runs: []string{fmt.Sprint(finding.Rule, " ", i, "'s hit")}}, "evidence", "origin_ns=0")
		if !slices.Contains(marked, stretch{finding.Rule}) {
			t.Errorf("%s %d has nothing to mark on a timeline", finding.Rule, i)
		}
		var rows int
		if err := plain.QueryRowContext(t.Context(), "SELECT count(*) FROM ("+finding.SQL+")").Scan(&rows); err != nil || rows == 0 {
			t.Errorf("%s: on an export its query gives %d rows, %v", finding.Rule, rows, err)
		}
	}
	files, _ := filepath.Glob("sql/rules/*.sql")
	for _, file := range files {
		if !slices.ContainsFunc(findings, func(f schemas.Finding) bool { return f.Rule+".sql" == filepath.Base(file) }) {
			t.Errorf("%s has no case", file)
		}
	}
}

func findingOf(r schemas.Report, rule string) (schemas.Finding, bool) {
	if i := slices.IndexFunc(r.Findings, func(f schemas.Finding) bool { return f.Rule == rule }); i >= 0 {
		return r.Findings[i], true
	}
	return schemas.Finding{}, false
}

func plainDuckDB(t *testing.T, c *client.Client) *sql.DB {
	t.Helper()
	path := filepath.Join(t.TempDir(), "export.duckdb")
	hubtest.Must(t, os.WriteFile(path, export(t, c, schemas.ExportRequest{Format: schemas.ExportDuckDB}), 0o600))
	db, err := sql.Open("duckdb", path)
	hubtest.Must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestSyncIsBlamedForLaterGapsAsFarAsItsWaitWouldHaveCoveredThem(t *testing.T) {
	c := hubtest.Open(t)
	r := report(t, c, storeRun(t, c, "r", func(l *timeline) {
		l.kernel("long", 0, 0, 1000)
		apiCall("cudaStreamSynchronize", 700, 1005)(l)
		for at := int64(1100); at < 2100; at += 110 {
			l.kernel("short", at-10, at, at+10)
		}
	}))
	if idle := r.Devices[0].IdleNS; idle["host_sync"] != 405_000 || idle["launch_bound"] != 595_000 {
		t.Errorf("idle time is %v", idle)
	}
}

func TestNoTimeCountsTwiceInThePlan(t *testing.T) {
	c := hubtest.Open(t)
	r := report(t, c, storeRun(t, c, "nothing left to hide behind", func(l *timeline) {
		l.memcpy("HtoD", "pinned", 50e6, 0, 1000)
		l.kernel("sgemm", 0, 1000, 2000)
	}))
	// Either fix alone saves over 40%, but the copy takes half of the span whatever is done.
	if _, fired := findingOf(r, "no_tensor_cores"); !fired || len(r.Plan) != 1 || !near(schemas.Some(r.Plan[0].TotalSavingPct), 50, exact) {
		t.Errorf("%s The plan is %+v", r.Summary, r.Plan)
	}
	if r = report(t, c, storeRun(t, c, "all at once", singleKernel("sgemm", 8, 8, 255, 200_000)...)); len(r.Findings) != 1 {
		t.Errorf("one kernel has %d findings", len(r.Findings))
	}
}

func importRecording(t *testing.T, c *client.Client, name string) schemas.Report {
	t.Helper()
	paths, _ := filepath.Glob("testdata/h?00/" + name + ".json.gz")
	return report(t, c, importFile(t, c, paths[0], name))
}

func importFile(t *testing.T, c *client.Client, path, run string) schemas.Scope {
	t.Helper()
	_, err := importer.Import(t.Context(), c, []importer.File{{Path: path, Open: func() (io.ReadCloser, error) { return os.Open(path) }}}, importer.Options{Run: run})
	hubtest.Must(t, err)
	return schemas.Scope{Runs: []string{run}}
}

// The recordings are those of examples/faults.py. With -v this prints the figures of docs/benchmarks.md.
func TestPredictionsMatchWhatRealFixesGained(t *testing.T) {
	c := hubtest.Open(t)
	// Without its mask, host_sync also launches far fewer kernels. Pinned, the copy of pageable_copy no longer blocks.
	alsoFixed := map[string][]string{"host_sync": {"launch_bound"}, "pageable_copy": {"host_sync"}}
	for _, name := range []string{
		"input_stall", "launch_bound", "alloc_churn", "pageable_copy", "exposed_copy", "small_grid", "small_blocks", "low_occupancy",
		"no_tensor_cores-matrices", "no_tensor_cores-convolutions", "low_bandwidth", "host_sync", "fusion-inference", "fusion-training",
	} {
		rule, _, _ := strings.Cut(name, "-")
		before, after := importRecording(t, c, name), importRecording(t, c, name+".fixed")
		gained := 100 - 100*after.StepMS.V/before.StepMS.V // as compare measures it, without the profiler's cost
		least, most := gained-10, gained+10
		fixes := append([]string{rule}, alsoFixed[name]...)
		predicted := whatIf(t, c, schemas.Scope{Runs: []string{name}}, fixes...).WhatIf.SavingPct.V
		t.Logf("%s: predicted %.1f, measured %.1f", name, predicted, gained)
		finding, fired := findingOf(before, rule)
		if !fired || !slices.Contains(fixes, before.Findings[0].Rule) {
			t.Errorf("%s: the report says: %s", name, before.Summary)
		}
		if isSymptom := rule == "low_bandwidth"; finding.SavingPct.Valid == isSymptom || !isSymptom && (predicted < least || predicted > most) {
			t.Errorf("%s: predicted %.1f%%, want %.1f to %.1f", name, predicted, least, most)
		}
		if left, fired := findingOf(after, rule); fired && (!left.SavingPct.Valid || left.SavingPct.V > 6) {
			t.Errorf("%s: after the fix: %s", name, left.Evidence)
		}
		var total int64
		for _, share := range before.Time {
			total += share.TotalNS
		}
		if total != before.Devices[0].SpanNS {
			t.Errorf("%s: the shares add up to %d of %d ns", name, total, before.Devices[0].SpanNS)
		}
	}
}

func TestTimeBetweenABenchmarksSamplesIsNoFinding(t *testing.T) {
	c := hubtest.Open(t)
	r := report(t, c, storeRun(t, c, "r", func(l *timeline) {
		l.kernel("k", 0, 0, 10).TimedBy = "events"
		l.kernel("k", 80, 90, 100).TimedBy = "events"
	}))
	if len(r.Findings) > 0 || r.Devices[0].IdleNS["harness"] != 80_000 {
		t.Errorf("%s The idle time is %v", r.Summary, r.Devices[0].IdleNS)
	}
}
