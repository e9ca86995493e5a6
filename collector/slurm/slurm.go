// Package slurm polls Slurm's accounting, and publishes each job when it starts, changes and ends.
package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/internal/sacct"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// overlap is how far each poll reaches back before the previous one, for clocks that differ.
	overlap = 10 * time.Minute
	// Slurm's controller queues its records while the database is unreachable, and delivers them late. So a poll at the
	// start, and then one in each reviewInterval, reaches back reviewSpan before the last review but one.
	reviewInterval, reviewSpan = time.Hour, 24 * time.Hour
	// pageSpan is the longest window of one call of sacct, which keeps it light on the database.
	pageSpan = 24 * time.Hour
	// closeTimeout is how long a source may take to close. The next start resends whatever is lost.
	closeTimeout = 10 * time.Second
)

// Options configures Run. The Logger is required.
type Options struct {
	// Cluster names the cluster to poll. The default is the host's own.
	Cluster string
	// Interval is the time between polls. With zero, Run polls once and returns.
	Interval time.Duration
	// Since is how far back the hub should have the cluster's jobs.
	Since  time.Duration
	Logger *slog.Logger
}

// Run polls until ctx ends. It continues from the last poll that the hub has stored, so it keeps no state of its own, and
// misses no job while it, the hub or Slurm is down. It fails only if its first poll does.
func Run(ctx context.Context, hub *client.Client, options Options) error {
	p := &poller{Options: options, hub: hub, run: runCommand, now: time.Now}
	err := p.poll(ctx)
	if errors.Is(err, exec.ErrNotFound) {
		err = fmt.Errorf("%w; run this on a host with Slurm's commands, such as a login node, and name the hub with --hub", err)
	}
	if err != nil || options.Interval == 0 {
		closeErr := p.close(ctx)
		return cmp.Or(err, closeErr)
	}
	for ticks, failing := time.Tick(options.Interval), false; ; failing = err != nil {
		select {
		case <-ctx.Done():
			return p.close(ctx)
		case <-ticks:
		}
		switch err = p.poll(ctx); {
		case err != nil && !failing && ctx.Err() == nil:
			p.Logger.Warn("polling has failed, and will catch up later: " + err.Error())
		case err == nil && failing:
			p.Logger.Info("polling has caught up")
		}
	}
}

type poller struct {
	Options
	hub *client.Client
	run func(ctx context.Context, name string, arguments ...string) ([]byte, error)
	now func() time.Time

	clusterName string
	tracksGPUs  bool

	// The fields below belong to source, and start anew with it.
	source *collector.Source
	// sent holds the last record of each job that a later poll may list again.
	sent map[sacct.Attempt]schemas.JobRecord
	// The hub has the jobs from first to polled. reviews has the times of the last two reviews, oldest first.
	first, polled time.Time
	reviews       [2]time.Time
}

// open starts a source, which continues from the hub's last poll.
func (p *poller) open(ctx context.Context) (err error) {
	if p.clusterName == "" {
		if err := p.readConfig(ctx); err != nil {
			return err
		}
	}
	stored, err := p.hub.PolledTime(ctx, p.clusterName)
	if err != nil {
		return err
	}
	p.first, p.polled = stored.First, stored.Last
	if stored.Last.IsZero() {
		p.polled = p.now().Truncate(time.Second)
		p.first = p.polled
	}
	p.reviews = [2]time.Time{p.polled}
	host, _ := os.Hostname() // only describes the source
	p.sent = map[sacct.Attempt]schemas.JobRecord{}
	p.source, err = collector.Open(ctx, p.hub, schemas.Source{Kind: "slurm", Host: host}, collector.Options{Live: true, Logger: p.Logger})
	return err
}

func (p *poller) close(ctx context.Context) error {
	if p.source == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	_, err := p.source.Close(ctx)
	p.source = nil
	return err
}

// poll publishes what has changed since the last poll.
func (p *poller) poll(ctx context.Context) error {
	if p.source == nil {
		if err := p.open(ctx); err != nil {
			return err
		}
	}
	now, from := p.now().Truncate(time.Second), p.polled.Add(-overlap)
	isReview := now.Sub(p.reviews[1]) >= reviewInterval
	if isReview {
		from = earlier(from, p.reviews[0].Add(-reviewSpan))
	}
	listed, err := p.publishWindow(ctx, earlier(from, now), now)
	if err != nil {
		return err
	}
	if err := p.endVanished(ctx, listed); err != nil {
		return err
	}
	if err := publish(ctx, p, schemas.JobPoll{TS: now, Cluster: p.clusterName}); err != nil {
		return err
	}
	if p.polled = now; isReview {
		p.reviews = [2]time.Time{cmp.Or(p.reviews[1], earlier(p.reviews[0], now)), now}
		maps.DeleteFunc(p.sent, func(_ sacct.Attempt, job schemas.JobRecord) bool {
			return !job.End.IsZero() && job.End.Before(p.reviews[0].Add(-reviewSpan))
		})
	}
	return p.reachBack(ctx, now.Add(-p.Since))
}

// reachBack publishes the jobs from since to the hub's first poll. It goes backward a page at a time, so that the hub's polls
// never have a gap, and an interrupted start resumes.
func (p *poller) reachBack(ctx context.Context, since time.Time) error {
	for p.first.After(since) {
		from := p.first.Add(-min(pageSpan, p.first.Sub(since)))
		if _, err := p.publishWindow(ctx, from, p.first); err != nil {
			return err
		}
		if err := publish(ctx, p, schemas.JobPoll{TS: from, Cluster: p.clusterName}); err != nil {
			return err
		}
		p.first = from
	}
	return nil
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
