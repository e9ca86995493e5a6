package analytics_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// windowPeriod is the time from the start of one window of tracing to that of the next, in microseconds.
const windowPeriod = 4_000_000

// traceWindows acts out windows of tracing, with a pause between each two.
func (p *program) traceWindows(windows, steps int, marked bool, step func(window int)) {
	for window := range windows {
		if window > 0 {
			p.call(schemas.HostPause, "pause", max(p.hostAt, p.gpuAt)+1, int64(window)*windowPeriod)
			p.hostAt = int64(window)*windowPeriod + 10
		}
		for range steps {
			if marked {
				p.within("step", func() { step(window) })
			} else {
				step(window)
			}
		}
	}
}

// inWindows builds a window for each length of a step.
func inWindows(lengths ...int64) ranks {
	return ranks{func(l *timeline) {
		p := &program{timeline: l}
		p.traceWindows(len(lengths), 5, true, func(window int) { p.launch("k", lengths[window]-11); p.sync("cudaStreamSynchronize") })
	}}
}

// trainingStep is what a step of 40 ms does, unless a test changes it.
type trainingStep struct {
	load, product, softmax int64
	evaluates              bool
}

func (s *script) train(step trainingStep) {
	s.in(s.busy(cmp.Or(step.load, 10_000)), own(25, "ids = next(loader)"))
	layers := func() {
		for range 5 {
			s.in(s.launches(cmp.Or(step.product, 2000), "nvjet_tst"), own(11, "x = x @ w"))
			s.in(func() { s.launch("softmax_warp", cmp.Or(step.softmax, 1000)); s.sync("cudaStreamSynchronize") }, own(12, "x = x.softmax(-1)"))
		}
	}
	if layers(); !step.evaluates {
		s.in(func() {
			s.launches(2800, "nvjet_a", "nvjet_b", "nvjet_c", "nvjet_d", "nvjet_e")()
			s.launch("adam_kernel", 1000)
			s.sync("cudaStreamSynchronize")
		},
			own(27, "update(loss)"))
	}
}

// storeWatched stores seven windows without marks of steps. From the fifth on, or in those that changed lists, the steps are different.
func storeWatched(t *testing.T, c *client.Client, run string, later trainingStep, changed string) schemas.Scope {
	s := &script{program: program{timeline: &timeline{device: h100}}}
	s.traceWindows(7, 12, false, func(window int) {
		if strings.Contains(cmp.Or(changed, "456"), fmt.Sprint(window)) {
			s.train(later)
		} else {
			s.train(trainingStep{})
		}
	})
	return s.store(t, c, run)
}

func TestASlowedJobSaysSinceWhenAndWhere(t *testing.T) {
	c := hubtest.Open(t)
	for name, test := range map[string]struct {
		later           trainingStep
		evidence, where string
	}{
		"loader": {trainingStep{load: 30_000}, "The GPU is idle for 20.0 ms longer, while the host makes no GPU calls. Most of that is at train.py:25, `ids = next(loader)`.",
			"/src/train.py:25 ids = next(loader)"},
		"kernel": {trainingStep{softmax: 5000}, "`softmax_warp` takes 20.0 ms longer. Most of that is at train.py:12", "/src/train.py:12 x = x.softmax(-1)"},
	} {
		scope := storeWatched(t, c, name, test.later, "")
		// The report at the end of `run` covers only the steady state, or the latest windows.
		for _, scope := range []schemas.Scope{{Runs: scope.Runs, Steady: true}, {Runs: scope.Runs, From: time.Unix(19, 0)}} {
			f := mustFind(t, report(t, c, scope), "job_slowed")
			for _, want := range []string{"took 40.", "takes 60.", "since 1970-01-01 00:00:16 UTC", test.evidence} {
				if !strings.Contains(f.Evidence, want) || f.Priority != schemas.PriorityHigh {
					t.Errorf("%s: want %q in %s: %s", name, want, f.Priority, f.Evidence)
				}
			}
			expectWhere(t, f, test.where)
		}
		if f, fired := findingOf(report(t, c, schemas.Scope{Runs: scope.Runs, To: time.Unix(22, 0)}), "job_slowed"); fired {
			t.Errorf("%s, before the third slow window: %s", name, f.Evidence)
		}
		r, err := c.Report(t.Context(), schemas.ReportRequest{Scope: scope, Thresholds: map[string]float64{"slowed_pct": 60}})
		if f, fired := findingOf(r, "job_slowed"); fired || err != nil {
			t.Errorf("%s, with a higher threshold: %s %v", name, f.Evidence, err)
		}
	}
}

func TestAJobThatHasNotSlowedStaysQuiet(t *testing.T) {
	c := hubtest.Open(t)
	for name, test := range map[string]struct {
		later   trainingStep
		changed string
	}{
		"warm-up":          {trainingStep{load: 90_000}, "01"},
		"one slow window":  {trainingStep{load: 90_000}, "6"},
		"slow evaluation":  {trainingStep{load: 90_000, evaluates: true}, "456"},
		"evaluation first": {trainingStep{evaluates: true}, "012"},
		"faster":           {trainingStep{load: 2000}, "456"},
		"a little slower":  {trainingStep{load: 13_000}, "456"},
	} {
		if f, fired := findingOf(report(t, c, storeWatched(t, c, name, test.later, test.changed)), "job_slowed"); fired {
			t.Errorf("%s: %s", name, f.Evidence)
		}
	}
}

func TestASlowedJobNamesTheRankOrTheCollective(t *testing.T) {
	c := hubtest.Open(t)
	// Rank 1 computes for longer, or the transfer takes longer, from the third window on.
	for want, extra := range map[string]struct{ compute, transfer int64 }{
		"At rank 1, device 0 on node1, `k` takes 500 µs longer.":                  {compute: 500},
		"Collectives, above all `ncclDevKernel_AllReduce`, take 500 µs longer, w": {transfer: 500},
	} {
		var both ranks
		for rank := range int64(2) {
			both = append(both, func(l *timeline) {
				p := &program{timeline: l}
				p.traceWindows(5, 5, true, func(window int) {
					slow := min(1, int64(window)/2)
					p.launch("k", 1000+slow*rank*extra.compute)
					p.launch("ncclDevKernel_AllReduce", 200+slow*((1-rank)*extra.compute+extra.transfer))
					p.sync("cudaStreamSynchronize")
				})
			})
		}
		if f := mustFind(t, report(t, c, storeRun(t, c, want[:8], both...)), "job_slowed"); !strings.Contains(f.Evidence, want) {
			t.Errorf("want %q in %s", want, f.Evidence)
		}
	}
}

// watchedFleet fills the tables with running jobs. Each has had a window of 5 steps every minute until a minute ago, and its steps
// have been 50% slower in the last 3.
func watchedFleet(t testing.TB, jobs, windows, opsPerStep int) *ingest.Pipeline {
	t.Helper()
	pipeline, err := ingest.Open(t.Context(), ingest.Options{Dir: t.TempDir()})
	hubtest.Must(t, err)
	t.Cleanup(func() { hubtest.Must(t, pipeline.Close()) })
	_, err = pipeline.DB().ExecContext(t.Context(), fmt.Sprintf(`
		CREATE VIEW made AS SELECT md5(j::VARCHAR)::UUID AS source_id, source_id AS run_id, 'job' || j AS run FROM range(%[1]d) AS r(j);
		CREATE VIEW spans AS SELECT source_id, w, %[4]d - (%[2]d - w) * 60000000000 AS at_ns, make_timestamp(at_ns // 1000) AS arrived,
			if(w >= %[2]d - 3, 15000, 10000) AS op_ns FROM made, range(%[2]d) AS r(w);
		CREATE VIEW launched AS SELECT source_id, arrived, op_ns, at_ns + i * op_ns AS ns, w * 5 * %[3]d + i + 1 AS correlation, i
			FROM spans, range(5 * %[3]d) AS r(i) ORDER BY w, source_id, i;
		INSERT INTO raw.sources BY NAME SELECT source_id, run, 'cupti' AS kind, 'open' AS state, now() AS arrived FROM made;
		INSERT INTO raw.members BY NAME FROM made;
		INSERT INTO raw.shown BY NAME SELECT *, 0 AS time_base_ns FROM made;
		INSERT INTO raw.gpu_ops BY NAME SELECT source_id, arrived, correlation, 0 AS device, 7 AS stream, 'kernel' AS kind, 'k' AS name, 'profiler' AS timed_by,
			-9 AS launch_offset_ns, 4 AS launch_length_ns, ns + 10 AS start_ns, op_ns - 10 AS end_offset_ns FROM launched;
		INSERT INTO raw.host_ops BY NAME FROM (
			SELECT source_id, arrived, correlation, 'api' AS kind, 'cudaLaunchKernel' AS name, ns + 1 AS start_ns, 4 AS end_offset_ns FROM launched
			UNION ALL SELECT source_id, arrived, NULL, 'annotation', 'step', ns, %[3]d * op_ns FROM launched WHERE i %% %[3]d = 0
			UNION ALL SELECT source_id, arrived, NULL, 'pause', 'pause', at_ns + 1000000000, 58999999999 FROM spans
		) ORDER BY arrived;`, jobs, windows, opsPerStep, time.Now().UnixNano()))
	hubtest.Must(t, err)
	return pipeline
}

func TestTheWatcherSharesOutItsWorkAndForgetsJobsThatEnd(t *testing.T) {
	const jobs = 8 // they have 40 windows, more than one check measures
	db, watcher := watchedFleet(t, jobs, 5, 2).DB(), analytics.JobWatcher{}
	check := func(want int) {
		t.Helper()
		if alerts, err := watcher.Check(t.Context(), db, nil, nil); err != nil || len(alerts) != want {
			t.Fatalf("%d alerts, want %d; error %v", len(alerts), want, err)
		}
	}
	check(32 / 5)
	check(jobs)
	// Without a new window, a check reads no ops.
	_, err := db.ExecContext(t.Context(), "DELETE FROM raw.gpu_ops; UPDATE raw.sources SET state = 'closed' WHERE run = 'job0'")
	hubtest.Must(t, err)
	check(jobs - 1)
}

// BenchmarkWatcher times a hub's first look at a job, which measures the most windows.
func BenchmarkWatcher(b *testing.B) {
	for _, windows := range []int{20, 200} {
		db := watchedFleet(b, 1, windows, 2000).DB()
		b.Run(fmt.Sprint(windows, " windows"), func(b *testing.B) {
			for b.Loop() {
				if alerts, err := new(analytics.JobWatcher).Check(b.Context(), db, nil, nil); err != nil || len(alerts) != 1 {
					b.Fatal(alerts, err)
				}
			}
		})
	}
}

func TestACheckOfAnOpenRunReadsOnlyItsLatestRows(t *testing.T) {
	db := watchedFleet(t, 1, 20, 20).DB()
	// Were these old rows read, they would change the advice to that for PyTorch.
	_, err := db.ExecContext(t.Context(), `UPDATE raw.gpu_ops SET end_offset_ns = 1000;
		UPDATE raw.gpu_ops SET name = 'at::native::k' WHERE arrived < make_timestamp(epoch_us(now()) - 600000000);
		UPDATE raw.host_ops SET name = 'ProfilerStep#1' WHERE name = 'step' AND arrived < make_timestamp(epoch_us(now()) - 600000000)`)
	hubtest.Must(t, err)
	alerts, err := analytics.EvaluateAlerts(t.Context(), db, 5*time.Minute, nil)
	if text := fmt.Sprint(alerts); err != nil || !strings.Contains(text, "cudaGraphLaunch") || strings.Contains(text, "torch") {
		t.Errorf("the alerts are %v; error %v", alerts, err)
	}
	// The connection has the whole tables again.
	var ops int
	if err := db.QueryRowContext(t.Context(), "SELECT count(*) FROM gpu_ops").Scan(&ops); err != nil || ops != 20*5*20 {
		t.Errorf("%d ops; error %v", ops, err)
	}
}

// BenchmarkCheck times the hub's check of an open run, which should not depend on how long that has been running.
func BenchmarkCheck(b *testing.B) {
	for _, windows := range []int{20, 1000} {
		db := watchedFleet(b, 1, windows, 2000).DB()
		b.Run(fmt.Sprint(windows, " windows"), func(b *testing.B) {
			for b.Loop() {
				if _, err := analytics.EvaluateAlerts(b.Context(), db, 5*time.Minute, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
