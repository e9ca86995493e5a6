package pgwire

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"regexp"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/jackc/pgx/v5/pgtype"
	wire "github.com/jeroenrinzema/psql-wire"
	"github.com/jeroenrinzema/psql-wire/codes"
)

const (
	allRows = math.MaxInt
	// batchBytes is about how much of a result passes at a time from a query to its session.
	batchBytes = 256 << 10
	// cellBytes is counted for each cell of a batch, beside its text.
	cellBytes = 32
	// maxColumns is PostgreSQL's limit. The protocol counts columns in 16 bits.
	maxColumns = 1664
)

// callPattern matches the name that DuckDB gives to the column of a call, which PostgreSQL names after the function.
var callPattern = regexp.MustCompile(`(?s)\A"?(\w+?)(?:_star)?"?\(.*\)\z`)

// query is a statement that DuckDB has checked and planned.
type query struct {
	// text is the statement after rewriting. Its tokens would take many times as much memory.
	text       string
	ofCatalog  bool
	parameters []valueType
	described  analytics.Description
}

func (q *query) parameterOIDs() []uint32 {
	oids := make([]uint32, len(q.parameters))
	for i, t := range q.parameters {
		oids[i] = t.oid()
	}
	return oids
}

func (q *query) wireColumns() wire.Columns {
	columns := make(wire.Columns, len(q.described.Columns))
	for i, column := range q.described.Columns {
		t := typeOf(column.Type)
		columns[i] = wire.Column{Name: column.Name, Oid: t.oid(), Width: t.width()}
		if q.ofCatalog {
			columns[i].Name = callPattern.ReplaceAllString(column.Name, "$1")
		}
	}
	return columns
}

// runner returns a function that calls use with a connection to q's database, under the hub's limits. It shares nothing with
// the session, because a query can outlast it.
func (s *session) runner(q *query) func(ctx context.Context, use func(context.Context, *sql.Conn) error) error {
	connect := s.server.DB.Conn
	if q.ofCatalog {
		facts := sessionFacts{s.user, s.database, s.key.process, s.settings()}
		connect = func(ctx context.Context) (*sql.Conn, error) { return s.server.catalog.connect(ctx, facts) }
	}
	return func(ctx context.Context, use func(context.Context, *sql.Conn) error) error {
		return s.server.Limit(ctx, func(ctx context.Context) error {
			conn, err := connect(ctx)
			if err != nil {
				return err
			}
			defer conn.Close()
			return use(ctx, conn)
		})
	}
}

// describe checks a query, and finds its columns and the types of the parameters whose OID is 0 or missing.
func (s *session) describe(ctx context.Context, text tokens, parameterOIDs []uint32) (*query, error) {
	q := &query{ofCatalog: s.server.catalog.answers(text)}
	text = rewrite(text, s.database, q.ofCatalog)
	count := len(parameterOIDs)
	for _, t := range text {
		count = max(count, parameterNumber(t))
	}
	q.text, q.parameters = text.String(), make([]valueType, count)
	for i, oid := range parameterOIDs {
		if oid == 0 || oid == pgtype.UnknownOID {
			continue
		}
		t, known := typeWithOID(oid)
		if !known {
			return nil, withCode(codes.FeatureNotSupported, "parameter $%d has a type that the hub lacks (OID %d); send it as text", i+1, oid)
		}
		q.parameters[i] = t
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s.cancelQuery.Store(&cancel)
	err := s.runner(q)(ctx, func(ctx context.Context, conn *sql.Conn) (err error) {
		inferParameters(ctx, conn, text, q.parameters)
		q.described, err = analytics.Describe(ctx, conn, withCasts(text, duckTypesOf(q.parameters)), sampleArguments(q.parameters))
		return err
	})
	if err != nil {
		return nil, err
	}
	if columns := len(q.described.Columns); columns > maxColumns {
		return nil, withCode(codes.TooManyColumns, "a result may have %d columns, and this one has %d", maxColumns, columns)
	}
	return q, nil
}

// result is a running query. The query waits while its client does not read, and keeps its place among the hub's
// queries until it ends, is cancelled, or times out.
type result struct {
	batches chan [][]any
	// ended is closed once err is set.
	ended  chan struct{}
	err    error
	cancel context.CancelCauseFunc
	unsent [][]any
}

// start runs a query in the background. Its result must be cancelled, unless ctx ends.
func (s *session) start(ctx context.Context, q *query, parameters []wire.Parameter) (*result, error) {
	arguments, duckTypes, err := q.arguments(parameters)
	if err != nil {
		return nil, err
	}
	statement, run := withCasts(lex(q.text), duckTypes), s.runner(q)
	r := &result{batches: make(chan [][]any, 1), ended: make(chan struct{})}
	ctx, r.cancel = context.WithCancelCause(ctx)
	s.server.workers.Go(func() {
		defer close(r.ended)
		r.err = run(ctx, func(ctx context.Context, conn *sql.Conn) error {
			return r.fill(ctx, conn, statement, q.described, arguments)
		})
	})
	return r, nil
}

// fill runs the query, and passes its rows on in batches.
func (r *result) fill(ctx context.Context, conn *sql.Conn, statement string, described analytics.Description, arguments []*string) error {
	types := make([]valueType, len(described.Columns))
	for i, column := range described.Columns {
		types[i] = typeOf(column.Type)
	}
	var batch [][]any
	size := 0
	pass := func() error {
		select {
		case r.batches <- batch:
			batch, size = nil, 0
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err := analytics.Stream(ctx, conn, statement, described, arguments, func(cells [][]byte) (err error) {
		row := make([]any, len(cells))
		for i, cell := range cells {
			if size += len(cell) + cellBytes; cell != nil {
				if row[i], err = types[i].format(cell); err != nil {
					return err
				}
			}
		}
		if batch = append(batch, row); size < batchBytes {
			return nil
		}
		return pass()
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	return pass()
}

// next returns up to count rows, and none at the end.
func (r *result) next(count int) ([][]any, error) {
	if len(r.unsent) == 0 {
		select {
		case r.unsent = <-r.batches:
		case <-r.ended:
			if r.err != nil || len(r.batches) == 0 {
				return nil, r.err
			}
			r.unsent = <-r.batches
		}
	}
	rows := r.unsent[:min(count, len(r.unsent))]
	r.unsent = r.unsent[len(rows):]
	return rows, nil
}

// send writes up to count rows to the client, and completes the command.
func (s *session) send(r *result, writer wire.DataWriter, count int, command string) error {
	sent, err := s.eachBatch(r, count, func(rows [][]any) error { return wire.WriteRows(writer, rows) })
	if err != nil {
		return err
	}
	return writer.Complete(fmt.Sprintf("%s %d", command, sent))
}

// eachBatch passes up to count rows to write, as long as the session's token is valid. A cell is a string or nil.
func (s *session) eachBatch(r *result, count int, write func(rows [][]any) error) (sent int, err error) {
	defer s.cancelQuery.Store(nil)
	for sent < count {
		// The client may have run other queries while this one's portal was suspended.
		s.cancelQuery.Store(&r.cancel)
		rows, err := r.next(count - sent)
		if err != nil || len(rows) == 0 {
			return sent, err
		}
		if err := s.authorize(); err != nil {
			return sent, err
		}
		if err := write(rows); err != nil {
			return sent, err
		}
		sent += len(rows)
	}
	return sent, nil
}
