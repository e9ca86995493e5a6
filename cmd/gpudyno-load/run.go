package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"golang.org/x/sync/errgroup"
)

const (
	// backfillRounds is how many sampling rounds of a host go into one batch during a backfill.
	backfillRounds = 60
	// maxConnecting limits how many hosts connect or close at a time.
	maxConnecting = 32
	// stallTimeout is how long the receiver may reject or delay data before the run fails.
	stallTimeout = 2 * time.Minute
	// maxSendDelay covers an agent's timer slack and the time that NVML takes, as measured on an H200.
	maxSendDelay = 30 * time.Millisecond
)

// target receives the load: a hub, or VictoriaMetrics.
type target interface {
	connect(ctx context.Context, h *host) (connection, error)
	// runQueries runs queries until ctx ends, and returns a function that prints their timings.
	runQueries(ctx context.Context) (report func(io.Writer))
	// waitUntilStored returns once everything that was sent is stored.
	waitUntilStored(ctx context.Context) error
	// verify prints what is stored, and fails unless that is what was sent.
	verify(ctx context.Context, s sent, out io.Writer) error
}

// connection is one host's connection.
type connection interface {
	// send leaves in b the rows that should be stored.
	send(ctx context.Context, b *batch) error
	close(ctx context.Context) error
}

// sent summarizes the rows that were sent between two times.
type sent struct {
	samples, processes tally
	from, to           time.Time
}

// agent is a host with its connection. One goroutine uses it at a time.
type agent struct {
	*host
	connection
	batch              batch
	samples, processes tally
	// late has the delay of each live sampling round behind its schedule.
	late []time.Duration
}

func (a *agent) flush(ctx context.Context) error {
	err := a.send(ctx, &a.batch)
	for i := range a.batch.samples {
		a.samples.count(a.batch.samples[i].TS, readings(&a.batch.samples[i]))
	}
	for i := range a.batch.processes {
		a.processes.count(a.batch.processes[i].TS, readings(&a.batch.processes[i]))
	}
	a.batch = batch{a.batch.samples[:0], a.batch.processes[:0]}
	return err
}

func run(ctx context.Context, o options, out io.Writer) error {
	var t target = newVictoria(o)
	if o.hub != "" {
		h, err := newHub(o)
		if err != nil {
			return err
		}
		defer h.reader.Close()
		if t = h; o.shards > 0 {
			sending, stop := context.WithCancel(ctx)
			var running sync.WaitGroup
			defer running.Wait()
			defer stop()
			t = newPrometheus(sending, h, &running)
		}
	}
	meter, err := newMeter(o.pid)
	if err != nil {
		return err
	}
	agents, began := make([]*agent, o.hosts), time.Now()
	if err := forEach(ctx, o.hosts, maxConnecting, func(ctx context.Context, i int) (err error) {
		agents[i] = &agent{host: newHost(i, o)}
		agents[i].connection, err = t.connect(ctx, agents[i].host)
		return err
	}); err != nil {
		return err
	}
	fmt.Fprintf(out, "fleet: %d synthetic hosts of %d GPUs, sampled every %s, seed %d; connected in %.1f s\n", o.hosts, o.gpus, o.interval, o.seed, time.Since(began).Seconds())

	total := sent{from: time.Now().Add(-o.backfill)}
	if o.backfill > 0 {
		began = time.Now()
		if err := backfill(ctx, agents, total.from, o); err != nil {
			return err
		}
		if err := t.waitUntilStored(ctx); err != nil {
			return err
		}
		fmt.Fprintf(out, "backfill: %s in %.1f s\n", o.backfill, time.Since(began).Seconds())
	}
	if o.live > 0 {
		if err := measureLive(ctx, t, agents, meter, o, out); err != nil {
			return err
		}
	}
	total.to = time.Now()
	if err := forEach(ctx, o.hosts, maxConnecting, func(ctx context.Context, i int) error { return agents[i].close(ctx) }); err != nil {
		return err
	}
	for _, a := range agents {
		total.samples.add(a.samples)
		total.processes.add(a.processes)
	}
	// One number of each row is the device's index, which is not a reading.
	fmt.Fprintf(out, "sent: %d samples, %d readings; closed in %.1f s\n", total.samples.rows, total.samples.numbers-total.samples.rows, time.Since(total.to).Seconds())
	return t.verify(ctx, total, out)
}

// forEach calls work for 0 to n-1, with at most limit calls at a time, and stops at the first error.
func forEach(ctx context.Context, n, limit int, work func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i := range n {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return work(ctx, i)
		})
	}
	return group.Wait()
}

// dueAt returns when a host takes a round of samples. The hosts are started evenly over the interval. An agent then waits for
// a whole tenth of a second, and sends up to maxSendDelay later.
func dueAt(start time.Time, host, round int, o options) time.Time {
	first := start.Add(o.interval * time.Duration(host) / time.Duration(o.hosts))
	if o.hub != "" && o.shards == 0 {
		const prime = 7919 // scatters the delays of neighbouring hosts
		first = collector.AlignedStart(first).Add(time.Duration(host*prime) * time.Microsecond % maxSendDelay)
	}
	return first.Add(o.interval * time.Duration(round))
}

// backfill sends past data one batch per host at a time, so that the rows arrive roughly in time order.
func backfill(ctx context.Context, agents []*agent, start time.Time, o options) error {
	rounds := int(o.backfill / o.interval)
	for first := 0; first < rounds; first += backfillRounds {
		if err := forEach(ctx, len(agents), runtime.GOMAXPROCS(0), func(ctx context.Context, i int) error {
			a := agents[i]
			for round := first; round < min(rounds, first+backfillRounds); round++ {
				a.sample(&a.batch, dueAt(start, i, round, o))
			}
			defer func() { a.batch = batch{} }()
			return a.flush(ctx)
		}); err != nil {
			return err
		}
	}
	return nil
}

func measureLive(ctx context.Context, t target, agents []*agent, m *meter, o options, out io.Writer) error {
	watching, stop := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer stop()
	var reportQueries func(io.Writer)
	var meterErr error
	watchers.Go(func() { reportQueries = t.runQueries(watching) })
	watchers.Go(func() { meterErr = m.run(watching, out) })

	start, rounds := time.Now(), int(o.live/o.interval)
	if err := forEach(ctx, len(agents), len(agents), func(ctx context.Context, i int) error {
		a := agents[i]
		for round := range rounds {
			due := dueAt(start, i, round, o)
			if !sleep(ctx, time.Until(due)) {
				return ctx.Err()
			}
			now := time.Now()
			a.late = append(a.late, now.Sub(due))
			if o.shards > 0 {
				now = due // Prometheus gives a scrape the time at which it was due, or within 2 ms of that
			}
			a.sample(&a.batch, now)
			if err := a.flush(ctx); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return err
	}
	if err := t.waitUntilStored(ctx); err != nil {
		return err
	}
	stop()
	watchers.Wait()
	if meterErr != nil {
		return meterErr
	}
	var late []time.Duration
	for _, a := range agents {
		late = append(late, a.late...)
	}
	m.report(out, rounds*o.hosts*o.gpus)
	fmt.Fprintf(out, "generator behind its schedule: %s\n", formatPercentiles(late))
	reportQueries(out)
	return nil
}

// sleep sleeps for d, and returns false if ctx has ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// formatPercentiles formats the median, the 99th percentile by nearest rank, and the maximum. It sorts times in place.
func formatPercentiles(times []time.Duration) string {
	if len(times) == 0 {
		return "none"
	}
	slices.Sort(times)
	at := func(percent int) float64 { return times[(len(times)*percent+99)/100-1].Seconds() }
	return fmt.Sprintf("median %.3f s, p99 %.3f s, max %.3f s, of %d", at(50), at(99), at(100), len(times))
}
