package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/gpudyno/gpudyno/ingest/internal/disk"
	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

const (
	// The delay before each attempt to restart ingest doubles from firstRetryDelay to maxRetryDelay.
	firstRetryDelay = 100 * time.Millisecond
	maxRetryDelay   = 5 * time.Second
	// healthyAfter is how long an ingester must run to count as healthy. It is long enough to commit, and to check the
	// store and the broker.
	healthyAfter = checkInterval + time.Second
	// syncRetryTimeout is how long Sync keeps retrying after its first failure.
	syncRetryTimeout = 5 * time.Second
)

// health holds the current errors of ingest and of the archiver. Each is nil while that part works.
type health struct {
	mu               sync.Mutex
	ingest, archiver error
	// recoveries counts the times that ingest was restarted after a failure.
	recoveries int64
}

// recordHealth sets one of the errors in p.health, and logs a line if the error has changed.
func (p *Pipeline) recordHealth(part *error, what string, err error) {
	p.health.mu.Lock()
	defer p.health.mu.Unlock()
	switch before := *part; {
	case err == nil && before != nil:
		p.log.Info(what + " works again")
	case err != nil && (before == nil || before.Error() != err.Error()):
		p.log.Warn(fmt.Sprintf("%s failed, and will be retried: %v", what, err))
	}
	*part = err
}

// Health returns the reason why ingest is not working, or nil if it works.
func (p *Pipeline) Health() error {
	if p.diskIsFull() {
		return errDiskFull
	}
	return p.ingestError()
}

func (p *Pipeline) ingestError() error {
	p.health.mu.Lock()
	defer p.health.mu.Unlock()
	return p.health.ingest
}

// supervise starts a new ingester whenever the current one ends. Each ingester continues from the committed
// positions, so no message is lost or stored twice.
func (p *Pipeline) supervise(ctx context.Context) {
	delays := &backoff.ExponentialBackOff{InitialInterval: firstRetryDelay, Multiplier: 2, MaxInterval: maxRetryDelay}
	for {
		in := p.ingester.Load()
		select {
		case <-ctx.Done():
			return
		case <-time.After(healthyAfter):
			delays.Reset()
			p.recordHealth(&p.health.ingest, "ingest", nil)
		case <-in.done:
			if err := p.restartWithRetries(ctx, in, delays); err != nil {
				return
			}
		}
	}
}

// restartWithRetries replaces an ingester that has ended. It retries without limit, and fails only if ctx ends.
func (p *Pipeline) restartWithRetries(ctx context.Context, ended *ingester, delays backoff.BackOff) error {
	latest := ended
	report := func(err error, _ time.Duration) {
		// An ingester that ends on a full disk is not reported as a failure. checkDisk logs the full disk, and the
		// next ingester keeps working by deferring measurements.
		if diskErr := p.checkDisk(err); diskErr != nil || latest != ended || !p.diskIsFull() {
			p.recordHealth(&p.health.ingest, "ingest", errors.Join(err, diskErr))
		}
	}
	if ended.err != nil {
		delay := delays.NextBackOff()
		report(ended.err, delay)
		if !sleep(ctx, delay) {
			return ctx.Err()
		}
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := p.restart(ctx, latest)
		latest = p.ingester.Load()
		return struct{}{}, err
	}, backoff.WithBackOff(withoutReset{delays}), backoff.WithMaxElapsedTime(0), backoff.WithNotify(report))
	if err == nil && ended.err != nil {
		p.health.mu.Lock()
		defer p.health.mu.Unlock()
		p.health.recoveries++
	}
	return err
}

// withoutReset keeps backoff.Retry from resetting the delay. The delay must keep growing while each new ingester
// starts but soon fails, so supervise resets it only when an ingester has stayed healthy.
type withoutReset struct{ backoff.BackOff }

func (withoutReset) Reset() {}

// sleep waits for the given time, and returns false if ctx ends first.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// restart stops an ingester and starts a new one, unless another goroutine has already replaced it. It reopens the
// store if the store has failed, or if the disk has become full or stopped being full. The store is opened before NATS
// is used, so that queries work while NATS is down.
func (p *Pipeline) restart(ctx context.Context, in *ingester) error {
	p.storeMu.Lock()
	defer p.storeMu.Unlock()
	if p.ingester.Load() != in {
		return nil
	}
	if in.stop(); p.store != nil && (p.store == in.store && (in.storeFailed || p.store.Ping() != nil) || p.storeForFullDisk != p.diskIsFull()) {
		if err := p.closeStore(); err != nil {
			return err
		}
	}
	resize := p.folder.reserve().Adjust
	if in.deferring && in.storeFailed && disk.IsFull(in.err) {
		// The disk is so full that even a deletion could not be stored.
		resize = p.folder.reserve().Release
	}
	if err := resize(); err != nil {
		return err
	}
	if p.store == nil {
		if err := p.openStore(ctx); err != nil {
			return err
		}
	}
	if p.broker != nil {
		if err := p.broker.RestartIfUnhealthy(); err != nil {
			return err
		}
	}
	return p.startIngester(ctx)
}

func (p *Pipeline) startIngester(ctx context.Context) error {
	in := newIngester(ctx, p.events, p.store, p.log, p.storeForFullDisk || p.mustDefer(), p.checkIngester)
	p.ingester.Store(in)
	return in.failure()
}

func (p *Pipeline) checkBroker() error {
	if p.broker == nil {
		return nil
	}
	return p.broker.Health()
}

func (p *Pipeline) openDatabase(ctx context.Context, name string) (*store.Store, error) {
	return store.Open(ctx, p.folder.path(name), store.Options{
		Scratch: p.ScratchDir(), Archive: p.folder.path(archiveDir), MemoryBytes: p.options.MemoryBytes, ManualVacuum: p.options.Retention != nil,
		DiskFull: p.diskIsFull(), OneThread: p.options.OneThread, CheckView: p.options.CheckView,
	})
}

// openStore opens the database, and lets queries through to it.
func (p *Pipeline) openStore(ctx context.Context) (err error) {
	p.storeForFullDisk = p.diskIsFull()
	if p.store, err = p.openDatabase(ctx, databaseFile); err == nil {
		p.pool.Attach(p.store)
	}
	return err
}

// closeStore interrupts the running queries, and closes the database if it is open.
func (p *Pipeline) closeStore() error {
	closing := p.store
	if p.store = nil; closing == nil {
		return nil
	}
	p.pool.Detach()
	return closing.Close()
}

// Sync waits until every message that was in the log at the time of the call is in the tables, or has been deferred
// because the folder has no space. If ingest fails and does not recover soon, Sync returns ErrUnavailable.
func (p *Pipeline) Sync(ctx context.Context) error {
	attempt := func() (struct{}, error) { return struct{}{}, p.ingester.Load().sync(ctx) }
	// Working through a backlog can take any length of time, so the first attempt does not count towards the timeout.
	_, err := attempt()
	if err != nil {
		_, err = backoff.Retry(ctx, attempt,
			backoff.WithBackOff(backoff.NewConstantBackOff(firstRetryDelay)), backoff.WithMaxElapsedTime(syncRetryTimeout))
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, cmp.Or(p.Health(), backoff.AsRetryError(err).LastErr))
}
