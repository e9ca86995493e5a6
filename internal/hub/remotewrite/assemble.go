package remotewrite

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/collector/dcgm"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/schemas"
	"golang.org/x/sync/errgroup"
)

const (
	// takeInterval is how often whole scrapes are published, and how soon anything that failed is tried again.
	takeInterval = time.Second
	// maxPublishing is how many hosts publish at a time. It hides the round trips to a NATS cluster.
	maxPublishing = 16
	// warnInterval keeps a lasting problem from filling the log.
	warnInterval = 10 * time.Minute
)

// Start turns the inbox into rows in the background, whenever this hub leads its site.
func Start(pipeline *ingest.Pipeline, log *slog.Logger) (stop func()) {
	w := &worker{pipeline: pipeline, log: log}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		_ = w.retry(ctx, func() error { return w.lead(ctx) }) // ends only with ctx
	})
	return func() {
		cancel()
		running.Wait()
	}
}

type worker struct {
	pipeline *ingest.Pipeline
	log      *slog.Logger
	mu       sync.Mutex
	warned   time.Time
}

// errIdle says that this hub has nothing to do for now.
var errIdle = errors.New("another hub leads, or the inbox is empty")

// retry repeats a step until it succeeds, its error is permanent, or ctx ends.
func (w *worker) retry(ctx context.Context, step func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := step()
		if err != nil && ctx.Err() == nil && !errors.Is(err, errIdle) {
			w.warn(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(takeInterval)), backoff.WithMaxElapsedTime(0))
	return err
}

func (w *worker) warn(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.warned) >= warnInterval {
		w.warned = time.Now()
		w.log.Warn("remote write: " + err.Error())
	}
}

// lead assembles the inbox from its oldest message on. It returns only with an error.
func (w *worker) lead(ctx context.Context) error {
	if !w.pipeline.IsLeader() {
		return errIdle
	}
	inbox, err := w.pipeline.OpenInbox(ctx)
	if err != nil {
		return errIdle // there is none, or NATS is away, which ingest reports
	}
	oldest, hasMessages := inbox.Oldest()
	if !hasMessages {
		return errIdle
	}
	// Rows may be in the log and not yet in the tables, also because the folder has had no space for them.
	if err := errors.Join(w.pipeline.SpaceError(), w.pipeline.SyncDeferred(ctx)); err != nil {
		return err
	}
	stored, err := analytics.LastWrittenSamples(ctx, w.pipeline.DB(), oldest)
	if err != nil {
		return err
	}
	messages := make(chan ingest.InboxMessage)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return w.retry(ctx, func() error {
			err := inbox.Read(ctx, messages)
			if errors.Is(err, ingest.ErrInboxReplaced) {
				return backoff.Permanent(err)
			}
			return err
		})
	})
	group.Go(func() error { return w.assemble(ctx, stored, inbox, messages) })
	return group.Wait()
}

func (w *worker) assemble(ctx context.Context, stored []schemas.SampleSpan, inbox *ingest.Inbox, messages <-chan ingest.InboxMessage) error {
	var read, trimmed uint64
	// clock is the time up to which all requests have been read. It starts now, because Prometheus could not send while
	// the hub was down. advanced is the moment at which it was last set, since NATS may have another time than this host.
	clock, advanced := time.Now(), time.Now()
	assembler := dcgm.NewAssembler(stored, clock)
	// The timer restarts after publishing, so that a slow log leaves time to read the inbox.
	take := time.NewTimer(takeInterval)
	defer take.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case m := <-messages:
			if advanced = time.Now(); m.Arrived.After(clock) {
				clock = m.Arrived
			}
			if err := assembler.Add(m.Data, m.Sequence, m.Publisher, clock); err != nil {
				w.warn(fmt.Errorf("message %d of the inbox is skipped: %w", m.Sequence, err))
			}
			read = m.Sequence
		case <-take.C:
			if !w.pipeline.IsLeader() {
				return errIdle
			}
			if now := time.Now(); inbox.EndsAt(ctx, read) {
				clock, advanced = clock.Add(now.Sub(advanced)), now
			}
			hosts, needed := assembler.Take(clock)
			if err := w.publish(ctx, hosts); err != nil {
				return err
			}
			// If trimming fails, it is tried again next time.
			if before := min(needed, read+1); before > max(trimmed, 1) && inbox.Trim(ctx, before) == nil {
				trimmed = before
			}
			take.Reset(takeInterval)
		}
	}
}

// publish returns once the log has the hosts' rows. While it waits, the inbox fills up, and then Prometheus has to wait.
func (w *worker) publish(ctx context.Context, hosts []*dcgm.LiveHost) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxPublishing)
	send := func(table *schemas.Table, publisher string, message []byte) error {
		return w.retry(ctx, func() error { return w.pipeline.PublishFor(ctx, table, publisher, message) })
	}
	for _, host := range hosts {
		group.Go(func() error { return host.Publish(send, time.Now()) })
	}
	return group.Wait()
}
