package tracer

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/internal/inject"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// fixture has a hub, and the program in testdata, built against the CUPTI stub.
type fixture struct {
	buildDir  string
	hubClient *client.Client
}

func newFixture(t *testing.T, flags ...string) fixture {
	if runtime.GOOS != "linux" {
		t.Skip("CUDA is for Linux")
	}
	r := fixture{t.TempDir(), hubtest.Open(t)}
	stub := filepath.Join(r.buildDir, "libcupti.so.13")
	for _, args := range [][]string{
		append(flags, "-shared", "-fPIC", "-pthread", "-Wl,-soname,libcupti.so.13", "-o", stub, "testdata/cupti_stub.c"),
		{"-o", filepath.Join(r.buildDir, "program"), "testdata/program.c", stub, "-ldl", "-Wl,-z,now,-z,relro,-rpath," + r.buildDir},
	} {
		if output, err := exec.Command("cc", args...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	return r
}

// trace is a session and the warnings that it has logged.
type trace struct {
	fixture
	*session
	warnings *bytes.Buffer
}

func (r fixture) start(t *testing.T, options Options) trace {
	t.Helper()
	warnings := &bytes.Buffer{}
	options.Command, options.CacheDir, options.Logger = []string{"program"}, r.buildDir, slog.New(slog.NewTextHandler(warnings, nil))
	started, err := startSession(t.Context(), r.hubClient, options)
	hubtest.Must(t, err)
	return trace{r, started, warnings}
}

func (r fixture) command(env []string, words ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(r.buildDir, "program"), words...)
	command.Env = env
	return command
}

func (s trace) run(t *testing.T, want string, words ...string) {
	t.Helper()
	if output, err := s.command(s.Env(), words...).CombinedOutput(); err != nil || string(output) != want {
		t.Errorf("the program printed %q and ended with %v", output, err)
	}
}

func (s trace) close(t *testing.T, warning string) sessionResult {
	t.Helper()
	result, err := s.Close(t.Context())
	hubtest.Must(t, err)
	if !strings.Contains(s.warnings.String(), warning) {
		t.Errorf("the warnings lack %q: %s", warning, s.warnings)
	}
	return result
}

// startUntilWait starts a program and returns when it reaches its "wait" step. resume lets the program finish, and
// returns the rest of its output.
func startUntilWait(t *testing.T, command *exec.Cmd) (resume func() string) {
	t.Helper()
	in, err := command.StdinPipe()
	hubtest.Must(t, err)
	pipe, err := command.StdoutPipe()
	hubtest.Must(t, err)
	command.Stderr = command.Stdout
	hubtest.Must(t, command.Start())
	out := bufio.NewReader(pipe)
	if line, _ := out.ReadString('\n'); line != "waiting\n" {
		t.Fatalf("the program printed %q", line)
	}
	return func() string {
		in.Close()
		rest, _ := io.ReadAll(out)
		hubtest.Must(t, command.Wait())
		return string(rest)
	}
}

func (r fixture) await(t *testing.T, condition string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		answer, err := r.hubClient.SQL(t.Context(), schemas.Query{SQL: condition})
		if hubtest.Must(t, err); answer.Rows[0][0] == "true" {
			return
		}
	}
	t.Fatalf("still waiting for %s", condition)
}

func TestTimelineHasOpsWithTheirLaunchesAndRanges(t *testing.T) {
	for _, first := range []string{"0", "subscribed"} {
		s := newFixture(t).start(t, Options{})
		s.run(t, "done\n", first, "push:step 1", "push:aten::mm, seq = 4, op_id = 9, sizes = [[2, 3], []], input_op_ids = []", "3000", "pop", "fork", "copy", "pop", "1")
		if result := s.close(t, ""); result.Ops != 3002 || result.Processes != 1 || result.Follower || !strings.HasPrefix(result.Run, "program-2") {
			t.Errorf("result is %+v", result)
		}
		hubtest.Expect(t, s.hubClient, `SELECT o.name, gpu_uuid[:6], o.stream, grid_x, block_x, registers, shared_bytes, bytes, host_memory, r.kind, r.name, input_dims,
			count(*) FILTER (o.start_ns BETWEEN launch_start_ns AND launch_end_ns AND o.duration_ns = 10) AS n
			FROM gpu_ops AS o LEFT JOIN host_ops AS r ON r.external_id = o.external_id AND r.kind <> 'api' GROUP BY ALL ORDER BY n, o.name`,
			"Memcpy HtoD (Pageable -> Device) GPU-ab 0 NULL NULL NULL NULL 1000000 pageable annotation step 1 NULL 1; "+
				"void scale<float>(float*) GPU-ab 7 264 256 32 128 NULL NULL NULL NULL NULL 1; "+
				"void scale<float>(float*) GPU-ab 7 264 256 32 128 NULL NULL operator aten::mm [[2,3],[]] 3000")
		hubtest.Expect(t, s.hubClient, "SELECT name, count(pid) FROM host_ops WHERE kind = 'api' GROUP BY name ORDER BY name", "cudaLaunchKernel 3001; cudaMemcpyAsync 1")
		hubtest.Expect(t, s.hubClient, "SELECT kind, status, dropped, flaw, name, sms, threads_per_sm FROM sources LEFT JOIN devices USING (source_id) WHERE kind = 'cupti'",
			"cupti stored 0 NULL Stub 132 2048")
	}
}

func TestOpsShowWhileTheProgramRunsAndSurviveItsDeath(t *testing.T) {
	s := newFixture(t).start(t, Options{})
	resume := startUntilWait(t, s.command(s.Env(), "5", "wait", "die"))
	s.await(t, "SELECT count(*) = 5 FROM gpu_ops")
	resume()
	s.close(t, "its last records are missing")
	hubtest.Expect(t, s.hubClient, "SELECT flaw FROM sources WHERE kind = 'cupti'", "cut off")
}

func TestExitFromASignalHandlerDoesNotHang(t *testing.T) {
	s := newFixture(t).start(t, Options{})
	s.run(t, "left\n", "interrupt")
	if result := s.close(t, ""); result.CutOff != 1 {
		t.Errorf("result is %+v", result)
	}
}

func TestTracerYieldsToTheProgramsOwnProfiler(t *testing.T) {
	r := newFixture(t)
	for _, way := range []string{"profile", "lookup", "profile_v2"} {
		s := r.start(t, Options{})
		s.run(t, "profiled 3\ndone\n", "2", way)
		if result := s.close(t, "started a profiler of its own"); result.Ops != 2 {
			t.Errorf("%s: result is %+v", way, result)
		}
	}
}

func TestWindowEndsTheTracingAndNotTheProgram(t *testing.T) {
	s := newFixture(t).start(t, Options{Skip: time.Second, For: 3 * time.Second})
	resume := startUntilWait(t, s.command(s.Env(), "on", "9", "off", "wait", "100"))
	s.close(t, "")
	if output := resume(); output != "done\n" {
		t.Errorf("the program printed %q", output)
	}
	hubtest.Expect(t, s.hubClient, `SELECT min(start_ns) - min(try_cast(run.metadata->>'started_ns' AS BIGINT)) >= 1e9, count(launch_start_ns) >= 10, bool_and(complete)
		FROM gpu_ops, runs, sources AS run WHERE run.kind = 'run'`, "true true true")
}

func TestDutyCycleMarksItsPauses(t *testing.T) {
	s := newFixture(t).start(t, Options{For: 200 * time.Millisecond, Every: 500 * time.Millisecond})
	s.run(t, "done\n", "on", "off", "on", "off", "on")
	s.close(t, "")
	hubtest.Expect(t, s.hubClient, `SELECT count(*) >= 2, count(DISTINCT end_ns % 500000000), bool_and(duration_ns <= 3e8) FROM host_ops WHERE kind = 'pause'`, "true 1 true")
	// The program launches throughout, so half of a pause would hold about a hundred ops.
	hubtest.Expect(t, s.hubClient, `SELECT count(*) FROM (SELECT start_ns AS at_ns FROM gpu_ops UNION ALL SELECT start_ns FROM host_ops WHERE kind = 'api'), host_ops
		WHERE kind = 'pause' AND at_ns BETWEEN start_ns + duration_ns // 2 AND end_ns - 1000000`, "0")
	hubtest.Expect(t, s.hubClient, "SELECT count(*) > 100, count(*) - count(launch_start_ns) <= 1 FROM gpu_ops", "true true")
}

func TestRecordingIsSwitchedBetweenLaunches(t *testing.T) {
	s := newFixture(t).start(t, Options{For: 100 * time.Millisecond, Every: 200 * time.Millisecond})
	s.run(t, "done\n", append([]string{"slow"}, slices.Repeat([]string{"on", "off"}, 8)...)...)
	s.close(t, "")
	// The program is nearly always inside a launch.
	hubtest.Expect(t, s.hubClient, `SELECT count(*) > 8, count(*) FILTER (o.name IS NULL OR c.name IS NULL)
		FROM gpu_ops AS o FULL JOIN (FROM host_ops WHERE kind = 'api') AS c USING (correlation)`, "true 0")
}

// Each call takes longer than the tracer holds other threads up for it, as a large copy of pageable memory does.
func TestWindowsBeginAndEndBetweenLongCalls(t *testing.T) {
	s := newFixture(t).start(t, Options{For: 500 * time.Millisecond, Every: time.Second})
	s.run(t, "done\n", "on", "slower", "40")
	s.close(t, "")
	hubtest.Expect(t, s.hubClient, `SELECT count(*) FILTER (kind = 'pause') >= 5, count(*) FILTER (kind = 'api') BETWEEN 14 AND 28 FROM host_ops`, "true true")
}

func TestWindowDoesNotEndWhileAContextIsCreated(t *testing.T) {
	s := newFixture(t).start(t, Options{For: 200 * time.Millisecond, Every: 500 * time.Millisecond})
	s.run(t, "done\n", "on", "context", "off", "on")
	s.close(t, "")
}

// stalledCollector returns the environment for a collector that never reads, and a function that accepts its
// connection.
func stalledCollector(t *testing.T, r fixture) (env []string, accept func() net.Conn) {
	library, err := inject.Library(t.Context(), r.buildDir)
	hubtest.Must(t, err)
	listener, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	hubtest.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	return inject.Environment(library, listener.Addr().String(), nil, inject.Schedule{Start: time.Now()}), func() net.Conn {
		conn, err := listener.Accept()
		hubtest.Must(t, err)
		return conn
	}
}

func TestProgramOutlivesItsCollector(t *testing.T) {
	r := newFixture(t)
	env, accept := stalledCollector(t, r)
	resume := startUntilWait(t, r.command(env, "5", "wait", "off"))
	accept().Close()
	if output := resume(); !strings.Contains(output, "done\n") || !strings.Contains(output, "the collector has gone") {
		t.Errorf("the program printed %q", output)
	}
	output, err := r.command(append(env, "GPUDYNO_TRACE_SOCKET=/nowhere"), "5").CombinedOutput()
	if err != nil || !strings.HasSuffix(string(output), "not around it\ndone\n") {
		t.Errorf("the program printed %q and ended with %v", output, err)
	}
}

func TestRecordsLostToAStalledCollectorAreCounted(t *testing.T) {
	const launches = 200_000
	r := newFixture(t)
	env, accept := stalledCollector(t, r)
	if output, err := r.command(env, fmt.Sprint(launches)).CombinedOutput(); err != nil || string(output) != "done\n" {
		t.Errorf("the program printed %q and ended with %v", output, err)
	}
	accept().Close()

	resume := startUntilWait(t, r.command(env, fmt.Sprint(launches), "wait"))
	var received, dropped int64
	handler := inject.Handler{Device: func(schemas.Device) error { return nil }, Setting: func(string, string) {}, Dropped: func(n int64) { dropped += n }}
	handler.GPUOp = func(*schemas.GPUOp) error { received++; return nil }
	handler.HostOp = func(*schemas.HostOp) error { received++; return nil }
	read := make(chan error)
	go func() { read <- inject.Read(accept(), handler) }()
	resume()
	if err := <-read; err != nil || dropped == 0 || received+dropped != 2*launches {
		t.Errorf("received %d, dropped %d, error %v", received, dropped, err)
	}
}

func TestHubOutageLosesOnlyTheTrace(t *testing.T) {
	r := newFixture(t)
	var err error
	r.hubClient, err = client.New(client.Options{URL: "hub", Dial: func(context.Context, string, string) (net.Conn, error) { return nil, os.ErrNotExist }})
	hubtest.Must(t, err)
	s := r.start(t, Options{})
	s.run(t, "done\n", "20")
	s.run(t, "done\n", "30")
	if _, err := s.Close(t.Context()); err == nil || !strings.Contains(err.Error(), "of 50 recorded ops") {
		t.Errorf("got %v", err)
	}
	if strings.Count(s.warnings.String(), "events are queued until the hub accepts them") != 1 {
		t.Errorf("three sources should warn once: %s", s.warnings)
	}
}

func TestRanksOfAJobShareARunAndItsNextAttemptGetsAnother(t *testing.T) {
	r := newFixture(t)
	for _, rank := range []int{0, 1, 0} {
		s := r.start(t, Options{})
		env := append(s.Env(), fmt.Sprint("RANK=", rank), "WORLD_SIZE=2", "LOCAL_WORLD_SIZE=1", "MASTER_ADDR=a", "TORCHELASTIC_RUN_ID=it's")
		hubtest.Must(t, r.command(env, "1").Run())
		if result := s.close(t, ""); result.Follower != (rank > 0) {
			t.Errorf("result is %+v", result)
		}
	}
	hubtest.Expect(t, r.hubClient, "SELECT run, rank, metadata->>'world_size' FROM sources WHERE kind = 'cupti' ORDER BY ALL",
		"torchrun-it_s 0 2; torchrun-it_s 1 2; torchrun-it_s#2 0 2")
}

func TestASlurmTaskCanGoOnToStartMoreRanks(t *testing.T) {
	r := newFixture(t)
	t.Setenv("SLURM_JOB_ID", "77")
	t.Setenv("SLURM_STEP_ID", "0")
	t.Setenv("SLURM_STEP_NUM_TASKS", "2")
	first, second := r.start(t, Options{}), r.start(t, Options{})
	hubtest.Must(t, r.command(append(first.Env(), "SLURM_PROCID=0", "SLURM_STEP_NUM_TASKS=2"), "1").Run())
	r.await(t, "SELECT count(*) = 2 FROM sources")
	hubtest.Must(t, r.command(append(second.Env(), "RANK=2", "WORLD_SIZE=4"), "1").Run())
	second.close(t, "")
	first.close(t, "")
	hubtest.Expect(t, r.hubClient, "SELECT run, rank FROM sources WHERE kind = 'cupti' ORDER BY ALL", "slurm-77.0 0; slurm-77.0 2")
}

func TestARankThatComesAfterAnotherProcessWarnsOfItsRun(t *testing.T) {
	r := newFixture(t)
	s := r.start(t, Options{})
	s.run(t, "done\n", "1")
	r.await(t, "SELECT count(*) = 1 FROM gpu_ops")
	hubtest.Must(t, r.command(append(s.Env(), "RANK=1", "WORLD_SIZE=2", "LOCAL_WORLD_SIZE=1", "MASTER_ADDR=a"), "1").Run())
	s.close(t, "directly around torchrun")
}

func TestARunThatWasNeverClosedKeepsItsName(t *testing.T) {
	r := newFixture(t)
	first := r.start(t, Options{Run: "base"})
	resume := startUntilWait(t, r.command(first.Env(), "1", "wait"))
	r.await(t, "SELECT count(*) = 1 FROM gpu_ops")
	for _, run := range []string{"base#2", "base#3"} {
		s := r.start(t, Options{Run: "base"})
		s.run(t, "done\n", "1")
		s.close(t, "so this one is called "+run)
	}
	resume()
	first.close(t, "")
	hubtest.Expect(t, r.hubClient, "SELECT run, count(*) FROM gpu_ops GROUP BY run ORDER BY run", "base 1; base#2 1; base#3 1")
}

func TestASpooledRunWithATakenNameIsKeptApart(t *testing.T) {
	r := newFixture(t)
	first := r.start(t, Options{Run: "base"})
	first.run(t, "done\n", "1")
	first.close(t, "")

	away, spool := r, collector.Spool{Dir: t.TempDir(), Destination: "the hub"}
	var err error
	away.hubClient, err = client.New(client.Options{URL: "hub", Dial: func(context.Context, string, string) (net.Conn, error) { return nil, os.ErrNotExist }})
	hubtest.Must(t, err)
	second := away.start(t, Options{Run: "base", Spool: spool})
	second.run(t, "done\n", "2")
	second.run(t, "done\n", "3")
	if _, err := second.Close(t.Context()); !errors.Is(err, collector.ErrSpooled) {
		t.Fatalf("got %v", err)
	}
	hubtest.Must(t, spool.Send(t.Context(), r.hubClient, slog.New(slog.DiscardHandler)))
	hubtest.Expect(t, r.hubClient, "SELECT run, count(*) FROM gpu_ops GROUP BY run ORDER BY run", "base 1; base#2 5")
}

func TestARetriedRankDoesNotJoinTheFailedAttempt(t *testing.T) {
	r := newFixture(t)
	for i, rank := range []int{0, 1, 0} {
		s := r.start(t, Options{Run: "job"})
		hubtest.Must(t, r.command(append(s.Env(), fmt.Sprint("RANK=", rank), "WORLD_SIZE=2"), "1").Run())
		if i == 0 {
			s.MarkFailed()
		}
		s.close(t, "")
	}
	hubtest.Expect(t, r.hubClient, "SELECT run, rank FROM sources WHERE kind = 'cupti' ORDER BY ALL", "job 0; job#2 0; job#2 1")
}

func TestProfilerStartsAfterTheLastWindow(t *testing.T) {
	s := newFixture(t).start(t, Options{For: 2 * time.Second})
	resume := startUntilWait(t, s.command(s.Env(), "off", "wait", "profile"))
	s.close(t, "")
	if output := resume(); output != "profiled 3\ndone\n" {
		t.Errorf("the program printed %q", output)
	}
}
