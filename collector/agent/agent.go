// Package agent samples a host's GPUs through NVML, and publishes the readings. It can also serve the readings to
// Prometheus, and run benchmarks on idle GPUs.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/internal/telemetry"
	"github.com/gpudyno/gpudyno/schemas"
)

// MinInterval is the shortest time between samples. NVML refreshes few readings any faster.
const MinInterval = 100 * time.Millisecond

// closeTimeout is how long a stopping agent tries to deliver its queued events.
const closeTimeout = 8 * time.Second

// Options configures Run.
type Options struct {
	// Interval is the time between samples. Zero means a second.
	Interval time.Duration
	// MetricsListen, if set, is the address that serves /metrics to Prometheus.
	MetricsListen string
	// DCGMNames makes /metrics use the names, units and labels of dcgm-exporter.
	DCGMNames bool
	// BenchEvery, if set, is the time between runs of the preset benchmarks on each idle GPU.
	BenchEvery time.Duration
	// BenchCommand is required with BenchEvery. Given a preset's name as its last argument, the command must time that
	// preset on CUDA device 0, using one CUDA process, and print a schemas.Benchmark as JSON.
	BenchCommand []string
	// ReduceWakeups lowers the CPU use by changing settings of the whole process, such as GOMAXPROCS.
	// Set it only if the process does nothing else; in particular, the hub must run elsewhere.
	ReduceWakeups bool
	// ReleaseStartupMemory lowers the resident memory of the whole process: shortly after the start, Run drops the
	// read-only pages of the executable and its libraries. The kernel reloads those that are used again.
	ReleaseStartupMemory bool
	// Spool queues events on disk until the hub has them. Without a Dir, events are queued in memory.
	Spool collector.Spool
	// Logger receives progress messages and warnings. Nil discards them.
	Logger *slog.Logger
}

// Run samples every GPU until ctx ends, and then returns nil. Samples are queued while the hub is unreachable, even at
// the start. Run fails if the hub refuses the agent at the start.
func Run(ctx context.Context, hub *client.Client, options Options) error {
	interval, log := cmp.Or(options.Interval, time.Second), cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if interval < MinInterval {
		return fmt.Errorf("the interval is %s, and must be %s or more", interval, MinInterval)
	}
	if options.BenchEvery > 0 && len(options.BenchCommand) == 0 {
		return errors.New("BenchEvery needs a BenchCommand")
	}
	if options.ReduceWakeups {
		reduceWakeups()
	}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stopBackground := context.WithCancel(ctx)
	defer stopBackground()
	if options.ReleaseStartupMemory {
		background.Go(func() { releaseStartupMemory(ctx) })
	}

	host, err := os.Hostname()
	if err != nil {
		return err
	}
	gpus, err := telemetry.Open(log)
	if err != nil {
		return err
	}
	defer gpus.Close()
	observe := func(telemetry.Readings, *collector.Source) {}
	if options.MetricsListen != "" {
		m := newMetrics(host, interval, options.DCGMNames, time.Now)
		stop, err := m.serve(options.MetricsListen, log)
		if err != nil {
			return err
		}
		defer stop()
		observe = func(readings telemetry.Readings, source *collector.Source) {
			m.observe(readings)
			m.observeBacklog(source.Backlog())
		}
	}
	if err := hub.Connect(ctx); err != nil && !errors.Is(err, client.ErrAway) {
		return err
	}
	info := schemas.Source{Kind: "agent", Host: host, Metadata: schemas.JSON(fmt.Sprintf(`{"interval_ns": %d}`, interval))}
	source, err := collector.Open(ctx, hub, info, collector.Options{Live: true, Unattended: true, Spool: options.Spool, Logger: log})
	if err != nil {
		return err
	}
	log.Info("sampling", "every", interval)
	scheduler := newBenchScheduler(options.BenchEvery, options.BenchCommand, gpus.CountProcesses, log)
	sample := func() error {
		readings := gpus.Sample()
		observe(readings, source)
		scheduler.observe(readings)
		return readings.Publish(ctx, source)
	}
	time.Sleep(time.Until(collector.AlignedStart(time.Now())))
	ticks := time.Tick(interval)
	err = sample()
	warnOfMissingAccess(gpus, log)
	for err == nil && ctx.Err() == nil {
		select {
		case <-ticks:
			err = sample()
		case <-scheduler.checks:
			scheduler.check()
		case outcome := <-scheduler.done:
			err = collector.Publish(ctx, source, scheduler.finish(outcome)...)
		case <-ctx.Done():
		}
	}
	scheduler.stop()
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	_, closeErr := source.Close(closing)
	if errors.Is(closeErr, collector.ErrSpooled) {
		log.Warn(closeErr.Error())
		return err
	}
	return errors.Join(err, closeErr)
}

// warnOfMissingAccess logs the missing permissions that `gpudyno doctor` would report, since otherwise their only sign
// is NULL columns. Call it after the first sample.
func warnOfMissingAccess(gpus *telemetry.Sampler, log *slog.Logger) {
	if _, err := gpus.KernelLog(); err != nil {
		log.Warn(err.Error())
	}
	for _, problem := range gpus.CheckOwners() {
		log.Warn(problem.Error())
	}
}
