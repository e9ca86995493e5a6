package tracer

import (
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/internal/hubtest"
)

func TestWatchRecordsWholeStepsAndLetsGoOfCUPTIBetweenWindows(t *testing.T) {
	t.Parallel()
	s := newFixture(t).start(t, Options{Watch: true})
	s.run(t, "done\n", "window:500", "released", "window:500", "released")
	s.close(t, "")
	hubtest.Expect(t, s.hubClient, "SELECT metadata->>'watch', dropped FROM sources WHERE kind = 'cupti'", "true 0")
	hubtest.Expect(t, s.hubClient, "SELECT count(*), bool_and(end_ns % 4000000000 = 0), bool_and(duration_ns >= 2e9) FROM host_ops WHERE kind = 'pause'", "2 true true")
	// A finalized CUPTI starts its correlation ids again.
	hubtest.Expect(t, s.hubClient, `SELECT count(*) >= 10000, count(*) FILTER (name = 'optimizer') >= 5, count(*) - count(*) FILTER (start_ns - launch_start_ns = 2) <= 1
		FROM gpu_ops GROUP BY start_ns < (SELECT min(end_ns) FROM host_ops WHERE kind = 'pause')`, "true true true; true true true")
	hubtest.Expect(t, s.hubClient, "SELECT count(*) = count(DISTINCT correlation), count(stream) >= 10 FROM host_ops WHERE kind = 'api'", "true true")
}

func TestWatchYieldsToAProfilerInAPause(t *testing.T) {
	t.Parallel()
	s := newFixture(t).start(t, Options{Watch: true})
	s.run(t, "profiled 3\ndone\n", "window:500", "released", "profile")
	s.close(t, "started a profiler of its own")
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
