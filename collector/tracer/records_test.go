package tracer

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/internal/hubtest"
)

func TestWaitsNameTheirStreamsAndEvents(t *testing.T) {
	s := newFixture(t).start(t, Options{})
	resume := startUntilWait(t, s.command(s.Env(), "1", "events", "wait"))
	s.await(t, "SELECT count(*) = 7 FROM host_ops WHERE kind = 'api'")
	resume()
	s.close(t, "")
	hubtest.Expect(t, s.hubClient, "SELECT name, correlation, stream, wait_stream, wait_correlation FROM host_ops WHERE kind = 'api' AND correlation > 2 ORDER BY correlation",
		"cudaEventRecord 3 NULL NULL NULL; cudaEventRecord 4 NULL NULL NULL; cudaStreamWaitEvent 5 8 7 3; "+
			"cudaEventRecord 6 NULL NULL NULL; cudaEventSynchronize 7 NULL 8 6; cudaStreamSynchronize 8 7 NULL NULL")
}

func TestWaitIsNotMatchedWithAnEventOfAnEarlierWindow(t *testing.T) {
	s := newFixture(t).start(t, Options{For: time.Second, Every: 1500 * time.Millisecond})
	s.run(t, "done\n", "off", "on", "events", "off", "events", "on", "await")
	s.close(t, "")
	hubtest.Expect(t, s.hubClient, "SELECT wait_stream FROM host_ops WHERE name = 'cudaEventSynchronize' ORDER BY start_ns", "8; NULL")
}

func TestPollingAnEventSendsNoRecords(t *testing.T) {
	r := newFixture(t)
	env, accept := stalledCollector(t, r)
	program := r.command(env, "1", "poll")
	hubtest.Must(t, program.Start())
	bytes, err := io.Copy(io.Discard, accept())
	if hubtest.Must(t, program.Wait()); err != nil || bytes > 100_000 {
		t.Errorf("a million polls sent %d bytes: %v", bytes, err)
	}
}

func TestTimesAreUnixTimesWhateverClockCUPTIHas(t *testing.T) {
	s := newFixture(t, "-DOWN_CLOCK").start(t, Options{})
	began := time.Now()
	resume := startUntilWait(t, s.command(s.Env(), "push:first", "1", "pop", "wait", "push:last", "1", "pop"))
	s.await(t, "SELECT count(*) = 1 FROM gpu_ops") // meanwhile the clocks drift apart by milliseconds
	resume()
	s.close(t, "")
	hubtest.Expect(t, s.hubClient, fmt.Sprintf(`SELECT r.name, o.start_ns BETWEEN %d AND %d FROM gpu_ops AS o JOIN host_ops AS r
		ON r.kind = 'annotation' AND o.start_ns BETWEEN r.start_ns - 20000 AND r.end_ns + 20000 ORDER BY o.start_ns`, began.UnixNano(), time.Now().UnixNano()),
		"first true; last true")
}
