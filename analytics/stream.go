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

// ErrColumnsChanged is the error of Stream for a statement that no longer has the columns of its Description.
var ErrColumnsChanged = errors.New("the query's columns have changed since it was prepared, with its tables or its parameters; prepare it again, or cast them")

// Description holds a statement's parameters and columns, with the types that StreamedType gives.
type Description struct {
	direct.Description
	// The columns hold as long as the statement and the hash of users' own views are these. statement is empty if the
	// columns also depend on the arguments.
	statement, ownHash string
}

// Describe checks a user's statement as Query does, and describes it without running it. The columns can depend on the
// arguments, which are as for Stream. Without arguments, such columns are nil.
func Describe(ctx context.Context, conn *sql.Conn, statement string, arguments []*string) (described Description, err error) {
	_, query := cutExplain(statement)
	if err := guard.CheckWithParameters(ctx, conn, query); err != nil {
		return described, badRequest{err}
	}
	if err = runReadOnly(ctx, conn, func() error { return described.update(ctx, conn, statement, arguments) }); err != nil {
		return described, badRequest{truncateError(err)}
	}
	return described, nil
}

// update describes a statement that the guard has allowed, unless d is still its description.
func (d *Description) update(ctx context.Context, conn *sql.Conn, statement string, arguments []*string) (err error) {
	var ownHash string
	if err := direct.Scan(ctx, conn, "FROM raw.own_hash", nil, &ownHash); err != nil || statement == d.statement && ownHash == d.ownHash {
		return err
	}
	*d = Description{ownHash: ownHash}
	explain, query := cutExplain(statement)
	if explain != "" {
		query = explain + " " + query
	}
	switch d.Description, err = direct.Describe(ctx, conn, query); {
	case err != nil:
	case d.Columns != nil:
		d.statement = statement
	case arguments == nil:
	case explain != "":
		d.Columns = []direct.Column{{Name: "explain_key", Type: "VARCHAR"}, {Name: "explain_value", Type: "VARCHAR"}}
	default:
		err = direct.Stream(ctx, conn, "DESCRIBE "+query, arguments, func(cells [][]byte) error {
			d.Columns = append(d.Columns, direct.Column{Name: string(cells[0]), Type: string(cells[1])})
			return nil
		})
	}
	for i, column := range d.Columns {
		d.Columns[i].Type = StreamedType(column.Type)
	}
	return err
}

// sameColumn ignores a name that DuckDB has made from an expression with a parameter, whose cast may differ.
func sameColumn(a, b direct.Column) bool {
	return a.Type == b.Type && (a.Name == b.Name || strings.Contains(a.Name, "$"))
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
// must be VARCHAR. It may differ from the one that was described in the casts of those.
//
// A cell is nil for NULL, and else text as DuckDB casts it. A BLOB is in hexadecimal, and a list is a JSON array of
// such texts. The cells are valid only during the call.
func Stream(ctx context.Context, conn *sql.Conn, statement string, described Description, arguments []*string, use func(cells [][]byte) error) error {
	explain, query := cutExplain(statement)
	if statement != described.statement {
		if err := guard.CheckWithParameters(ctx, conn, query); err != nil {
			return badRequest{err}
		}
	}
	columns := described.Columns
	if explain == "" {
		query = selectAsText(query, columns)
	}
	query, err := runnableQuery(ctx, conn, query, true)
	if err != nil {
		return badRequest{err}
	}
	err = runReadOnly(ctx, conn, func() error {
		if err := described.update(ctx, conn, statement, arguments); err != nil {
			return err
		}
		if !slices.EqualFunc(described.Columns, columns, sameColumn) {
			return ErrColumnsChanged
		}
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
