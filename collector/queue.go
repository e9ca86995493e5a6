package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// BatchRows is the most rows in a message. Publishing that many at a time is cheapest.
const BatchRows = 8192

// Publish queues rows to be sent. It keeps no reference to them.
func Publish[T schemas.Event](ctx context.Context, s *Source, rows ...T) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return publish(ctx, s, rows, BatchRows)
}

func publish[T schemas.Event](ctx context.Context, s *Source, rows []T, most int) error {
	for batch := range slices.Chunk(rows, most) {
		bytes, err := schemas.Encode(s.id, s.about.Batches+1, batch)
		switch {
		case errors.Is(err, schemas.ErrTooLarge) && len(batch) > 1:
			err = publish(ctx, s, batch, (len(batch)+1)/2)
		case err == nil:
			err = s.enqueue(ctx, message{schemas.TableOf[T](), bytes}, len(batch))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) enqueue(ctx context.Context, m message, rows int) error {
	if s.options.Unattended && (len(s.queue) == cap(s.queue) || s.queuedBytes.Load() >= unattendedBytes) {
		if !s.dropping {
			s.options.Logger.Warn("the queue to the hub is full; new events are dropped and counted")
		}
		s.dropping = true
		s.about.Dropped += int64(rows)
		return nil
	}
	s.dropping = false
	// With room in the queue an ended ctx must not win the select, and lose what was measured.
	var ended <-chan struct{}
	if len(s.queue) == cap(s.queue) {
		ended = ctx.Done()
	}
	select {
	case <-s.done:
		return cmp.Or(s.err, errClosed)
	default:
	}
	select {
	case s.queue <- m:
		s.queuedBytes.Add(int64(len(m.bytes)))
		s.about.Batches++
		s.rows[m.table.Name] += int64(rows)
		return nil
	case <-s.done:
		return s.err
	case <-ended:
		return ctx.Err()
	}
}

var errClosed = errors.New("the source is closed")

func (s *Source) send(ctx context.Context, opening schemas.Source) {
	defer close(s.done)
	if s.options.Unattended && !s.insist(ctx, func() error { return s.greet(ctx, opening) }) {
		return
	}
	for m := range s.queue {
		if !s.insist(ctx, func() error { return s.hub.Publish(ctx, m.table, m.bytes) }) {
			return
		}
		s.queuedBytes.Add(-int64(len(m.bytes)))
	}
}

// insist reports whether try worked. An unattended source tries until it does, and warns once.
func (s *Source) insist(ctx context.Context, try func() error) bool {
	for tries := 0; ; tries++ {
		if s.err = try(); s.err == nil || !s.options.Unattended || ctx.Err() != nil {
			return s.err == nil
		}
		if tries == 0 {
			s.options.Logger.Warn(fmt.Sprintf("events wait for the hub: %v", s.err))
		}
		select {
		case <-time.After(retryAfter):
		case <-ctx.Done():
			return false
		}
	}
}

// retryAfter spaces an unattended source's rounds of tries.
const retryAfter = 2 * time.Second
