// Package pgwire lets PostgreSQL's clients query a hub. The library psql-wire speaks the protocol, and DuckDB runs the SQL.
//
// A connection (conn.go) logs in and becomes a session (session.go). Each statement is then one of three kinds:
//
//   - A command such as SET, BEGIN, FETCH or COPY is answered here (commands.go, cursors.go, copy.go).
//   - A query of PostgreSQL's catalog runs in a small database of its own, which describes the hub's tables (catalog.go).
//   - Any other query runs on the hub's tables.
//
// Both kinds of query pass through the guard and the limits that SQL over HTTP does (query.go). They are checked after
// this package has rewritten them (rewrite.go), so safety does not depend on its lexer.
package pgwire

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	wire "github.com/jeroenrinzema/psql-wire"
	"github.com/jeroenrinzema/psql-wire/codes"
	"github.com/jeroenrinzema/psql-wire/pkg/buffer"
	"github.com/jeroenrinzema/psql-wire/pkg/types"
	"golang.org/x/net/netutil"
)

const (
	maxSessions = 100
	// maxConnections leaves room beside the sessions for clients that log in, or that cancel a query.
	maxConnections  = 256
	maxMessageBytes = 1 << 20
	loginTimeout    = 10 * time.Second
)

// Options configures Start. All but TLS are required.
type Options struct {
	DB *sql.DB
	// Comments explains the tables by their names, and the columns by TABLE.COLUMN.
	Comments map[string]string
	// TLS, if set, is required of every session.
	TLS *tls.Config
	// Authorize returns an error unless a token may run SQL. It is called before every statement.
	Authorize func(secret string) error
	// Limit calls query under the hub's limits on time and concurrency. It may fail while query still runs.
	Limit  func(ctx context.Context, query func(context.Context) error) error
	Logger *slog.Logger
}

type server struct {
	Options
	catalog *catalog
	// workers counts the goroutines that read connections and run queries.
	workers sync.WaitGroup

	mu       sync.Mutex
	sessions map[cancelKey]*session
}

// cancelKey is what a client must know to cancel a session's query.
type cancelKey struct{ process, secret int32 }

// Start serves PostgreSQL's protocol on a listener. Stop closes it, ends all sessions, and waits for them.
func Start(listener net.Listener, options Options) (stop func() error, err error) {
	s := &server{Options: options, sessions: map[cancelKey]*session{}}
	if s.catalog, err = openCatalog(options.DB, options.Comments); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	protocol, err := wire.NewServer(
		func(ctx context.Context, query wire.Query) (wire.PreparedStatements, error) {
			return sessionOf(ctx).parse(ctx, query)
		},
		wire.Logger(slog.New(slog.DiscardHandler)), // it logs each failed login and each client's mistake as an error
		wire.MessageBufferSize(maxMessageBytes),
		wire.ExtendTypes(encodeFromText),
		wire.GlobalParameters(reportedSettings()),
		wire.SessionAuthStrategy(s.login),
		wire.SessionMiddleware(func(ctx context.Context) (context.Context, error) { return ctx, sessionOf(ctx).reportVersion() }),
		wire.BackendKeyData(func(ctx context.Context) (int32, int32) { return sessionOf(ctx).key.process, sessionOf(ctx).key.secret }),
		wire.CancelRequest(s.cancel),
		wire.TxStatus(func(ctx context.Context) types.ServerStatus { return sessionOf(ctx).transaction }),
		wire.SyncConn(func(ctx context.Context, _ bool) error {
			protocol, _ := wire.GetSession(ctx)
			sessionOf(ctx).closeEndedPortals(protocol)
			return nil
		}),
		wire.Statements(func() wire.StatementCache { return &statementCache{sizes: budget{}} }),
		wire.Portals(func() wire.PortalCache { return &portalCache{sizes: budget{}} }),
	)
	if err != nil {
		return nil, errors.Join(err, listener.Close(), s.catalog.db.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() {
		served <- protocol.Serve(&connListener{netutil.LimitListener(listener, maxConnections), ctx, s})
	}()
	return func() error {
		cancel()
		_ = listener.Close() // ends Serve
		err := <-served
		protocol.Wait()
		_ = protocol.Shutdown(ctx) // returns at once; Close would wait forever for a message on which the library panicked
		s.workers.Wait()
		return errors.Join(err, s.catalog.db.Close())
	}, nil
}

// login asks for a token as the password, unless the hub needs none, and starts a session.
func (s *server) login(ctx context.Context, writer *buffer.Writer, reader *buffer.Reader) (context.Context, error) {
	c := wire.RemoteAddress(ctx).(connAddress).conn
	writer.ErrorSanitizer = clientError
	start := func(ctx context.Context, _, _, password string) (context.Context, bool, error) {
		session := newSession(s, writer, wire.ClientParameters(ctx), password)
		err := session.authorize()
		if s.TLS != nil && !c.encrypted {
			err = fatal(codes.InvalidAuthorizationSpecification, errNeedsTLS)
		}
		if err == nil {
			err = s.add(c.ctx, session)
		}
		if err != nil {
			return ctx, false, errors.Join(err, wire.WriteUnterminatedError(writer, err))
		}
		ctx, end := context.WithCancel(context.WithValue(ctx, sessionKey{}, session))
		context.AfterFunc(c.ctx, end)
		return ctx, true, c.SetDeadline(time.Time{})
	}
	// Asking for the password of a connection that lacks TLS would reveal it.
	if s.Authorize("") != nil && (s.TLS == nil || c.encrypted) {
		return wire.ClearTextPassword(start)(ctx, writer, reader)
	}
	ctx, _, err := start(ctx, "", "", "")
	if err != nil {
		return ctx, err
	}
	writer.Start(types.ServerAuth)
	writer.AddInt32(0) // AuthenticationOk
	return ctx, writer.End()
}

var errNeedsTLS = errors.New("this hub takes only connections with TLS; use sslmode=verify-full or require")

// add lists a session under a new key, until ctx ends.
func (s *server) add(ctx context.Context, session *session) error {
	var random [8]byte
	_, _ = rand.Read(random[:]) // never fails
	session.key = cancelKey{int32(binary.BigEndian.Uint32(random[:]) >> 1), int32(binary.BigEndian.Uint32(random[4:]))}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sessions) >= maxSessions {
		return fatal(codes.TooManyConnections, fmt.Errorf("the hub has %d SQL sessions, which is its limit; close one, or make the client's pool smaller", maxSessions))
	}
	s.sessions[session.key] = session
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.sessions, session.key)
	})
	return nil
}

func (s *server) cancel(_ context.Context, process, secret int32) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session := s.sessions[cancelKey{process, secret}]; session != nil {
		if cancel := session.cancelQuery.Load(); cancel != nil {
			(*cancel)(errCancelled)
		}
	}
	return nil
}
