package ingest

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/broker"
	"github.com/gpudyno/gpudyno/ingest/internal/disk"
	"github.com/gpudyno/gpudyno/ingest/internal/eventlog"
	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// ErrUnavailable matches the errors that a Pipeline returns while it recovers from a failure. The caller can retry.
var ErrUnavailable = store.ErrUnavailable

// Options configures a Pipeline.
type Options struct {
	// Dir is the data folder. Only one Pipeline may have it open at a time.
	Dir string
	// NATSURL is the address of an external NATS server. If it is empty, the Pipeline runs an embedded server.
	NATSURL string
	// NATSListen is the host:port that the embedded server listens on. If it is empty, no port is opened.
	NATSListen string
	Access
	// Site selects the pair of streams to read. If it is empty, the folder keeps its site, and a new folder gets the
	// default site.
	Site string
	// Replicas is the number of servers in a NATS cluster that keep each stream. Zero leaves the streams as they are.
	Replicas int
	// LogBytes is the size at which the bulk stream refuses messages. Zero leaves the stream as it is, except that with
	// Retention an embedded server's stream gets a quarter of the folder's size limit.
	LogBytes int64
	// SyncAlways makes the embedded server sync each message to disk before acknowledging it.
	SyncAlways bool
	// MemoryBytes limits DuckDB's memory. Zero means 80% of the host's memory.
	MemoryBytes int64
	// Retention turns on the archiver, and is set by `serve`. Without it, no rows are archived on a schedule and none
	// expire.
	Retention *Retention
	// Salvage renames a database that cannot be opened, and builds a new one from the archive and the log.
	Salvage bool
	// OneThread starts DuckDB with one thread, for a command that imports files. The tables have a single writer, so
	// more threads would mostly spin. A large report asks for the others.
	OneThread bool
	// CheckView returns the text to run for a query, or an error unless users may run it. A saved view works only if its
	// query passes, and so none works if CheckView is nil.
	CheckView func(ctx context.Context, conn *sql.Conn, query string) (runnable string, err error)
	// Logger receives warnings and notices. Nil discards them.
	Logger *slog.Logger
}

var siteName = regexp.MustCompile(`^([a-z0-9][a-z0-9_-]{0,62})?$`)

// Validate checks the options. Its errors refer to them by the flags of `serve`.
func (o Options) Validate() error {
	switch {
	case !siteName.MatchString(o.Site):
		return fmt.Errorf("--site %q must be a short name of lower-case letters, digits, - and _", o.Site)
	case o.Replicas < 0 || o.Replicas > 5:
		return errors.New("--nats-replicas must be from 1 to 5")
	case o.Replicas > 1 && o.NATSURL == "":
		return errors.New("--nats-replicas needs a cluster; list its servers with --nats")
	case o.SyncAlways && o.NATSURL != "":
		return errors.New("--sync is for the embedded NATS server; on an external server, set sync_interval: always")
	case o.LogBytes < 0 || o.LogBytes > 0 && o.LogBytes < minLogBytes:
		return errors.New("--log-size must be at least 4MiB, so that the largest messages fit")
	case o.MemoryBytes < 0 || o.MemoryBytes > 0 && o.MemoryBytes < 128<<20:
		return errors.New("--memory must be at least 128MiB")
	case o.Retention != nil:
		return o.Retention.validate()
	}
	return nil
}

// Pipeline is an open data folder: the event log, the tables, and the goroutines that copy the log into the tables. It
// recovers from failures by itself, and is safe for concurrent use.
type Pipeline struct {
	options Options
	folder  folder
	log     *slog.Logger
	broker  *broker.Broker // nil with an external server
	nats    *nats.Conn
	events  *eventlog.Log
	pool    *store.Pool
	// hasInbox is set while the last message for the inbox was stored.
	hasInbox atomic.Bool

	// storeMu must be held to start an ingester, or to open, close or replace the store. The store is nil while it is
	// closed.
	storeMu sync.Mutex
	store   *store.Store
	// storeForFullDisk is set if the store was opened with the settings for a full disk.
	storeForFullDisk bool
	// ingester is the current ingester. It may have ended, in which case supervise is about to replace it.
	ingester atomic.Pointer[ingester]
	health   health
	space    spaceState
	// archiveLock is a mutex that can be waited for with a context. It is held to change the archive, and to keep the
	// archive from changing. Take it before storeMu.
	archiveLock chan struct{}
	// missing lists the archive files that were missing at the last check. It is guarded by archiveLock.
	missing  []string
	archiver *archiver // nil without Retention

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open opens the data folder, and starts to ingest the messages that are not in the tables yet.
func Open(ctx context.Context, options Options) (*Pipeline, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	p := &Pipeline{options: options, log: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)), pool: store.NewPool(), archiveLock: make(chan struct{}, 1)}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	p.stop = stop
	if err := p.open(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	p.workers.Go(func() { p.supervise(running) })
	if p.archiver != nil {
		// Check before Open returns, so that a folder over its size limit refuses even the first message.
		p.CheckSpace(ctx)
		p.workers.Go(func() { p.archiver.loop(running) })
	}
	return p, nil
}

func (p *Pipeline) open(ctx context.Context) (err error) {
	if p.folder, err = openFolder(p.options); err != nil {
		return err
	}
	if err := p.checkDisk(nil); err != nil {
		return err
	}
	if err := p.folder.reserve().Adjust(); err != nil {
		return err
	}
	if err = p.openStore(ctx); p.options.Salvage && errors.Is(err, store.ErrDamaged) {
		if err = p.folder.renameDamagedDatabase(p.log); err == nil {
			err = p.openStore(ctx)
		}
	}
	if err != nil {
		return err
	}
	if err := p.refreshMissingFiles(ctx); err != nil {
		return err
	}
	streams := eventlog.Options{Site: p.folder.site, Replicas: p.options.Replicas, BulkBytes: p.options.LogBytes}
	if p.options.Retention != nil {
		if p.archiver, err = newArchiver(p); err != nil {
			return err
		}
		if p.options.NATSURL == "" {
			streams.BulkBytes = cmp.Or(streams.BulkBytes, max(minLogBytes, p.archiver.maxBytes/4))
		}
	}
	if err := p.connect(); err != nil {
		return err
	}
	if p.events, err = eventlog.New(p.nats, streams); err != nil {
		return err
	}
	return p.startIngester(ctx)
}

// connect starts the embedded server, if one is needed, and connects to NATS.
func (p *Pipeline) connect() (err error) {
	connection := append(p.options.credentials(), nats.Name("gpudyno hub"), nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.IgnoreAuthErrorAbort(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { p.log.Warn("NATS: " + err.Error()) }))
	if p.options.NATSURL == "" {
		p.broker, err = broker.Start(p.folder.path(logDir), p.options.NATSListen, func(options *server.Options) {
			options.SyncAlways = p.options.SyncAlways
			p.options.configureServer(options)
		}, p.log)
		if err != nil {
			return err
		}
		connection = append(connection, nats.InProcessServer(p.broker))
	}
	if p.nats, err = nats.Connect(p.options.NATSURL, connection...); err != nil {
		return fmt.Errorf("connect to NATS: %w; check its URL, and that it runs with JetStream (nats-server -js)", err)
	}
	if p.broker == nil {
		return nil
	}
	return p.answerRefused()
}

// DB returns a handle for querying the tables. The handle stays valid when the database is reopened after a failure.
// Callers must not write through it.
func (p *Pipeline) DB() *sql.DB { return p.pool.DB }

// ScratchDir returns the only folder in which callers may have DuckDB write files. Open empties it.
func (p *Pipeline) ScratchDir() string { return p.folder.path(scratchDir) }

// Site returns the folder's site, which is part of the subject of every message that the Pipeline reads.
func (p *Pipeline) Site() string { return p.folder.site }

// embeddedServer returns the embedded server, or nil if NATS is external. The result changes when the server is
// restarted.
func (p *Pipeline) embeddedServer() *server.Server {
	if p.broker == nil {
		return nil
	}
	return p.broker.Server()
}

// NATSAddr returns the address that the embedded server listens on, or nil if there is none.
func (p *Pipeline) NATSAddr() net.Addr {
	if p.broker == nil {
		return nil
	}
	return p.broker.Addr()
}

// DialNATS opens an in-process connection to the embedded server, which needs no port.
func (p *Pipeline) DialNATS() (net.Conn, error) {
	if p.broker == nil {
		return nil, errors.New("NATS is not embedded")
	}
	return p.broker.InProcessConn()
}

// Close stops ingest and closes the folder. Messages that are in the log but not yet in the tables are stored after the
// next Open.
func (p *Pipeline) Close() (err error) {
	p.stop()
	p.workers.Wait()
	p.storeMu.Lock()
	defer p.storeMu.Unlock()
	if in := p.ingester.Load(); in != nil {
		// A full disk is not an error here: the unstored messages are still in the log, and any caller that waited for
		// them has already had the error.
		if in.stop(); in.storeFailed && !disk.IsFull(in.err) {
			err = in.err
		}
	}
	if p.nats != nil {
		p.nats.Close()
	}
	if p.broker != nil {
		p.broker.Stop()
	}
	opened := p.ingester.Load() != nil
	if err = errors.Join(err, p.closeStore(), p.pool.DB.Close()); opened {
		err = errors.Join(err, p.folder.reserve().Refill())
	}
	return err
}
