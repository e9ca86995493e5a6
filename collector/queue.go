package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/spool"
	"github.com/gpudyno/gpudyno/schemas"
)

// BatchRows is the most rows in a message. Publishing that many at a time is cheapest.
const BatchRows = 8192

const (
	// queuedBatches lets a source that waits for room work on while its batches are sent.
	queuedBatches = 64
	// memoryBatches is an hour of an agent's samples at the default interval.
	memoryBatches = 3600
	// memoryBytes bounds those batches when they are full. It is about four million ops.
	memoryBytes = 64 << 20
	// awayAfter is how long the hub may take over a batch before a full spool costs rows.
	awayAfter = 2 * time.Second
	// warnEvery keeps a lasting trouble from filling the log.
	warnEvery = 10 * time.Minute
)

var errClosed = errors.New("the source is closed")

// queue holds each batch on disk, or else in memory.
type queue struct {
	disk        *spool.Folder // may be nil
	memory      []spool.Record
	memoryBytes int
}

func (q *queue) durable() bool { return q.disk != nil && len(q.memory) == 0 }

// Publish queues rows to be sent. It keeps no reference to them.
func Publish[T schemas.Event](ctx context.Context, s *Source, rows ...T) error {
	for batch := range slices.Chunk(rows, BatchRows) {
		if err := s.lockWithRoom(ctx); err != nil {
			return err
		}
		err := publish(s, batch)
		s.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// lockWithRoom holds mu unless it fails. With room in the queue, an ended ctx does not lose what was measured.
func (s *Source) lockWithRoom(ctx context.Context) error {
	for {
		s.mu.Lock()
		var err error
		if !s.patient() {
			err = s.err
		}
		if s.ended() {
			err = cmp.Or(err, errClosed)
		}
		if err == nil && (s.patient() || len(s.queue.memory) < queuedBatches) {
			return nil
		}
		if s.mu.Unlock(); err != nil {
			return err
		}
		select {
		case <-s.room:
		case <-s.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// publish gives rows a number only if the queue takes them, or their source would never be complete.
func publish[T schemas.Event](s *Source, rows []T) error {
	about, table := &s.account.Source, schemas.TableOf[T]()
	message, err := schemas.Encode(s.id, about.Batches+1, rows)
	if half := len(rows) / 2; errors.Is(err, schemas.ErrTooLarge) && half > 0 {
		if err := publish(s, rows[:half]); err != nil {
			return err
		}
		return publish(s, rows[half:])
	}
	if err != nil {
		return err
	}
	r := spool.Record{Table: table.Name, Number: about.Batches + 1, Rows: int64(len(rows)), Message: message}
	if s.push(r, table.Bulk) {
		count(&s.account, r)
	} else {
		about.Dropped += r.Rows
	}
	s.save()
	signal(s.work)
	return nil
}

func count(account *spool.Account, r spool.Record) {
	if account.Source.Batches = r.Number; r.Table != schemas.TableOf[schemas.Source]().Name {
		account.Rows[r.Table] += r.Rows
	}
}

func (s *Source) push(r spool.Record, bulk bool) bool {
	q := &s.queue
	if q.disk != nil {
		switch err := q.disk.Append(r, bulk); {
		case err == nil:
			return true
		case !errors.Is(err, spool.ErrFull):
			s.warnOfDisk(err)
		case bulk && (s.err != nil || s.stalled(awayAfter)):
			// A spool that others have filled costs nothing while the hub keeps up.
			s.warn("full", "the spool in "+s.options.Spool.Dir+" is full; new samples and ops are dropped and counted")
			return false
		}
	}
	// The small permanent events have an eighth more room here too.
	batches, bytes := memoryBatches, memoryBytes
	if !bulk {
		batches, bytes = batches+batches/8, bytes+bytes/8
	}
	if s.patient() && (len(q.memory) >= batches || q.memoryBytes >= bytes) {
		s.warn("memory", "the queue to the hub is full; new events are dropped and counted")
		return false
	}
	q.memory, q.memoryBytes = append(q.memory, r), q.memoryBytes+len(r.Message)
	return true
}

// first returns the oldest batch, and what takes it off the queue. Both need mu.
func (s *Source) first() (r spool.Record, sent func()) {
	q := &s.queue
	if q.disk != nil {
		first, lost := q.disk.First()
		if s.account.Source.Dropped += lost; lost > 0 {
			s.options.Logger.Warn(s.options.Spool.damage(lost))
		}
		if first != nil && (len(q.memory) == 0 || first.Number < q.memory[0].Number) {
			return *first, q.disk.Sent
		}
	}
	if len(q.memory) == 0 {
		return r, nil
	}
	return q.memory[0], func() {
		q.memoryBytes -= len(q.memory[0].Message)
		q.memory[0], q.memory = spool.Record{}, q.memory[1:]
		signal(s.room)
	}
}

func (p Spool) damage(rows int64) string {
	return fmt.Sprintf("%d spooled events are damaged, and counted as dropped; what is left of them is kept in %s", rows, filepath.Join(p.Dir, spool.DamagedDir))
}

// save notes the source's latest sign of life.
func (s *Source) save() {
	if s.account.Source.TS = time.Now(); s.queue.disk != nil {
		if err := s.queue.disk.Save(s.account); err != nil {
			s.warnOfDisk(err)
		}
	}
}

func (s *Source) stalled(limit time.Duration) bool {
	return !s.waitingSince.IsZero() && time.Since(s.waitingSince) >= limit
}

func (s *Source) warnOfDisk(err error) {
	s.warn("disk", fmt.Sprintf("events wait in memory, as the spool cannot be written: %v", err))
}

func (s *Source) warn(topic, text string) {
	if time.Since(s.warned[topic]) >= warnEvery {
		s.warned[topic] = time.Now()
		s.options.Logger.Warn(text)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
