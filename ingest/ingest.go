// Package ingest turns the log into tables: it reads batches of events from NATS JetStream and
// stores each in DuckDB exactly once.
package ingest

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gpudyno/gpudyno/ingest/internal/broker"
	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Options configures a Pipeline.
type Options struct {
	// Dir is the data folder. One Pipeline at a time may have it open.
	Dir string
	// NATSURL names an outside NATS server. Without it, one is embedded.
	NATSURL string
	// NATSListen is where the embedded server listens, as host:port. Empty opens no port.
	NATSListen string
	Access
	// Logger gets warnings. Nil discards them.
	Logger *slog.Logger
}

// Pipeline is a running log and its tables. It is safe for concurrent use.
type Pipeline struct {
	log     *slog.Logger
	store   *store.Store
	scratch string
	broker  *server.Server // nil with an outside server
	nats    *nats.Conn
	js      jetstream.JetStream
	streams []store.Stream

	syncs   chan waiter
	stop    context.CancelFunc
	workers sync.WaitGroup
	done    chan struct{}
	err     error // set before done is closed
}

// Open opens the data folder and starts to ingest what the tables lack.
func Open(ctx context.Context, options Options) (*Pipeline, error) {
	p := &Pipeline{
		log:   cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		syncs: make(chan waiter), done: make(chan struct{}),
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	p.stop = stop
	deliveries, err := p.open(ctx, running, options)
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	p.workers.Go(func() {
		defer close(p.done)
		p.err = p.consume(running, deliveries)
	})
	return p, nil
}

func (p *Pipeline) open(ctx, running context.Context, options Options) (<-chan delivery, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(dir, "?%") {
		return nil, fmt.Errorf("data folder %q: DuckDB's driver cannot open a path with ? or %% in it; choose another", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// The database goes first: it refuses a folder of a newer format before the log is touched.
	p.scratch = filepath.Join(dir, "gpudyno.scratch")
	if p.store, err = store.Open(ctx, filepath.Join(dir, "gpudyno.duckdb"), p.scratch); err != nil {
		return nil, err
	}
	if err := cmp.Or(os.RemoveAll(p.scratch), os.Mkdir(p.scratch, 0o700)); err != nil {
		return nil, err
	}
	connection := append(options.credentials(), nats.Name("gpudyno hub"), nats.MaxReconnects(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { p.log.Warn("NATS: " + err.Error()) }))
	if options.NATSURL == "" {
		if p.broker, err = broker.Start(filepath.Join(dir, "log"), options.NATSListen, options.secure, p.log); err != nil {
			return nil, err
		}
		connection = append(connection, nats.InProcessServer(p.broker))
	}
	if p.nats, err = nats.Connect(options.NATSURL, connection...); err != nil {
		return nil, fmt.Errorf("connect to NATS: %w; check its URL, and that it runs with JetStream (nats-server -js)", err)
	}
	if p.js, err = jetstream.New(p.nats); err != nil {
		return nil, err
	}
	return p.follow(ctx, running)
}

// DB gives access to the tables. Only ingest may write to them.
func (p *Pipeline) DB() *sql.DB { return p.store.DB }

// ScratchDir is the one folder that DB can write files to. Open empties it.
func (p *Pipeline) ScratchDir() string { return p.scratch }

// embedded returns the embedded server that runs now, or nil.
func (p *Pipeline) embedded() *server.Server { return p.broker }

// NATSAddr is where the embedded server listens, or nil.
func (p *Pipeline) NATSAddr() net.Addr {
	if p.embedded() == nil {
		return nil
	}
	return p.embedded().Addr()
}

// DialNATS connects to the embedded server without a port.
func (p *Pipeline) DialNATS() (net.Conn, error) {
	if p.broker == nil {
		return nil, errors.New("NATS is not embedded")
	}
	return p.broker.InProcessConn()
}

// Done is closed once ingest has stopped. If Close did not stop it, Close says what did.
func (p *Pipeline) Done() <-chan struct{} { return p.done }

// Close stops ingest and closes the folder. What the log holds beyond the tables is stored
// after the next Open.
func (p *Pipeline) Close() error {
	p.stop()
	p.workers.Wait()
	if p.nats != nil {
		p.nats.Close()
	}
	if p.broker != nil {
		p.broker.Shutdown()
		p.broker.WaitForShutdown()
	}
	if p.store == nil {
		return nil
	}
	return errors.Join(p.err, p.store.Close())
}
