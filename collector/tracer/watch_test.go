package tracer

import (
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/internal/hubtest"
)

func TestWatchRecordsWholeStepsAndFinalizesCUPTIBetweenWindows(t *testing.T) {
	t.Parallel()
	s := newFixture(t).start(t, Options{Watch: true})
	s.run(t, "done\n", "window:500", "released", "window:500", "released", "window:500")
	s.close(t, "")
	hubtest.Expect(t, s.hubClient, "SELECT metadata->>'watch', dropped FROM sources WHERE kind = 'cupti'", "true 0")
	hubtest.Expect(t, s.hubClient, "SELECT count(*), bool_and(end_ns % 4000000000 = 0), bool_and(duration_ns >= 2e9) FROM host_ops WHERE kind = 'pause'", "3 true true")
	// The first window is only for start-up.
	hubtest.Expect(t, s.hubClient, `SELECT count(*) >= 10000, count(*) FILTER (name = 'optimizer') >= 5, count(*) - count(*) FILTER (start_ns BETWEEN launch_start_ns AND launch_end_ns) <= 1
		FROM gpu_ops ASOF JOIN (SELECT end_ns AS start_ns, end_ns AS resumed_ns FROM host_ops WHERE kind = 'pause') USING (start_ns) GROUP BY resumed_ns`, "true true true; true true true")
	// A finalized CUPTI starts its correlation ids again.
	hubtest.Expect(t, s.hubClient, "SELECT count(*) = count(DISTINCT correlation), count(stream) >= 10 FROM host_ops WHERE kind = 'api'", "true true")
}

func TestWatchKeepsCUPTIWhereFinalizingIsUnsafe(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, version, first string }{
		{"a CUDA graph", "-DNEW", "graph"}, {"another subscriber", "-DNEW", "subscribed"}, {"an old CUPTI", "-DOLD", "0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newFixture(t, c.version).start(t, Options{Watch: true})
			s.run(t, "kept\ndone\n", c.first, "window:500", "released")
			s.close(t, "")
		})
	}
}

func TestWatchYieldsToAProfilerInAPause(t *testing.T) {
	t.Parallel()
	for _, beforeProfiler := range []string{"0", "released"} {
		s := newFixture(t).start(t, Options{Watch: true})
		s.run(t, "profiled 3\ndone\n", "window:500", beforeProfiler, "profile")
		s.close(t, "started a profiler of its own")
	}
}

func TestReportOnALongWatchedJobCoversItsLatestWindows(t *testing.T) {
	recent := recentWindows{limit: 450}
	for minute := range int64(10) {
		for op := range int64(100) {
			recent.add((minute+1)*int64(time.Minute) + op)
		}
		want := int64(0)
		if minute >= 4 {
			want = (minute-2)*int64(time.Minute) - int64(windowGap)/2
		}
		if got := recent.reportFromNS(); got != want {
			t.Errorf("after window %d, the report starts at %d instead of %d", minute, got, want)
		}
	}
}
