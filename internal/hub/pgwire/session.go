package pgwire

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"unicode/utf8"

	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	wire "github.com/jeroenrinzema/psql-wire"
	"github.com/jeroenrinzema/psql-wire/codes"
	"github.com/jeroenrinzema/psql-wire/pkg/buffer"
	"github.com/jeroenrinzema/psql-wire/pkg/types"
)

// session is the state of a client that has logged in. Only cancelQuery is used by other goroutines.
type session struct {
	server *server
	// writer sends the messages for which the library has no call.
	writer *buffer.Writer
	key    cancelKey
	// secret is the token. The user and the database are whatever the client named.
	secret, user, database string
	application            string
	transaction            types.ServerStatus
	cursors                map[string]*cursor
	// parsedBytes is the size of the latest statement that was parsed.
	parsedBytes int
	// cancelQuery cancels the query that the client waits for.
	cancelQuery atomic.Pointer[context.CancelCauseFunc]
}

type sessionKey struct{}

func sessionOf(ctx context.Context) *session { return ctx.Value(sessionKey{}).(*session) }

func newSession(s *server, writer *buffer.Writer, parameters wire.Parameters, secret string) *session {
	user := parameters[wire.ParamUsername]
	return &session{
		server: s, writer: writer, secret: secret, user: user, database: cmp.Or(parameters[wire.ParamDatabase], user),
		application: parameters[wire.ParamApplicationName], transaction: types.ServerIdle, cursors: map[string]*cursor{},
	}
}

// authorize returns an error that ends the session, unless its token may still run SQL.
func (s *session) authorize() error {
	switch err := s.server.Authorize(s.secret); {
	case err == nil:
		return nil
	case httpserver.Status(err, 0) == http.StatusUnauthorized:
		return fatal(codes.InvalidPassword, errors.New("the hub does not know this token, or it was revoked; the password is a token from `gpudyno token create --role reader`"))
	default:
		return fatal(codes.InvalidAuthorizationSpecification, err)
	}
}

// reportVersion replaces the version that the library reports, "150000", which clients read as the major version.
func (s *session) reportVersion() error {
	s.writer.Start(types.ServerParameterStatus)
	s.writer.AddString("server_version\x00" + fixedSettings["server_version"] + "\x00")
	return s.writer.End()
}

// parse prepares each statement of a message.
func (s *session) parse(ctx context.Context, message wire.Query) (statements wire.PreparedStatements, err error) {
	if err := s.authorize(); err != nil {
		return nil, err
	}
	if !utf8.ValidString(message.Query) {
		return nil, withCode(codes.CharacterNotInRepertoire, "the query is not UTF-8, which is the only encoding here")
	}
	s.parsedBytes = len(message.Query)
	declared := map[string]wire.Columns{}
	for _, text := range splitStatements(lex(message.Query)) {
		statement, err := s.prepare(ctx, text, message.ParameterOIDs, declared)
		if err != nil {
			return nil, err
		}
		statements = append(statements, statement)
	}
	if len(statements) == 0 { // drivers test a connection with ";" or a comment
		return wire.Prepared(s.statement(func(context.Context, wire.DataWriter, []wire.Parameter) error {
			s.writer.Start(types.ServerEmptyQuery)
			return s.writer.End()
		})), nil
	}
	return statements, nil
}

// prepare prepares one statement. declared holds the columns of the cursors that the message's earlier statements will open.
func (s *session) prepare(ctx context.Context, text tokens, parameterOIDs []uint32, declared map[string]wire.Columns) (*wire.PreparedStatement, error) {
	switch text.word(0) {
	case "declare":
		return s.prepareDeclare(ctx, text, parameterOIDs, declared)
	case "fetch":
		return s.prepareFetch(text, declared)
	case "copy":
		// Any other COPY is left for the guard to refuse.
		for at := len(text) - 2; at > 1; at-- {
			if text.word(at) == "to" && text.word(at+1) == "stdout" {
				return s.prepareCopy(ctx, text[1:at], text[at+2:], parameterOIDs)
			}
		}
	}
	if command := s.command(text); command != nil {
		return command, nil
	}
	q, err := s.describe(ctx, text, parameterOIDs)
	if err != nil {
		return nil, err
	}
	return s.queryStatement(q, q.wireColumns(), func(_ context.Context, r *result, writer wire.DataWriter) error {
		return s.send(r, writer, allRows, "SELECT")
	}), nil
}

// queryStatement returns a statement that runs q for as long as send takes to write its result.
func (s *session) queryStatement(q *query, columns wire.Columns, send func(context.Context, *result, wire.DataWriter) error) *wire.PreparedStatement {
	return s.statement(func(ctx context.Context, writer wire.DataWriter, parameters []wire.Parameter) error {
		result, err := s.start(ctx, q, parameters)
		if err != nil {
			return err
		}
		defer result.cancel(nil)
		return send(ctx, result, writer)
	}, wire.WithColumns(columns), wire.WithParameters(q.parameterOIDs()))
}

// statement returns a statement that checks the token each time before it runs, since a client may keep it for long.
func (s *session) statement(run wire.PreparedStatementFn, options ...wire.PreparedOptionFn) *wire.PreparedStatement {
	return wire.NewStatement(func(ctx context.Context, writer wire.DataWriter, parameters []wire.Parameter) error {
		if err := s.authorize(); err != nil {
			return err
		}
		return run(ctx, writer, parameters)
	}, options...)
}
