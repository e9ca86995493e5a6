package analytics

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/guard"
	"github.com/gpudyno/gpudyno/internal/direct"
)

// Describe checks a user's statement as Query does, and returns its parameters and columns without running it.
// The columns have the types that StreamedType gives. They can depend on the arguments, which are as for Stream.
// Without arguments, such columns are nil.
func Describe(ctx context.Context, conn *sql.Conn, statement string, arguments []*string) (described direct.Description, err error) {
	explain, query := cutExplain(statement)
	if err := guard.CheckWithParameters(ctx, conn, query); err != nil {
		return described, badRequest{err}
	}
	if explain != "" {
		query = explain + " " + query
	}
	err = runReadOnly(ctx, conn, func() (err error) {
		if described, err = direct.Describe(ctx, conn, query); err != nil || described.Columns != nil || arguments == nil {
			return err
		}
		if explain != "" {
			described.Columns = []direct.Column{{Name: "explain_key", Type: "VARCHAR"}, {Name: "explain_value", Type: "VARCHAR"}}
			return nil
		}
		return direct.Stream(ctx, conn, "DESCRIBE "+query, arguments, func(cells [][]byte) error {
			described.Columns = append(described.Columns, direct.Column{Name: string(cells[0]), Type: string(cells[1])})
			return nil
		})
	})
	if err != nil {
		return described, badRequest{truncateError(err)}
	}
	for i, column := range described.Columns {
		described.Columns[i].Type = StreamedType(column.Type)
	}
	return described, nil
}

// StreamedType returns the type in which Stream gives a column of a DuckDB type: a scalar type without its parameters,
// or a list of one. Anything more deeply nested is JSON.
func StreamedType(duckType string) string {
	element, isList := strings.CutSuffix(duckType, "[]")
	name, _, _ := strings.Cut(element, "(")
	switch {
	case strings.HasSuffix(element, "]") || slices.Contains([]string{"STRUCT", "MAP", "UNION"}, name) || isList && (name == "BLOB" || name == "JSON"):
		return "JSON"
	case strings.HasPrefix(name, "TIMESTAMP_"):
		name = "TIMESTAMP"
	case name == "" || name == "ENUM":
		name = "VARCHAR"
	}
	if isList {
		return name + "[]"
	}
	return name
}

// Stream runs a user's statement under the guard and the memory limits of Query, and calls use for each row as it is
// produced, so a result may have any number of rows. The statement must not end with a semicolon, and its parameters
// must be VARCHAR. The columns are those that Describe gives.
//
// A cell is nil for NULL, and else text as DuckDB casts it. A BLOB is in hexadecimal, and a list is a JSON array of
// such texts. The cells are valid only during the call.
func Stream(ctx context.Context, conn *sql.Conn, statement string, columns []direct.Column, arguments []*string, use func(cells [][]byte) error) error {
	explain, query := cutExplain(statement)
	if explain == "" {
		query = selectAsText(query, columns)
	}
	if err := guard.CheckWithParameters(ctx, conn, query); err != nil {
		return badRequest{err}
	}
	err := runReadOnly(ctx, conn, func() error {
		return direct.Stream(ctx, conn, explain+" "+query, arguments, func(cells [][]byte) error {
			size := 0
			for i, cell := range cells {
				if size += len(cell); size > MaxResultBytes {
					return fmt.Errorf("a row has more than %d MiB; select less", MaxResultBytes>>20)
				}
				if cell != nil && columns[i].Type == "JSON" {
					cells[i] = []byte(strictJSON(string(cell)))
				}
			}
			return use(cells)
		})
	})
	if err != nil && !errors.Is(err, ctx.Err()) {
		return badRequest{stripQuotedSQL(err)}
	}
	return err
}

// selectAsText wraps a query so that it returns the cells that Stream promises.
func selectAsText(query string, columns []direct.Column) string {
	texts := make([]string, len(columns))
	for i, column := range columns {
		value := fmt.Sprintf("#%d", i+1)
		if strings.TrimSuffix(column.Type, "[]") == "TIMESTAMP" {
			value += "::" + column.Type // drops nanoseconds
		}
		switch {
		case column.Type == "BLOB":
			value = "lower(hex(" + value + "))"
		case column.Type == "JSON":
			value = "to_json(" + value + ")"
		case strings.HasSuffix(column.Type, "[]"):
			value = "to_json(" + value + "::VARCHAR[])"
		}
		texts[i] = value + "::VARCHAR"
	}
	return "SELECT " + strings.Join(texts, ", ") + " FROM (" + query + "\n)"
}
