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
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	defaultMaxRows = 100_000
	mostRows       = 1_000_000
)

// Query runs one statement that only reads. It refuses a result over the row limit, and never
// shortens one.
func Query(ctx context.Context, db *sql.DB, query schemas.Query) (schemas.Rows, error) {
	limit := cmp.Or(query.MaxRows, defaultMaxRows)
	if limit < 0 || limit > mostRows {
		return schemas.Rows{}, badRequest{fmt.Errorf("the row limit must be between 1 and %d", mostRows)}
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return schemas.Rows{}, err
	}
	defer conn.Close()
	if err := guard.Check(ctx, conn, query.SQL); err != nil {
		return schemas.Rows{}, badRequest{err}
	}
	result, err := readOnly(ctx, conn, query.SQL, limit+1)
	if err != nil {
		return schemas.Rows{}, badRequest{explain(ctx, conn, query.SQL, err)}
	}
	if len(result.Rows) > limit {
		return schemas.Rows{}, badRequest{fmt.Errorf("the result has more than %d rows; add a LIMIT, aggregate, or raise --max-rows", limit)}
	}
	return result, nil
}

// readOnly has DuckDB write each cell as JSON, which keeps integers and decimals exact.
func readOnly(ctx context.Context, conn *sql.Conn, query string, limit int) (result schemas.Rows, err error) {
	lasting := context.WithoutCancel(ctx)
	if _, err := conn.ExecContext(lasting, "BEGIN TRANSACTION READ ONLY"); err != nil {
		return result, err
	}
	defer func() {
		_, failed := conn.ExecContext(lasting, "ROLLBACK")
		err = cmp.Or(err, failed)
	}()
	rows, err := conn.QueryContext(ctx, fmt.Sprintf(`SELECT to_json(COLUMNS(*))::VARCHAR FROM query($1::VARCHAR) LIMIT %d`, limit), query)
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
			row[i] = strictJSON(cell.String)
		}
		result.Rows = append(result.Rows, row)
	}
	return result, rows.Err()
}

var nonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?(?:NaN|Infinity)`)

// strictJSON quotes NaN and Infinity, which DuckDB writes bare and JSON has no numbers for.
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
		text, _ := json.Marshal(cell) // a string always marshals
		return schemas.JSON(text)
	}
	return schemas.JSON(quoted)
}

// explain gives the error of the user's own text, which points to its line and not to our wrapper's.
func explain(ctx context.Context, conn *sql.Conn, query string, wrapped error) error {
	statement, err := conn.PrepareContext(ctx, query)
	if err != nil {
		return err
	}
	return errors.Join(withoutWrapper(wrapped), statement.Close())
}

// withoutWrapper drops the quotation from DuckDB's error, as it would show our text around the user's.
func withoutWrapper(err error) error {
	message, _, _ := strings.Cut(err.Error(), "\n\nLINE ")
	return errors.New(message)
}
