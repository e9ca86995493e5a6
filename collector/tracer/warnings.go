package tracer

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// repeatAfter is how long a message is not said again.
const repeatAfter = time.Minute

// sparing drops repeats. Each process is a source, and all of them warn of the same hub and disk.
type sparing struct {
	slog.Handler

	mu    sync.Mutex
	since time.Time
	said  map[string]bool
}

func (s *sparing) Handle(ctx context.Context, record slog.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if record.Time.Sub(s.since) >= repeatAfter {
		s.since, s.said = record.Time, map[string]bool{}
	}
	if s.said[record.Message] {
		return nil
	}
	s.said[record.Message] = true
	return s.Handler.Handle(ctx, record)
}
