package pgwire

import (
	"context"
	"slices"
	"strconv"

	wire "github.com/jeroenrinzema/psql-wire"
	"github.com/jeroenrinzema/psql-wire/codes"
)

// maxCursors limits a session's open cursors, each of which holds two batches of rows.
const maxCursors = 32

// cursor is a running query that the client reads a few rows at a time, as psycopg and SQLAlchemy do to stream.
type cursor struct {
	columns wire.Columns
	result  *result
	// held is set if the cursor outlasts its transaction.
	held bool
}

// prepareDeclare takes DECLARE name [options] CURSOR [WITH HOLD] FOR query.
func (s *session) prepareDeclare(ctx context.Context, text tokens, parameterOIDs []uint32, declared map[string]wire.Columns) (*wire.PreparedStatement, error) {
	at := slices.IndexFunc(text, func(t token) bool { return t.word() == "for" })
	if at < 3 || at == len(text)-1 {
		return nil, withCode(codes.Syntax, "a cursor is declared as DECLARE name CURSOR FOR query")
	}
	if text.word(2) == "binary" {
		return nil, withCode(codes.FeatureNotSupported, "a cursor cannot be BINARY here")
	}
	q, err := s.describe(ctx, text[at+1:], parameterOIDs)
	if err != nil {
		return nil, err
	}
	name, held := text[1].value(), text.word(at-2) == "with"
	declared[name] = q.wireColumns()
	return s.statement(func(ctx context.Context, writer wire.DataWriter, parameters []wire.Parameter) error {
		if s.cursors[name] != nil {
			return withCode(codes.DuplicateCursor, "cursor %q exists already", name)
		}
		if len(s.cursors) >= maxCursors {
			return withCode(codes.ProgramLimitExceeded, "a session may have %d open cursors; close some", maxCursors)
		}
		c := &cursor{columns: q.wireColumns(), held: held}
		if c.result, err = s.start(ctx, q, parameters); err != nil {
			return err
		}
		s.cursors[name] = c
		// In PostgreSQL a cursor is also a portal, whose columns psycopg asks for.
		var portal wire.DefaultStatementCache
		_ = portal.Set(ctx, name, s.fetch(name, c.columns, allRows))
		statement, _ := portal.Get(ctx, name)
		protocol, _ := wire.GetSession(ctx)
		if err := protocol.Portals.Bind(ctx, name, statement, nil, nil); err != nil {
			return err
		}
		return writer.Complete("DECLARE CURSOR")
	}, wire.WithParameters(q.parameterOIDs())), nil
}

// prepareFetch takes FETCH [NEXT | FORWARD] [count | ALL] [FROM | IN] name.
func (s *session) prepareFetch(text tokens, declared map[string]wire.Columns) (*wire.PreparedStatement, error) {
	count, name := 1, text[len(text)-1].value()
	for _, t := range text[1:max(1, len(text)-1)] {
		switch number, err := strconv.Atoi(t.text); {
		case err == nil && number > 0:
			count = number
		case t.word() == "all":
			count = allRows
		case !slices.Contains([]string{"next", "forward", "from", "in"}, t.word()):
			return nil, withCode(codes.FeatureNotSupported, "a cursor can only move forward here, as in FETCH 100 FROM name")
		}
	}
	if columns := declared[name]; columns != nil {
		return s.fetch(name, columns, count), nil
	}
	if s.cursors[name] == nil {
		return nil, noSuchCursor(name)
	}
	return s.fetch(name, s.cursors[name].columns, count), nil
}

// fetch returns a statement that reads from whichever cursor then has the name, if it has these columns.
func (s *session) fetch(name string, columns wire.Columns, count int) *wire.PreparedStatement {
	return s.statement(func(_ context.Context, writer wire.DataWriter, _ []wire.Parameter) error {
		c := s.cursors[name]
		if c == nil || !slices.Equal(c.columns, columns) {
			return noSuchCursor(name)
		}
		return s.send(c.result, writer, count, "FETCH")
	}, wire.WithColumns(columns))
}

func noSuchCursor(name string) error {
	return withCode(codes.InvalidCursorName, "cursor %q does not exist; a cursor ends with its transaction, unless it is declared WITH HOLD", name)
}

func (s *session) closeCursors(protocol *wire.Session, chosen func(name string, c *cursor) bool) {
	for name, c := range s.cursors {
		if chosen(name, c) {
			c.result.cancel(nil)
			delete(s.cursors, name)
			_ = protocol.Portals.Delete(context.Background(), name)
		}
	}
}
