package agent

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/telemetry"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

const printResult = `printf '{"kernel": "%s", "gpu_uuid": "%s", "status": "ok", "method": "gated", "ts": "2026-01-01T00:00:00Z"}' "$0" "$CUDA_VISIBLE_DEVICES"`

// rig is hourly benchmarks of one GPU, by a shell script.
type rig struct {
	*benchmarks
	clock     time.Time
	processes int
	logged    strings.Builder
}

func newRig(t *testing.T, script string) *rig {
	r := &rig{clock: time.Unix(1e9, 0)}
	r.benchmarks = newBenchmarks(time.Hour, []string{"sh", "-c", script}, func(string) (int, bool) { return r.processes, true }, slog.New(slog.NewTextHandler(&r.logged, nil)))
	t.Cleanup(r.stop)
	return r
}

type change func(*schemas.GPUSample, *telemetry.Use)

func idle(*schemas.GPUSample, *telemetry.Use) {}

// starts reports whether a sample after that much time starts a benchmark.
func (r *rig) starts(passed time.Duration, state change) bool {
	r.clock = r.clock.Add(passed)
	s, use := schemas.GPUSample{TS: r.clock, UUID: "G", UtilPct: schemas.Some(0.0)}, telemetry.Use{}
	state(&s, &use)
	r.observe(telemetry.Readings{Samples: []schemas.GPUSample{s}, Uses: map[string]telemetry.Use{"G": use}})
	return r.running != nil
}

func (r *rig) rest() bool { return !r.starts(0, idle) && r.starts(restBefore, idle) }

func (r *rig) stored() (kernels []string) {
	for r.running != nil {
		for _, b := range r.finish(<-r.ended) {
			kernels = append(kernels, b.Kernel)
		}
	}
	return kernels
}

func TestEveryPresetRunsOnceARound(t *testing.T) {
	r := newRig(t, printResult)
	for range 2 {
		if started, got := r.rest(), r.stored(); !started || !slices.Equal(got, spec.Presets()) {
			t.Fatalf("stored %v: %s", got, &r.logged)
		}
		if r.rest() {
			t.Fatal("a round started before its time")
		}
		r.starts(time.Hour, func(s *schemas.GPUSample, _ *telemetry.Use) { s.UtilPct.V = 100 })
	}
}

func TestOnlyAnIdleGPUIsTimed(t *testing.T) {
	for name, state := range map[string]change{
		"a process":           func(_ *schemas.GPUSample, u *telemetry.Use) { u.Processes = make([]schemas.GPUProcess, 1) },
		"an exclusive mode":   func(_ *schemas.GPUSample, u *telemetry.Use) { u.Exclusive = true },
		"utilization":         func(s *schemas.GPUSample, _ *telemetry.Use) { s.UtilPct.V = 1 },
		"MIG":                 func(s *schemas.GPUSample, _ *telemetry.Use) { s.UtilPct.Valid = false },
		"an unlisted context": func(s *schemas.GPUSample, _ *telemetry.Use) { s.MemoryUsedBytes = schemas.Some[int64](300 << 20) },
	} {
		if r := newRig(t, printResult); r.starts(0, idle) || r.starts(time.Hour, state) || !r.rest() {
			t.Errorf("%s did not put the benchmark off for a rest", name)
		}
	}
}

func TestABenchmarkGivesWay(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("FIFO", fifo)
	// The child's own child holds the output open, so the benchmark ends only if both are killed.
	r := newRig(t, printResult+`; if [ -p "$FIFO" ]; then sleep 600 3>"$FIFO" & wait; fi`)
	r.rest()
	started, err := os.Open(fifo)
	if err != nil {
		t.Fatal(err)
	}
	defer started.Close()
	r.processes = 1
	if r.check(); r.running.gaveWay {
		t.Fatal("it gave way to itself")
	}
	r.processes = 2
	r.check()
	r.processes = 0
	if got := r.stored(); got != nil || !strings.Contains(r.logged.String(), "gave way") {
		t.Fatalf("stored %v: %s", got, &r.logged)
	}

	// A process that came after the last check spoils the result too.
	t.Setenv("FIFO", "")
	r.processes = 1
	if started, got := r.rest(), r.stored(); !started || got != nil {
		t.Fatalf("stored %v", got)
	}
	r.processes = 0
	if r.rest(); !slices.Equal(r.stored(), spec.Presets()) {
		t.Errorf("the round did not go on: %s", &r.logged)
	}
}

func TestAFailedBenchmarkIsAWarning(t *testing.T) {
	for script, want := range map[string]string{
		"echo no NVRTC >&2; exit 1":              "exit status 1: no NVRTC",
		"echo words":                             "read its result",
		"CUDA_VISIBLE_DEVICES=H; " + printResult: "it ran on",
	} {
		r := newRig(t, script)
		if r.rest(); r.stored() != nil || !strings.Contains(r.logged.String(), want) || r.rest() {
			t.Errorf("%s: %s", script, &r.logged)
		}
	}
}
