package ops

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/go-faster/jx"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// backlogBytes is about 100,000 operations, so that a burst outlasts a sender that gets no core for a while.
	backlogBytes = 32 << 20
	pauseBytes   = int(unsafe.Sizeof(schemas.HostOp{}))
	// sendEvery lets the source's queue hold an hour of a program with few operations.
	sendEvery = time.Second
)

// backlog is what waits to be encoded. When it is full, what is new is dropped and counted.
type backlog struct {
	spans   []*Span
	pauses  []schemas.HostOp
	bytes   int
	dropped int64
}

func (b *backlog) admit(bytes int) bool {
	if b.bytes+bytes > backlogBytes {
		b.dropped++
		return false
	}
	b.bytes += bytes
	return true
}

func (r *Recorder) queue(s *Span, bytes int) {
	r.mu.Lock()
	if !r.closed && r.backlog.admit(bytes) {
		r.backlog.spans = append(r.backlog.spans, s)
	}
	ready := len(r.backlog.spans) == collector.BatchRows || r.backlog.bytes > backlogBytes/2
	r.mu.Unlock()
	if ready {
		select {
		case r.full <- struct{}{}:
		default:
		}
	}
}

// sender is what a flush works with.
type sender struct {
	sync.Mutex
	uuids   map[int32]string
	spare   []*Span
	rows    []schemas.GPUOp
	scratch jx.Encoder
	warned  bool
}

func (r *Recorder) keepSending() {
	ticker := time.NewTicker(sendEvery)
	defer ticker.Stop()
	for {
		select {
		case <-r.stop:
			return
		case <-r.full:
		case <-ticker.C:
		}
		r.flush()
	}
}

// flush hands the backlog to the source.
func (r *Recorder) flush() {
	s := &r.sender
	s.Lock()
	defer s.Unlock()
	r.mu.Lock()
	taken := r.backlog
	r.backlog = backlog{spans: s.spare}
	r.mu.Unlock()

	for batch := range slices.Chunk(taken.spans, collector.BatchRows) {
		s.rows = s.rows[:0]
		for _, span := range batch {
			s.rows = append(s.rows, span.row(s.uuids[span.op.Device], &s.scratch))
		}
		send(r, s.rows)
	}
	clear(taken.spans)
	s.spare = taken.spans[:0]
	send(r, taken.pauses)
	if taken.dropped == 0 {
		return
	}
	r.source.Describe(func(about *schemas.Source) { about.Dropped += taken.dropped })
	if !s.warned {
		r.log.Warn("operations are dropped and counted: they come too fast, are too large, or could not be timed")
		s.warned = true
	}
}

func send[T schemas.Event](r *Recorder, rows []T) {
	if err := collector.Publish(context.Background(), r.source, rows...); err != nil {
		r.source.Describe(func(about *schemas.Source) { about.Dropped += int64(len(rows)) })
		r.log.Warn(fmt.Sprintf("%d events are dropped: %v", len(rows), err))
	}
}
