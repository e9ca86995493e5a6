// Package collector publishes events to a hub. Its subpackages produce the events: agent samples GPUs, tracer traces
// programs, ops records a Go program's own work, bench times kernels, and importer reads other tools' files.
package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/internal/spool"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// closeStallTimeout is how long Close waits for the hub to accept the next batch, if all batches are safe on disk.
	closeStallTimeout = 10 * time.Second
	// closeAdoptTimeout is how long a closing source keeps sending other processes' leftover batches before it turns to
	// its own.
	closeAdoptTimeout = 3 * time.Second
	// abortTimeout can be short, because a source that fails to abort only wastes space.
	abortTimeout = 2 * time.Second
)

// Options configures a Source.
type Options struct {
	// Live makes rows visible as they arrive. Otherwise they all become visible together when the source closes.
	Live bool
	// Unattended is for sources that must survive an outage of the hub, even at their start. Open and Publish never
	// block: while the queue is full, new rows are dropped and counted. Other sources block until the queue has room,
	// and fail when the client stops retrying.
	Unattended bool
	// Spool, if it has a Dir, keeps the queue on disk. The source then survives an outage as an unattended source does.
	// Open still fails if the hub refuses the client, unless the source is unattended.
	Spool Spool
	// Logger receives warnings. Nil discards them.
	Logger *slog.Logger
}

// Source queues the events of one file or process, numbers their batches, and sends them in the background. It is safe
// for concurrent use, and must be ended with Close or Abort.
type Source struct {
	publisher
	options Options

	mu       sync.Mutex
	manifest spool.Manifest
	queue    queue
	warnedAt map[string]time.Time // when each topic was last logged
	// waitingSince is when the sender last made progress. It is zero while the sender is idle.
	waitingSince time.Time
	err          error // the result of the sender's latest attempt

	// wakeSender and queueHasRoom each buffer one notification.
	wakeSender, queueHasRoom chan struct{}
	// closing is canceled when Close or Abort is called, and done is closed when the sender has returned.
	closing context.Context
	done    chan struct{}

	startClosing, cancel, stopAdopting context.CancelFunc
}

// Open starts a source that info describes. The Source sets info's time, state, counts and clock offset itself.
func Open(ctx context.Context, hub *client.Client, info schemas.Source, options Options) (*Source, error) {
	id, err := uuid.NewV7() // ordered by time, which lets DuckDB skip the rows of other sources
	if err != nil {
		return nil, err
	}
	options.Logger, options.Spool = cmp.Or(options.Logger, slog.New(slog.DiscardHandler)), options.Spool.withDefaults(hub)
	info.TS, info.State, info.Batches, info.Dropped, info.ClockOffsetNS = time.Now(), "", 0, 0, schemas.Opt[int64]{}
	if options.Live {
		info.State, info.Batches = schemas.SourceOpen, 1
	}
	s := &Source{
		publisher: publisher{hub, id}, options: options, warnedAt: map[string]time.Time{},
		manifest:   spool.Manifest{Destination: options.Spool.Destination, Source: info, Live: options.Live, Opened: info.TS, Rows: map[string]int64{}},
		wakeSender: make(chan struct{}, 1), queueHasRoom: make(chan struct{}, 1), done: make(chan struct{}),
	}
	if options.Spool.Dir != "" {
		if s.queue.disk, err = spool.Create(options.Spool.Dir, options.Spool.Size, id, s.manifest); err != nil {
			s.warnDiskError(err)
		}
	}
	background := &sender{Source: s, opening: openingEvent(s.manifest)}
	if !options.Unattended {
		if s.err = background.connect(ctx); s.err != nil && (s.queue.disk == nil || !errors.Is(s.err, client.ErrAway)) {
			s.removeFolder()
			return nil, s.err
		}
	}
	if !options.Live {
		ctx = client.FailWhenFull(ctx)
	}
	// The sender outlives ctx, so that an interrupted command still delivers what it measured.
	var sending, adopting context.Context
	sending, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	adopting, s.stopAdopting = context.WithCancel(sending)
	s.closing, s.startClosing = context.WithCancel(sending)
	go background.run(sending, adopting)
	return s, nil
}

// survivesOutage reports whether the source keeps queuing and retrying while the hub is unreachable.
func (s *Source) survivesOutage() bool { return s.options.Unattended || s.options.Spool.Dir != "" }

func (s *Source) ended() bool {
	return s.manifest.Source.State == schemas.SourceClosed || s.manifest.Source.State == schemas.SourceAborted
}

// Describe edits the description that the source's closing event carries. A source that is not live may set even its
// run and time base this late.
func (s *Source) Describe(change func(*schemas.Source)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	info := &s.manifest.Source
	before := *info
	change(info)
	info.State, info.Batches = before.State, before.Batches
	if *info != before {
		s.save()
		notify(s.wakeSender)
	}
}

// Backlog returns the size of the unsent batches in the spool, and the number of events that have been dropped.
func (s *Source) Backlog() (spooledBytes, dropped int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queue.disk != nil {
		spooledBytes = s.queue.disk.UnsentBytes()
	}
	return spooledBytes, s.manifest.Source.Dropped
}

// Close sends the queued batches and the closing event, and waits until the hub has stored them. After a nil error, the
// next query sees the rows (which may have been stored before, as a duplicate). If the batches remain on disk instead,
// the error is ErrSpooled, and the receipt has only the source's id and run.
func (s *Source) Close(ctx context.Context) (schemas.Receipt, error) {
	if err := s.finish(ctx, schemas.SourceClosed); errors.Is(err, errClosed) {
		return schemas.Receipt{}, err
	} else if err != nil {
		return s.leaveInSpool(err)
	}
	return s.confirm(ctx)
}

// CloseAll closes sources that are not live, so that their rows become visible together or not at all. After an error,
// call AbortAll. The attached sources share that outcome, and get no receipts, which take a query each.
func CloseAll(ctx context.Context, sources []*Source, attached ...*Source) ([]schemas.Receipt, error) {
	command, all := uuid.NewString(), slices.Concat(sources, attached)
	for _, s := range all {
		s.Describe(func(info *schemas.Source) {
			info.CommandID, info.CommandFiles = command, schemas.Some(int64(len(all)))
		})
	}
	for _, s := range all {
		if err := s.finish(ctx, schemas.SourceClosed); err != nil {
			return nil, err
		}
	}
	receipts := make([]schemas.Receipt, len(sources))
	for i, s := range sources {
		var err error
		if receipts[i], err = s.confirm(ctx); err != nil {
			return nil, err
		}
	}
	return receipts, nil
}

// AbortAll withdraws those of the sources that have not closed, even if ctx has ended.
func AbortAll(ctx context.Context, sources []*Source) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	for _, s := range sources {
		_ = s.Abort(ctx) // fails if the source has closed; otherwise its rows stay hidden even if this fails
	}
}

// Run asks the hub which run the source has joined: the run that it named, or a numbered run such as NAME#2 if that
// name was taken. The result is empty until the hub has heard of the source.
func (s *Source) Run(ctx context.Context) (string, error) {
	receipt, err := s.hub.Receipt(ctx, s.id)
	return receipt.Run, err
}

// confirm waits until the hub has stored a source whose closing event has been sent.
func (s *Source) confirm(ctx context.Context) (schemas.Receipt, error) {
	receipt, err := s.hub.Receipt(ctx, s.id)
	if err != nil {
		return s.leaveInSpool(err)
	}
	s.removeFolder()
	if receipt.Status == schemas.SourceDeleted {
		return receipt, fmt.Errorf("run %s was deleted meanwhile", receipt.Run)
	}
	if receipt.Status != schemas.SourceStored && receipt.Status != schemas.SourceDuplicate {
		err = fmt.Errorf("the hub could not store all of source %s; `gpudyno sql 'FROM rejected_messages'` says why", s.id)
	}
	return receipt, err
}

// Abort withdraws a source that is not live. Its rows never become visible, even if Abort fails.
func (s *Source) Abort(ctx context.Context) error {
	err := s.finish(ctx, schemas.SourceAborted)
	if err == nil {
		s.removeFolder()
	} else if !errors.Is(err, errClosed) {
		_, err = s.leaveInSpool(err)
	}
	return err
}

// finish sets the source's final state, and waits until the sender has sent the closing event or has been canceled.
func (s *Source) finish(ctx context.Context, state schemas.SourceState) error {
	s.mu.Lock()
	if s.ended() {
		s.mu.Unlock()
		return errClosed
	}
	info := &s.manifest.Source
	// A source that is aborted before its first batch is unknown to the hub, and needs no closing event.
	nothingSent := info.Batches == 0 && state == schemas.SourceAborted
	if info.State = state; !nothingSent {
		info.Batches++
		s.save()
	}
	s.mu.Unlock()
	defer s.cancel()
	if nothingSent {
		s.cancel()
		<-s.done
		return nil
	}
	defer context.AfterFunc(ctx, s.cancel)()
	defer time.AfterFunc(closeAdoptTimeout, s.stopAdopting).Stop()
	s.startClosing()
	for {
		select {
		case <-s.done:
			return s.err
		case <-time.After(closeStallTimeout):
			s.mu.Lock()
			if s.queue.durable() && s.stalled(closeStallTimeout) {
				s.cancel()
			}
			s.mu.Unlock()
		}
	}
}

// leaveInSpool releases the spool folder, so that another process can send the batches that the hub has not confirmed.
// Batches that were only in memory are counted as dropped.
func (s *Source) leaveInSpool(cause error) (schemas.Receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(cause, context.Canceled) && s.survivesOutage() {
		cause = errors.New("timed out waiting for the hub")
	}
	q := &s.queue
	for _, r := range q.memory {
		s.manifest.Source.Dropped += r.Rows
	}
	if q.disk != nil {
		failed := errors.Join(q.disk.Save(s.manifest), q.disk.Release())
		if q.disk = nil; failed == nil && len(q.memory) == 0 {
			return schemas.Receipt{SourceID: s.id, Run: s.manifest.Source.Run}, fmt.Errorf("%w in %s, for the next collector or `gpudyno spool send`: %w", ErrSpooled, s.options.Spool.Dir, cause)
		}
		cause = errors.Join(cause, failed)
	}
	if s.err == nil {
		return schemas.Receipt{}, cause
	}
	return schemas.Receipt{}, fmt.Errorf("%d batches were not delivered: %w", len(q.memory)+1, cause)
}

func (s *Source) removeFolder() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queue.disk != nil {
		_ = s.queue.disk.Remove() // anything left behind is sent again, and the hub stores it once
		s.queue.disk = nil
	}
}
