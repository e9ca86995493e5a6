package tracer

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/internal/hubtest"
)

// python runs the programs of testdata/python with one interpreter.
type python struct {
	fixture
	path, programs string
}

// forEachPython runs a test with each interpreter in the list GPUDYNO_TEST_PYTHONS, or else with python3.
func forEachPython(t *testing.T, test func(*testing.T, python)) {
	paths := filepath.SplitList(os.Getenv("GPUDYNO_TEST_PYTHONS"))
	if len(paths) == 0 {
		path, err := exec.Command("python3", "-c", "import sys; print(sys.executable, end='')").Output()
		if err != nil {
			t.Skip("needs Python")
		}
		paths = []string{string(path)}
	}
	for i, path := range paths {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Log(path)
			test(t, newPython(t, path))
		})
	}
}

func newPython(t *testing.T, path string) python {
	programs, err := filepath.Abs("testdata/python")
	hubtest.Must(t, err)
	return python{newFixture(t), path, programs}
}

// output returns what a program prints, and how it ends.
func (p python) output(t *testing.T, env []string, args ...string) string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// Python warns of a fork in a process with threads, which CUDA has but the stub has not.
	command := exec.CommandContext(ctx, p.path, append([]string{"-B", "-W", "ignore::DeprecationWarning"}, args...)...)
	command.Dir, command.WaitDelay = p.programs, time.Second
	command.Env = append([]string{"CUPTI_STUB=" + filepath.Join(p.buildDir, "libcupti.so.13"), "PYTHONPATH=" + p.programs + "/site-packages"}, env...)
	output, err := command.CombinedOutput()
	if ctx.Err() != nil {
		t.Fatalf("%v hangs after %q", args, output)
	}
	return fmt.Sprint(string(output), err)
}

// trace runs a program, which must print nothing, in a session of its own.
func (p python) trace(t *testing.T, options Options, warning string, args ...string) {
	t.Helper()
	s := p.start(t, options)
	if got := p.output(t, s.Env(), args...); got != "<nil>" {
		t.Errorf("the program gave %s", got)
	}
	s.close(t, warning)
}

// placedSamples gives each sample its innermost frame, and its innermost line in the user's code outside gpu.py.
const placedSamples = `WITH placed AS (FROM stack_samples JOIN (
	SELECT source_id, stack_id, count(*) AS depth, arg_max(function, depth) AS innermost,
		arg_max({function: function, line: line, text: text, file: file}, depth) FILTER (library IS NULL AND file NOT LIKE '%/gpu.py') AS own
	FROM stack_frames GROUP BY ALL) USING (source_id, stack_id)) `

func TestPythonStacksNameTheLinesThatTookTheTime(t *testing.T) {
	forEachPython(t, func(t *testing.T, p python) {
		s := p.start(t, Options{})
		if got := p.output(t, s.Env(), "lines.py"); got != "['MainThread', 'sleeper']\n<nil>" {
			t.Errorf("the program gave %s", got)
		}
		s.close(t, "")
		expect := func(query, want string) { t.Helper(); hubtest.Expect(t, p.hubClient, placedSamples+query, want) }
		expect(`SELECT own.function, own.text FROM placed WHERE own.text NOT LIKE 'gc.%' GROUP BY ALL HAVING sum(period_ns) > 2e8 ORDER BY ALL`,
			`<module> exec("time.sleep(0.3)"); <module> feeder.join(); <module> gpu.holding_gil.usleep(500_000); Model.forward gpu.work(0.5); `+
				`feed gpu.work(0.5); recurse return recurse(depth - 1) if depth else gpu.work(0.3); sleep threading.Event().wait()`)
		expect(`SELECT replace(file, '`+p.programs+`', '.'), line, function, library, text FROM stack_frames
			WHERE stack_id = (SELECT mode(stack_id) FROM placed WHERE own.function = 'Model.forward') AND depth < 4 ORDER BY depth`,
			`./lines.py 32 <module> NULL trainer.fit(lambda: Model().forward(api_key="[redacted]")); ./site-packages/trainer/__init__.py 2 fit trainer NULL; `+
				`./lines.py 32 <lambda> NULL trainer.fit(lambda: Model().forward(api_key="[redacted]")); ./lines.py 14 Model.forward NULL gpu.work(0.5)`)
		expect(`SELECT DISTINCT library, text FROM stack_frames WHERE function = 'Event.wait' OR file = '<string>'`, "python NULL")
		expect(`SELECT DISTINCT own.text, period_ns >= 1e6 FROM placed WHERE innermost = '<garbage collector>' AND own.text LIKE 'gc.%'`, "gc.collect() true")
		expect(`SELECT max(depth) FROM placed`, "200")

		// Samples have the threads and the clock of the calls, and tile their thread's time.
		expect(`SELECT own.function, count(*) > 10 FROM placed SEMI JOIN host_ops AS call
			ON call.pid = placed.pid AND call.thread = placed.thread AND call.start_ns BETWEEN time_ns - period_ns AND time_ns
			WHERE own.function IN ('Model.forward', 'feed', 'sleep') GROUP BY ALL ORDER BY ALL`, "Model.forward true; feed true")
		expect(`SELECT sum(period_ns) = max(time_ns) - min(time_ns - period_ns) FROM placed GROUP BY thread`, "true; true; true")
		// Only the sleeping thread is merged. The main thread waits for the feeder at one line, too.
		expect(`SELECT own.text, count(*) * 1e8 < sum(period_ns) FROM placed WHERE own.text IN ('feeder.join()', 'threading.Event().wait()') GROUP BY 1 ORDER BY 1`,
			"feeder.join() false; threading.Event().wait() true")
	})
}

func TestCodeThatReleasesTheGILForMomentsIsSampled(t *testing.T) {
	forEachPython(t, func(t *testing.T, p python) {
		p.trace(t, Options{}, "", "loader.py")
		hubtest.Expect(t, p.hubClient, placedSamples+`SELECT sum(period_ns) FILTER (own.function = 'load') > 0.7 * sum(period_ns) FROM placed`, "true")
	})
}

func TestSamplingDoesNotDisturbPython(t *testing.T) {
	forEachPython(t, func(t *testing.T, p python) {
		s := p.start(t, Options{})
		for _, name := range strings.Fields(`threads signals fork exit_at_once execute raise_at_exit clear_hooks profilers trace_memory
			lifetimes finalizers subinterpreter odd_names recompile workers`) {
			// With -m, each stack also has code that is frozen into the interpreter.
			want := p.output(t, nil, "-m", "undisturbed", name)
			if strings.Contains(want, "Traceback") != (name == "raise_at_exit") {
				t.Errorf("%s gives %s even untraced", name, want)
			}
			if got := p.output(t, s.Env(), "-m", "undisturbed", name); got != want {
				t.Errorf("%s gave %s, and untraced %s", name, got, want)
			}
		}
		// The interpreter may end before the sampler has had its first turn.
		for i := range 10 {
			if got := p.output(t, s.Env(), "-c", fmt.Sprintf("import gpu; gpu.start(); gpu.holding_gil.usleep(%d)", i*700)); got != "<nil>" {
				t.Errorf("a short program gave %s", got)
			}
		}
		if s.close(t, ""); strings.Contains(s.warnings.String(), "not sampled") {
			t.Error(s.warnings)
		}
		hubtest.Expect(t, p.hubClient, `SELECT function, count(DISTINCT source_id) FROM stack_frames SEMI JOIN stack_samples USING (source_id, stack_id)
			WHERE function IN ('worker', 'profilers', 'fork', 'lifetimes.<locals>.step', 'finalizers') AND library IS NULL GROUP BY ALL ORDER BY ALL`,
			"finalizers 1; fork 1; lifetimes.<locals>.step 1; profilers 1; worker 2")
		hubtest.Expect(t, p.hubClient, "SELECT count(DISTINCT file) > 7 FROM stack_frames WHERE file LIKE '/generated/%'", "true")
	})
}

// A program that iterates over sys.modules fails if another thread adds to it.
func TestSamplerImportsNoModule(t *testing.T) {
	forEachPython(t, func(t *testing.T, p python) {
		p.trace(t, Options{}, "", "-S", "-c", `import sys, gpu; before = set(sys.modules); gpu.start(); gpu.work(0.2)
assert set(sys.modules) - before == ({"atexit"} if sys.version_info < (3, 10) else set())`)
		hubtest.Expect(t, p.hubClient, "SELECT count(*) > 0 FROM stack_samples", "true")
	})
}

func TestForkedWorkerKeepsItsLastRecords(t *testing.T) {
	forEachPython(t, func(t *testing.T, p python) {
		p.trace(t, Options{}, "", "-c", `import gpu, multiprocessing
multiprocessing.get_context("fork").Process(target=lambda: (gpu.start(), [gpu.launch() for _ in range(99)])).start()`)
		hubtest.Expect(t, p.hubClient, "SELECT count(*), (SELECT count(flaw) FROM sources WHERE flaw <> '') FROM gpu_ops", "100 0")
	})
}

func TestCommandInIsolatedModeIsTheUsersOwn(t *testing.T) {
	forEachPython(t, func(t *testing.T, p python) {
		p.trace(t, Options{}, "", "-I", "-S", "-c", "import sys; sys.path.append('.'); import gpu; gpu.start()\nexec('gpu.work(0.2)')")
		hubtest.Expect(t, p.hubClient, `SELECT replace(file, '`+p.programs+`', '.'), function, library FROM stack_frames
			WHERE stack_id = (SELECT mode(stack_id) FROM stack_samples) AND depth < 3 ORDER BY depth`, "<string> <module> NULL; <string> <module> python; ./gpu.py work NULL")
	})
}

func TestPausesHaveNoStacks(t *testing.T) {
	forEachPython(t, func(t *testing.T, p python) {
		p.trace(t, Options{For: 300 * time.Millisecond, Every: 700 * time.Millisecond}, "", "-c", "import gpu; gpu.start(); gpu.work(1.6)")
		// A thread may lose its core at the edge of a window.
		hubtest.Expect(t, p.hubClient, `SELECT count(DISTINCT pause.start_ns) > 1, count(time_ns), (SELECT count(*) > 10 FROM stack_samples) FROM host_ops AS pause
			LEFT JOIN stack_samples ON time_ns > start_ns + 1e8 AND time_ns - period_ns < end_ns - 1e8 WHERE kind = 'pause'`, "true 0 true")
	})
}

func TestTracingGoesOnWithoutStacks(t *testing.T) {
	const work = "import gpu; gpu.start(); gpu.work(0.2)"
	const onlyOps = "SELECT count(DISTINCT source_id), (FROM stack_samples SELECT count(*)), (FROM stack_frames SELECT count(*)) FROM gpu_ops"
	forEachPython(t, func(t *testing.T, p python) {
		p.trace(t, Options{NoStacks: true}, "", "-c", work)
		p.trace(t, Options{}, "audit hook", "-c", "import sys; sys.addaudithook(lambda event, _: 1 / (event != 'sys._current_frames')); "+work)
		p.trace(t, Options{}, "not as usual", "-c", "import sys; sys._current_frames = lambda: {1: 2}; "+work)
		hubtest.Expect(t, p.hubClient, onlyOps, "3 0 0")
	})
	t.Run("free-threaded", func(t *testing.T) {
		path := os.Getenv("GPUDYNO_TEST_FREE_THREADED_PYTHON")
		if path == "" {
			t.Skip("needs a free-threaded Python")
		}
		p := newPython(t, path)
		p.trace(t, Options{}, "free-threaded", "-c", work)
		hubtest.Expect(t, p.hubClient, onlyOps, "1 0 0")
	})
}
