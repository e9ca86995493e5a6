package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/telemetry"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// restBefore lets a GPU cool, and keeps benchmarks out of the gaps between the steps of a job.
	restBefore = time.Minute
	// idleBytes is less than any CUDA context takes. It gives away a process that the driver does not list.
	idleBytes = 64 << 20
	// checkEvery is shorter than it takes another process to set up its context.
	checkEvery = 100 * time.Millisecond
	// presetTimeout is many times what compiling and timing a preset takes.
	presetTimeout = 2 * time.Minute
	// killPatience is how long a stopping agent waits for a child, which a hung driver can keep alive.
	killPatience = 2 * time.Second
)

// benchmarks runs the presets on idle GPUs, one child process at a time. It is for one goroutine,
// which calls check for each value of checks, and finish for each of ended.
type benchmarks struct {
	every   time.Duration
	command []string
	count   func(uuid string) (processes int, known bool)
	log     *slog.Logger
	turns   map[string]*turn

	// These are set while a child runs.
	running *turn
	checks  <-chan time.Time
	ended   chan ending
	kill    context.CancelFunc
}

// turn is where one GPU stands.
type turn struct {
	uuid      string
	idleSince time.Time // zero while it is not idle
	due       time.Time
	left      []string // the presets that this round still lacks
	gaveWay   bool
}

type ending struct {
	result schemas.Benchmark
	err    error
}

func newBenchmarks(every time.Duration, command []string, count func(string) (int, bool), log *slog.Logger) *benchmarks {
	return &benchmarks{every: every, command: command, count: count, log: log, turns: map[string]*turn{}}
}

// observe starts a preset if a GPU is due, and has rested.
func (b *benchmarks) observe(r telemetry.Readings) {
	if b.every <= 0 {
		return
	}
	var next *turn
	var now time.Time
	for _, s := range r.Samples {
		if b.turns[s.UUID] == nil {
			b.turns[s.UUID] = &turn{uuid: s.UUID}
		}
		t := b.turns[s.UUID]
		// Under MIG there is no utilization. In an exclusive mode, a benchmark would make a job fail to start.
		use, listed := r.Uses[s.UUID]
		if !listed || len(use.Processes) > 0 || use.Exclusive || s.UtilPct != schemas.Some(0.0) || s.MemoryUsedBytes.V > idleBytes {
			t.idleSince = time.Time{}
			continue
		}
		if t.idleSince.IsZero() {
			t.idleSince = s.TS
		}
		ready := s.TS.Sub(t.idleSince) >= min(restBefore, b.every) && (len(t.left) > 0 || !s.TS.Before(t.due))
		if ready && (next == nil || t.due.Before(next.due)) {
			next, now = t, s.TS
		}
	}
	if next == nil || b.running != nil {
		return
	}
	if len(next.left) == 0 {
		next.left, next.due = spec.Presets(), now.Add(b.every)
	}
	b.start(next)
}

func (b *benchmarks) start(t *turn) {
	ctx, kill := context.WithTimeout(context.Background(), presetTimeout)
	ended, arguments := make(chan ending, 1), append(slices.Clone(b.command), t.left[0])
	b.running, b.checks, b.ended, b.kill, t.gaveWay = t, time.Tick(checkEvery), ended, kill, false
	go func() {
		result, err := measure(ctx, arguments, t.uuid)
		ended <- ending{result, err}
	}()
}

func measure(ctx context.Context, arguments []string, uuid string) (result schemas.Benchmark, err error) {
	child := exec.CommandContext(ctx, arguments[0], arguments[1:]...)
	var complaints bytes.Buffer
	child.Env, child.Stderr = append(os.Environ(), "CUDA_VISIBLE_DEVICES="+uuid), &complaints
	// The kernels run in a child of the child.
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	child.Cancel = func() error { return syscall.Kill(-child.Process.Pid, syscall.SIGKILL) }
	output, err := child.Output()
	if err != nil {
		return result, fmt.Errorf("%w: %.500s", err, bytes.TrimSpace(complaints.Bytes()))
	}
	if err := json.Unmarshal(output, &result); err != nil {
		return result, fmt.Errorf("read its result: %w", err)
	}
	if result.UUID != uuid {
		return result, fmt.Errorf("it ran on %q", result.UUID)
	}
	return result, nil
}

// check gives way to another process. It goes by their number, since the driver's PIDs need not be ours.
func (b *benchmarks) check() {
	if processes, known := b.count(b.running.uuid); !known || processes > 1 {
		b.running.gaveWay, b.checks = true, nil
		b.kill()
	}
}

// finish returns the child's result if it had the GPU to itself, and goes on to the next preset.
func (b *benchmarks) finish(e ending) (results []schemas.Benchmark) {
	t := b.running
	b.kill()
	b.running, b.checks, b.ended, t.idleSince = nil, nil, nil, time.Time{}
	if processes, known := b.count(t.uuid); t.gaveWay || !known || processes > 0 {
		b.log.Info(fmt.Sprintf("the benchmark %s gave way on %s, and waits until it is idle", t.left[0], t.uuid))
		return nil
	}
	if e.err != nil {
		b.log.Warn(fmt.Sprintf("the benchmark %s failed on %s: %v", t.left[0], t.uuid, e.err))
	} else {
		results = append(results, e.result)
	}
	if t.left = t.left[1:]; len(t.left) > 0 {
		b.start(t)
	}
	return results
}

func (b *benchmarks) stop() {
	if b.running != nil {
		b.kill()
		select {
		case <-b.ended:
		case <-time.After(killPatience):
		}
	}
}
