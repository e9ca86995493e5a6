package trino

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/schemas"
	driver "github.com/trinodb/trino-go-client/trino"
)

// Query runs one read-only statement from a user. A result with too many rows or bytes is an error.
func (c *Client) Query(ctx context.Context, query schemas.Query) (result schemas.Rows, err error) {
	limit, err := analytics.RowLimit(query)
	if err != nil {
		return result, err
	}
	statement, explained, err := readingStatement(query.SQL)
	if err != nil {
		return result, err
	}
	// The ages come first, so that the rows are at least as fresh as they say.
	if result.Sites, err = c.Sites(ctx); err != nil {
		return result, err
	}
	if err := c.checkInputs(ctx, explained); err != nil {
		return result, err
	}
	var types []string
	var values, targets []any
	bytes := 0
	result.Rows = [][]schemas.JSON{}
	err = c.forEachRow(ctx, statement, func(columns []*sql.ColumnType) {
		values = make([]any, len(columns))
		for i, column := range columns {
			result.Columns, types, targets = append(result.Columns, unusedName(column.Name(), result.Columns)), append(types, column.DatabaseTypeName()), append(targets, &values[i])
		}
	}, func(rows *sql.Rows) (err error) {
		if len(result.Rows) == limit {
			return badRequest("the result has more than %d rows; add a LIMIT, aggregate, or raise --max-rows", limit)
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		row := make([]schemas.JSON, len(values))
		for i, value := range values {
			if row[i], err = toCell(value, types[i]); err != nil {
				return err
			}
			// An empty cell takes memory too.
			bytes += len(row[i]) + 1
		}
		if result.Rows = append(result.Rows, row); bytes > analytics.MaxResultBytes {
			return badRequest("the result has more than %d MiB; select less", analytics.MaxResultBytes>>20)
		}
		return nil
	})
	return result, err
}

// unusedName numbers a repeated name, as DuckDB does.
func unusedName(name string, used []string) string {
	unused := name
	for n := 1; slices.Contains(used, unused); n++ {
		unused = fmt.Sprint(name, "_", n)
	}
	return unused
}

// toCell spells a value from the driver as a query of one site would.
func toCell(value any, sqlType string) (schemas.JSON, error) {
	if text, isText := value.(string); value == nil || isText && (sqlType == "DECIMAL" || sqlType == "JSON") {
		return schemas.JSON(text), nil
	}
	text, err := json.Marshal(marshalable(value, sqlType))
	return schemas.JSON(text), err
}

// marshalable replaces what JSON would spell otherwise, or not at all. The driver does not give the types within a value.
func marshalable(value any, sqlType string) any {
	switch v := value.(type) {
	case driver.Row:
		fields := map[string]any{}
		for i := range v.Len() {
			fields[v.Name(i)] = v.Value(i)
		}
		return marshalable(fields, "")
	case map[string]any:
		for key := range v {
			v[key] = marshalable(v[key], "")
		}
	case []any:
		for i := range v {
			v[i] = marshalable(v[i], "")
		}
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return strings.NewReplacer("+Inf", "Infinity", "-Inf", "-Infinity").Replace(fmt.Sprint(v))
		}
	case time.Time:
		const clock = "15:04:05.999999999"
		layouts := map[string]string{"DATE": time.DateOnly, "TIME": clock, "TIME WITH TIME ZONE": clock + "-07:00", "TIMESTAMP": time.DateOnly + " " + clock}
		return v.Format(cmp.Or(layouts[sqlType], time.DateOnly+" "+clock+"-07:00"))
	}
	return value
}
