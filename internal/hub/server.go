package hub

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

// server is an HTTP server whose stop waits for its handlers, so that the database outlives them.
type server struct {
	http   http.Server
	cancel context.CancelFunc
	// running counts the accept loop and every open connection.
	running sync.WaitGroup
}

func startServer(listener net.Listener, handler http.Handler) *server {
	requests, cancel := context.WithCancel(context.Background())
	s := &server{cancel: cancel}
	s.http = http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return requests },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.running.Add(1)
			case http.StateClosed, http.StateHijacked:
				s.running.Done()
			default:
			}
		},
	}
	s.running.Go(func() { _ = s.http.Serve(listener) }) // it ends when stop closes the listener
	return s
}

// stop gives running requests a grace period. It cuts off the rest before it cancels them, so
// that their clients see a lost connection, and try again, rather than an error.
func (s *server) stop(grace time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // the listener is closed already
	}
	s.cancel()
	s.running.Wait()
}
