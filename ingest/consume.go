package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// commitEvery is how long a transaction gathers messages, and so about how stale the tables are.
	commitEvery = 500 * time.Millisecond
	// commitAtLatest is how long it may gather while the log is ahead, to end on a full row group.
	commitAtLatest = 1500 * time.Millisecond
)

// waiter waits until each stream is stored up to a sequence number.
type waiter struct {
	upTo    map[store.Stream]uint64
	reached chan struct{}
}

// Sync returns once every message that the log held at the call is in the tables.
func (p *Pipeline) Sync(ctx context.Context) error {
	w := waiter{upTo: map[store.Stream]uint64{}, reached: make(chan struct{})}
	for _, id := range p.streams {
		stream, err := p.js.Stream(ctx, id.Name)
		if err != nil {
			return fmt.Errorf("look up stream %s: %w", id.Name, err)
		}
		info := stream.CachedInfo()
		if identify(info) != id {
			return fmt.Errorf("stream %s was created anew; restart the hub to read it", id.Name)
		}
		if info.State.Msgs > 0 {
			w.upTo[id] = info.State.LastSeq
		}
	}
	for queue := p.syncs; ; queue = nil {
		select {
		case queue <- w:
		case <-w.reached:
			return nil
		case <-p.done:
			return errors.Join(errors.New("ingest has stopped"), p.err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// consumer is the state of the one goroutine that writes to the tables.
type consumer struct {
	*Pipeline
	waiters []waiter
	// opened is when the open transaction began, and zero without one.
	opened time.Time
	due    *time.Timer
	behind map[store.Stream]bool
}

func (p *Pipeline) consume(running context.Context, deliveries <-chan delivery) error {
	ctx := context.WithoutCancel(running)
	c := consumer{Pipeline: p, due: time.NewTimer(commitEvery), behind: map[store.Stream]bool{}}
	for {
		var err error
		select {
		case d := <-deliveries:
			if running.Err() == nil {
				err = c.take(ctx, d)
			}
		case w := <-p.syncs:
			c.waiters = append(c.waiters, w)
		case <-c.due.C:
			err = c.timeUp(ctx)
		case <-running.Done():
			return c.commit(ctx)
		}
		if err == nil && slices.ContainsFunc(c.waiters, c.reached) {
			err = c.commit(ctx)
		}
		if err != nil {
			return fmt.Errorf("ingest: %w", err)
		}
	}
}

func (c *consumer) take(ctx context.Context, d delivery) error {
	if d.failed != nil {
		return d.failed
	}
	if d.invalid == nil && !c.opened.IsZero() && c.endsTransaction(d.batch) {
		if err := c.commit(ctx); err != nil {
			return err
		}
	}
	if c.opened.IsZero() {
		c.opened = time.Now()
		c.due.Reset(commitEvery)
	}
	c.behind[d.at.Stream] = d.behind
	if d.invalid != nil {
		return c.reject(d.at, d.invalid.Error())
	}
	defer d.batch.Release()
	if err := c.store.Append(d.at, d.batch); err != nil || d.batch.Table != schemas.TableOf[schemas.Forgetting]() {
		return err
	}
	return c.commit(ctx)
}

// endsTransaction reports whether the open transaction should be committed before a batch.
func (c *consumer) endsTransaction(batch schemas.Batch) bool {
	// The sources that came before a deletion must join their runs before it frees a label.
	return batch.Table == schemas.TableOf[schemas.Deletion]() ||
		time.Since(c.opened) >= commitEvery && startsRowGroup(c.store.Uncommitted(batch.Table), batch.Rows)
}

// startsRowGroup reports whether more rows would spill into a new row group. Under a full group,
// a transaction goes through the WAL wherever it ends.
func startsRowGroup(held, more int) bool {
	return held >= store.RowGroup && (held-1)/store.RowGroup != (held+more-1)/store.RowGroup
}

func (c *consumer) timeUp(ctx context.Context) error {
	for _, behind := range c.behind {
		if left := commitAtLatest - time.Since(c.opened); behind && left > 0 {
			c.due.Reset(min(left, commitEvery))
			return nil
		}
	}
	return c.commit(ctx)
}

func (c *consumer) reached(w waiter) bool {
	for stream, sequence := range w.upTo {
		if c.store.Sequence(stream) < sequence {
			return false
		}
	}
	return true
}

func (c *consumer) commit(ctx context.Context) error {
	if err := c.store.Commit(ctx); err != nil {
		return err
	}
	c.opened = time.Time{}
	c.waiters = slices.DeleteFunc(c.waiters, func(w waiter) bool {
		if !c.reached(w) {
			return false
		}
		close(w.reached)
		return true
	})
	return nil
}
