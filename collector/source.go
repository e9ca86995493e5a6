// Package collector publishes events to a hub. Its subpackages make them: agent samples GPUs, tracer
// traces programs, ops records a Go program's own work, bench times kernels, and importer reads other tools' files.
package collector

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// queuedBatches lets a source work on while its batches are sent.
	queuedBatches = 64
	// unattendedBatches is an hour of an agent's samples at the default interval.
	unattendedBatches = 3600
	// unattendedBytes bounds those batches when they are full. It is about four million ops.
	unattendedBytes = 64 << 20
)

// Options configures a Source.
type Options struct {
	// Live shows rows as they arrive. Otherwise they show all at once, when the source closes.
	Live bool
	// Unattended is for sources that must outlast a hub's absence, also at the start. Open and
	// Publish never wait: while the queue is full, new rows are dropped and counted. Other sources
	// wait for room, and fail when the client's patience ends.
	Unattended bool
	// Logger gets warnings. Nil discards them.
	Logger *slog.Logger
}

// Source numbers and sends the events of one file or process. It is safe for concurrent use,
// and must end with Close or Abort.
type Source struct {
	hub     *client.Client
	id      uuid.UUID
	options Options

	mu       sync.Mutex // keeps the numbers in the queue's order
	about    schemas.Source
	rows     map[string]int64
	dropping bool

	queue       chan message
	queuedBytes atomic.Int64
	offset      schemas.Opt[int64] // of the clock; set before done is closed
	cancel      context.CancelFunc
	done        chan struct{} // closed when the sender ends
	err         error         // why it ended early; set before done is closed
}

type message struct {
	table *schemas.Table
	bytes []byte
}

// Open starts a source. The Source keeps about's time, state, counts and clock offset itself.
func Open(ctx context.Context, hub *client.Client, about schemas.Source, options Options) (*Source, error) {
	id, err := uuid.NewV7() // ordered by time, which lets DuckDB skip the rows of other sources
	if err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	about.Batches, about.Dropped = 0, 0
	if options.Live {
		about.TS, about.State, about.RowCounts, about.Batches = time.Now(), schemas.SourceOpen, "{}", 1
	}
	s := &Source{hub: hub, id: id, options: options, about: about, rows: map[string]int64{}, done: make(chan struct{})}
	if s.queue = make(chan message, queuedBatches); options.Unattended {
		s.queue = make(chan message, unattendedBatches)
	} else if err := s.greet(ctx, about); err != nil {
		return nil, err
	}
	// The sender outlives ctx, so that an interrupted command still delivers what it measured.
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s.cancel = cancel
	go s.send(sending, about)
	return s, nil
}

// greet compares clocks with the hub, and announces a live source.
func (s *Source) greet(ctx context.Context, opening schemas.Source) (err error) {
	if s.offset, err = clockOffset(ctx, s.hub); err != nil || !s.options.Live {
		return err
	}
	opening.ClockOffsetNS = s.offset
	return s.tell(ctx, opening)
}

// tell sends the source's account of itself, as the batch that it counts last.
func (s *Source) tell(ctx context.Context, about schemas.Source) error {
	bytes, err := schemas.Encode(s.id, about.Batches, []schemas.Source{about})
	if err != nil {
		return err
	}
	return s.hub.Publish(ctx, schemas.TableOf[schemas.Source](), bytes)
}

// clockOffset times the second of two calls, as the first may have had to connect or start a hub.
func clockOffset(ctx context.Context, hub *client.Client) (offset schemas.Opt[int64], err error) {
	for range 2 {
		asked := time.Now()
		info, err := hub.Info(ctx)
		if err != nil {
			return offset, err
		}
		offset = schemas.Some(asked.Add(time.Since(asked) / 2).Sub(info.Now).Nanoseconds())
	}
	return offset, nil
}

// Describe changes what the source's closing event says of it. A source that is not live may
// learn even its run and time base last.
func (s *Source) Describe(change func(*schemas.Source)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := s.about
	change(&s.about)
	s.about.State, s.about.Batches = kept.State, kept.Batches
}

// Close sends what is queued and the closing event, and waits until the hub has stored it all.
// Without an error, the rows are visible to the next query, or were there already.
func (s *Source) Close(ctx context.Context) (schemas.Receipt, error) {
	if err := s.end(ctx, schemas.SourceClosed); err != nil {
		return schemas.Receipt{}, err
	}
	receipt, err := s.hub.Receipt(ctx, s.id)
	if err == nil && receipt.Status == schemas.SourceDeleted {
		return receipt, fmt.Errorf("run %s was deleted meanwhile", receipt.Run)
	}
	if err == nil && receipt.Status != schemas.SourceStored && receipt.Status != schemas.SourceDuplicate {
		err = fmt.Errorf("the hub could not store all of source %s; `gpudyno sql 'FROM rejected_messages'` says why", s.id)
	}
	return receipt, err
}

// Abort withdraws a source that is not live. Its rows never show, even if Abort fails.
func (s *Source) Abort(ctx context.Context) error { return s.end(ctx, schemas.SourceAborted) }

func (s *Source) end(ctx context.Context, state schemas.SourceState) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.about.State == schemas.SourceClosed || s.about.State == schemas.SourceAborted {
		return errClosed
	}
	defer s.cancel()
	defer context.AfterFunc(ctx, s.cancel)()
	close(s.queue)
	<-s.done
	silent := s.about.Batches == 0 && state == schemas.SourceAborted
	s.about.State = state
	if s.err != nil {
		return fmt.Errorf("%d batches were not delivered: %w", len(s.queue)+1, s.err)
	}
	counts, err := json.Marshal(s.rows)
	if err != nil || silent {
		return err
	}
	s.about.Batches++
	s.about.TS, s.about.RowCounts, s.about.ClockOffsetNS = time.Now(), schemas.JSON(counts), s.offset
	s.insist(ctx, func() error { return s.tell(ctx, s.about) })
	return s.err
}
