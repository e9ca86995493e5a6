package pgwire

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	"github.com/jeroenrinzema/psql-wire/codes"
	pgerror "github.com/jeroenrinzema/psql-wire/errors"
	"github.com/jeroenrinzema/psql-wire/pkg/buffer"
)

var errCancelled = withCode(codes.QueryCanceled, "the query was cancelled at the client's request")

func withCode(code codes.Code, format string, arguments ...any) error {
	return pgerror.WithCode(fmt.Errorf(format, arguments...), code)
}

// fatal returns an error that ends the session.
func fatal(code codes.Code, err error) error {
	return pgerror.WithSeverity(pgerror.WithCode(err, code), pgerror.LevelFatal)
}

// clientError gives an error the SQLSTATE from which drivers choose their exception, and text that the protocol can carry.
func clientError(err error) error {
	if errors.Is(err, buffer.ErrMessageSizeExceeded) {
		// The library has lost the message's type, and so cannot go on correctly.
		return fatal(codes.ProgramLimitExceeded, fmt.Errorf("a query, or its parameters together, may have %d MiB", maxMessageBytes>>20))
	}
	described := pgerror.Flatten(err)
	if described.Code == codes.Uncategorized {
		described.Code = codeOf(err)
	}
	text := strings.ReplaceAll(strings.ToValidUTF8(described.Message, "\uFFFD"), "\x00", `\0`)
	return pgerror.WithSeverity(pgerror.WithCode(errors.New(text), described.Code), described.Severity)
}

// codesByPrefix maps the beginnings of DuckDB's and the guard's messages.
var codesByPrefix = []struct {
	prefix string
	code   codes.Code
}{
	{"Catalog Error: Table with name", codes.UndefinedTable},
	{"Binder Error: Referenced column", codes.UndefinedColumn},
	{"Conversion Error", codes.DataException},
	{"Out of Range Error", codes.DataException},
	{"Invalid Input Error", codes.DataException},
	{"Out of Memory Error", codes.OutOfMemory},
	{"the query was stopped, as it needs more", codes.OutOfMemory},
	{"SQL is read-only", codes.ReadOnlySQLTransaction},
	{"line ", codes.Syntax},
}

func codeOf(err error) codes.Code {
	switch status := httpserver.Status(err, 0); {
	case status == http.StatusTooManyRequests:
		return codes.InsufficientResources
	case status != 0: // the timeout
		return codes.QueryCanceled
	case errors.Is(err, analytics.ErrColumnsChanged):
		return codes.FeatureNotSupported
	case errors.Is(err, ingest.ErrUnavailable):
		return codes.CannotConnectNow
	case !errors.Is(err, analytics.ErrBadRequest):
		return codes.Internal
	}
	for _, known := range codesByPrefix {
		if strings.HasPrefix(err.Error(), known.prefix) {
			return known.code
		}
	}
	return codes.SyntaxErrorOrAccessRuleViolation
}
