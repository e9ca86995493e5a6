package datadir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hub/auth"
	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
)

// yieldRequest is what `serve` sends to a command that has the lock, to ask it to release the folder.
const yieldRequest = "POST /yield"

// NewAPI returns the HTTP routes that a locked folder serves on its Unix socket.
type NewAPI func(*Locked) *http.ServeMux

// Locked is a data folder that this process has locked. Until Release, it runs the folder's
// pipeline, and serves it to the other commands on the host through Unix sockets.
type Locked struct {
	Pipeline *ingest.Pipeline
	Tokens   *auth.Tokens
	// NATSURL is where clients of the Unix sockets publish.
	NATSURL string

	lock *os.File
	// self is what this process wrote into the lock file.
	self lockHolder
	// tempSocketDir has the sockets if the data folder's own path is too long for them.
	tempSocketDir string
	httpServer    *httpserver.Server
	// stopNATSProxy is nil if the folder uses an external NATS server.
	stopNATSProxy func()
	// yieldRequested receives a value when `serve` asks for the folder.
	yieldRequested chan struct{}
}

// LockForHub locks and opens a data folder for `serve`. If a command has the lock, it is asked to
// release it; if another hub has it, that is an error. If ctx ends first, both results are nil.
func LockForHub(ctx context.Context, options ingest.Options, newAPI NewAPI) (*Locked, error) {
	lock, err := retryWhileLocked(ctx, options.Dir, options.Logger, func() (*os.File, error) {
		lock, holder, err := tryLock(options.Dir)
		if lock != nil || err != nil {
			return lock, err
		}
		conn, err := holder.dial(ctx, httpSocket)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		if holder.IsHub {
			return nil, fmt.Errorf("data folder %q is already served by process %d; use that hub, or choose another folder with --data", options.Dir, holder.PID)
		}
		// The response does not matter: the next attempt to lock shows whether the request worked.
		_, _ = io.WriteString(conn, yieldRequest+" HTTP/1.0\r\n\r\n")
		return nil, notReadyError{holder}
	})
	if err != nil {
		if ctx.Err() != nil {
			return nil, nil
		}
		return nil, err
	}
	return openLocked(context.WithoutCancel(ctx), lock, options, newAPI, true)
}

// openLocked starts the pipeline and the sockets. It takes ownership of lock, and releases it on failure.
func openLocked(ctx context.Context, lock *os.File, options ingest.Options, newAPI NewAPI, isHub bool) (*Locked, error) {
	l := &Locked{lock: lock, yieldRequested: make(chan struct{}, 1)}
	if err := l.open(ctx, options, newAPI, isHub); err != nil {
		return nil, errors.Join(err, l.Release())
	}
	return l, nil
}

func (l *Locked) open(ctx context.Context, options ingest.Options, newAPI NewAPI, isHub bool) (err error) {
	l.self = lockHolder{PID: os.Getpid(), IsHub: isHub}
	if l.self.Host, err = os.Hostname(); err != nil {
		return err
	}
	if l.self.SocketDir, err = filepath.Abs(options.Dir); err != nil {
		return err
	}
	if len(filepath.Join(l.self.SocketDir, natsSocket)) > maxSocketPath {
		if l.tempSocketDir, err = os.MkdirTemp("/tmp", "gpudyno-"); err != nil {
			return err
		}
		l.self.SocketDir = l.tempSocketDir
	}
	if err := ingest.ShrinkReserve(options.Dir); err != nil {
		return err
	}
	if err := l.self.writeTo(l.lock); err != nil {
		return err
	}
	if l.Tokens, err = auth.OpenTokens(options.Dir, options.Token); err != nil {
		return err
	}
	options.Identify, options.CheckView = l.Tokens.Identify, analytics.CheckView
	if l.Pipeline, err = ingest.Open(ctx, options); err != nil {
		return err
	}
	// A command first ingests whatever the previous lock holder left in the log, so that its answers are
	// complete. A hub does not wait for that, because it would keep the whole fleet waiting. If ingest
	// fails because the disk is full, the folder still opens, so that the stored data can be read.
	if !isHub {
		if err := l.Pipeline.Sync(ctx); err != nil && l.Pipeline.SpaceError() == nil {
			return err
		}
	}
	l.NATSURL = options.NATSURL
	return l.serveSockets(l.self.SocketDir, newAPI)
}

func (l *Locked) serveSockets(socketDir string, newAPI NewAPI) error {
	if embedded := l.NATSURL == ""; embedded {
		listener, err := listenUnix(socketDir, natsSocket)
		if err != nil {
			return err
		}
		l.NATSURL, l.stopNATSProxy = "nats://"+natsSocket, startProxy(listener, l.Pipeline.DialNATS)
	}
	listener, err := listenUnix(socketDir, httpSocket)
	if err != nil {
		return err
	}
	routes := newAPI(l)
	routes.HandleFunc(yieldRequest, func(http.ResponseWriter, *http.Request) {
		select {
		case l.yieldRequested <- struct{}{}:
		default:
		}
	})
	// Only the folder's owner can open the sockets, so no token is needed.
	l.httpServer = httpserver.Start(listener, auth.AsAdmin(routes))
	return nil
}

// Release stops the sockets and the pipeline, and then unlocks the folder. Commands that were using
// the sockets reconnect to the next lock holder.
func (l *Locked) Release() (err error) {
	if l.httpServer != nil {
		l.httpServer.Stop(0)
	}
	if l.stopNATSProxy != nil {
		l.stopNATSProxy()
	}
	if l.Pipeline != nil {
		err = l.Pipeline.Close()
	}
	if l.tempSocketDir != "" {
		err = errors.Join(err, os.RemoveAll(l.tempSocketDir))
	}
	return errors.Join(err, l.lock.Truncate(0), l.lock.Close())
}
