package hub

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"
)

const (
	pollEvery = 10 * time.Millisecond
	// greetingTimeout ends one try at a holder; the next follows.
	greetingTimeout = time.Second
	// foreignAfter outlasts the moment in which a lock file still names a holder that has died.
	foreignAfter = time.Second
	warnAfter    = 5 * time.Second
)

// dialHolder connects to one of a holder's sockets, and returns nil unless it is being served.
func dialHolder(ctx context.Context, other holder, socket string) net.Conn {
	if other.Sockets == "" {
		return nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(other.Sockets, socket))
	if err != nil {
		return nil
	}
	if conn.SetReadDeadline(time.Now().Add(greetingTimeout)) == nil {
		if _, err := conn.Read(make([]byte, 1)); err == nil && conn.SetReadDeadline(time.Time{}) == nil {
			return conn
		}
	}
	conn.Close()
	return nil
}

// waiting paces the tries at a folder whose holder does not answer.
type waiting struct {
	dir    string
	log    *slog.Logger
	since  time.Time
	warned bool
}

func (w *waiting) pause(ctx context.Context, other holder) error {
	if w.since.IsZero() {
		w.since = time.Now()
	}
	waited := time.Since(w.since)
	if host, err := os.Hostname(); err == nil && other.Host != "" && other.Host != host && waited > foreignAfter {
		return fmt.Errorf("data folder %q is in use on host %s (process %d); run `gpudyno serve` there and use --hub, or choose another with --data",
			w.dir, other.Host, other.PID)
	}
	if waited > warnAfter && !w.warned {
		w.warned = true
		w.log.Warn(fmt.Sprintf("waiting for process %d, which holds %s and does not answer; is it suspended?", other.PID, w.dir))
	}
	select {
	case <-time.After(pollEvery):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
