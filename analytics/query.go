package analytics

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-faster/jx"
	"github.com/gpudyno/gpudyno/analytics/internal/guard"
	"github.com/gpudyno/gpudyno/analytics/internal/querylimit"
	"github.com/gpudyno/gpudyno/analytics/internal/timefilter"
	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	defaultMaxRows = 100_000
	maxRowLimit    = 1_000_000
	// MaxResultBytes limits the text of a result, which the hub holds in memory while it answers.
	MaxResultBytes = 128 << 20
	// maxErrorBytes limits the text of an error, because DuckDB quotes whole values in its errors.
	maxErrorBytes = 4 << 10
)

// explainPattern matches an EXPLAIN without options, after any comments.
var explainPattern = regexp.MustCompile(`(?is)\A(?:\s|--[^\n]*\n|/\*.*?\*/)*EXPLAIN\b(\s+ANALY[SZ]E\b)?`)

// cutExplain splits off a leading EXPLAIN or EXPLAIN ANALYZE, because the guard takes only the statement after it.
// Newlines take its place, to keep the line numbers in errors right.
func cutExplain(text string) (explain, query string) {
	match := explainPattern.FindStringSubmatch(text)
	if match == nil {
		return "", text
	}
	return "EXPLAIN" + match[1], strings.Repeat("\n", strings.Count(match[0], "\n")) + text[len(match[0]):]
}

// withSizeLimit wraps a query so that it fails once its rows exceed MaxResultBytes. The check must run
// inside DuckDB, because the driver fetches the whole result before it returns the first row.
func withSizeLimit(query string) string {
	// The running total is the first column, so that it keeps its name if the user's query has a column of the same name.
	return fmt.Sprintf(`SELECT * EXCLUDE (gpudyno_bytes)
		FROM (SELECT sum(strlen(concat(*COLUMNS(*)))) OVER (ROWS UNBOUNDED PRECEDING) AS gpudyno_bytes, * FROM (%s))
		WHERE CASE WHEN gpudyno_bytes > %d THEN error('the result has more than %d MiB; select less, or use gpudyno export') ELSE true END`,
		query, MaxResultBytes, MaxResultBytes>>20)
}

// RowLimit returns how many rows the result of a user's query may have.
func RowLimit(query schemas.Query) (int, error) {
	limit := cmp.Or(query.MaxRows, defaultMaxRows)
	if limit < 0 || limit > maxRowLimit {
		return 0, badRequestf("the row limit must be between 1 and %d", maxRowLimit)
	}
	return limit, nil
}

// Query runs one read-only statement from a user. A result with too many rows or bytes is an error,
// and is never truncated.
func Query(ctx context.Context, db *sql.DB, query schemas.Query) (schemas.Rows, error) {
	limit, err := RowLimit(query)
	if err != nil {
		return schemas.Rows{}, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return schemas.Rows{}, err
	}
	defer conn.Close()
	text, run := query.SQL, func(text string) (schemas.Rows, error) {
		// As a parameter, the text is planned once. Otherwise the driver has it planned twice.
		return queryReadOnly(ctx, conn, withSizeLimit(fmt.Sprintf("SELECT to_json(COLUMNS(*))::VARCHAR FROM query($1) LIMIT %d", limit+1)), strictJSON, text)
	}
	explain, text := cutExplain(text)
	if explain != "" {
		run = func(text string) (schemas.Rows, error) {
			return queryReadOnly(ctx, conn, explain+" FROM query("+direct.Quote(text)+")", jsonText)
		}
	}
	runnable, err := runnableQuery(ctx, conn, text, false)
	if err != nil {
		return schemas.Rows{}, badRequest{err}
	}
	result, err := run(runnable)
	if err != nil {
		return schemas.Rows{}, badRequest{errorInUserSQL(ctx, conn, text, err)}
	}
	if len(result.Rows) > limit {
		return schemas.Rows{}, badRequest{fmt.Errorf("the result has more than %d rows; add a LIMIT, aggregate, or raise --max-rows", limit)}
	}
	return result, nil
}

// runnableQuery returns the text to run for a user's query, or the reason why the guard refuses it.
func runnableQuery(ctx context.Context, conn *sql.Conn, query string, allowParameters bool) (string, error) {
	return timefilter.Rewrite(query, func(query string) ([]byte, error) { return guard.Parse(ctx, conn, query, allowParameters) })
}

// queryReadOnly runs a query in a read-only transaction, under the limits for users' SQL. Every cell must be
// text, which asJSON converts. Having DuckDB write the JSON keeps large integers and decimals exact.
func queryReadOnly(ctx context.Context, conn *sql.Conn, query string, asJSON func(string) schemas.JSON, arguments ...any) (result schemas.Rows, err error) {
	err = runReadOnly(ctx, conn, func() (err error) {
		result, err = readRows(ctx, conn, query, asJSON, arguments...)
		return err
	})
	return result, err
}

// runReadOnly calls statement in a read-only transaction on conn, under the limits for users' SQL.
func runReadOnly(ctx context.Context, conn *sql.Conn, statement func() error) (err error) {
	uncancelled := context.WithoutCancel(ctx)
	if _, err := conn.ExecContext(uncancelled, "BEGIN TRANSACTION READ ONLY"); err != nil {
		return err
	}
	defer func() {
		_, rollbackErr := conn.ExecContext(uncancelled, "ROLLBACK")
		err = cmp.Or(err, rollbackErr)
	}()
	return querylimit.Run(ctx, conn, statement)
}

func readRows(ctx context.Context, conn *sql.Conn, query string, asJSON func(string) schemas.JSON, arguments ...any) (result schemas.Rows, err error) {
	rows, err := conn.QueryContext(ctx, query, arguments...)
	if err != nil {
		return result, err
	}
	defer rows.Close()
	if result.Columns, err = rows.Columns(); err != nil {
		return result, err
	}
	cells, targets := make([]sql.NullString, len(result.Columns)), make([]any, len(result.Columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	result.Rows = [][]schemas.JSON{}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return result, err
		}
		row := make([]schemas.JSON, len(cells))
		for i, cell := range cells {
			row[i] = asJSON(cell.String)
		}
		result.Rows = append(result.Rows, row)
	}
	return result, rows.Err()
}

var nonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?(?:NaN|Infinity)`)

// strictJSON puts NaN and Infinity in quotes. DuckDB writes them as bare words, which is not valid JSON.
func strictJSON(cell string) schemas.JSON {
	if cell == "" || jx.Valid([]byte(cell)) {
		return schemas.JSON(cell)
	}
	quoted := nonFinite.ReplaceAllStringFunc(cell, func(token string) string {
		if token[0] == '"' {
			return token
		}
		return `"` + token + `"`
	})
	if !jx.Valid([]byte(quoted)) {
		return jsonText(cell)
	}
	return schemas.JSON(quoted)
}

func jsonText(cell string) schemas.JSON {
	text, _ := json.Marshal(cell) // a string always marshals
	return schemas.JSON(text)
}

// errorInUserSQL replaces the error of a wrapped query by the error from preparing the user's SQL alone,
// so that the line and position in it refer to what the user wrote.
func errorInUserSQL(ctx context.Context, conn *sql.Conn, query string, wrapped error) error {
	if _, tooLarge := errors.AsType[querylimit.MemoryError](wrapped); tooLarge {
		return wrapped
	}
	err := querylimit.Run(ctx, conn, func() error {
		statement, err := conn.PrepareContext(ctx, query)
		if err != nil {
			return err
		}
		return statement.Close()
	})
	if err != nil {
		return truncateError(err)
	}
	return stripQuotedSQL(wrapped)
}

// stripQuotedSQL removes the quoted line of SQL from DuckDB's error, because it would show our wrapper around the user's query.
func stripQuotedSQL(err error) error {
	if message, _, quotes := strings.Cut(err.Error(), "\n\nLINE "); quotes {
		err = errors.New(message)
	}
	return truncateError(err)
}

// truncateError cuts the middle out of a long error, because the cause may be at either end.
func truncateError(err error) error {
	text := err.Error()
	if len(text) <= maxErrorBytes {
		return err
	}
	return errors.New(strings.ToValidUTF8(text[:maxErrorBytes/2]+"…"+text[len(text)-maxErrorBytes/2:], ""))
}
