package lake

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/internal/lake/iceberg"
)

// column is a column of the lake, with the DuckDB type that is written for it.
type column struct {
	iceberg.Column
	sqlType string
}

// newColumn converts a type of DuckDB. UUIDs and JSON become text, because Spark cannot read Parquet's types for them.
func newColumn(name, sqlType string) (column, error) {
	element, isList := strings.CutSuffix(sqlType, "[]")
	if element == "UUID" || element == "JSON" {
		element = "VARCHAR"
	}
	primitive, known := map[string]string{
		"BOOLEAN": "boolean", "INTEGER": "int", "BIGINT": "long", "DOUBLE": "double", "TIMESTAMP": "timestamp", "VARCHAR": "string", "BLOB": "binary",
	}[element]
	switch {
	case !known:
		return column{}, fmt.Errorf("the lake has no type for the column %s, which is %s", name, sqlType)
	case isList:
		return column{iceberg.Column{Name: name, Type: "list<" + primitive + ">"}, element + "[]"}, nil
	}
	return column{iceberg.Column{Name: name, Type: primitive}, element}, nil
}

// describe returns the columns of a query, after the one for the site.
func describe(ctx context.Context, tx *sql.Tx, query string) (columns []column, err error) {
	rows, err := tx.QueryContext(ctx, "SELECT column_name, column_type FROM (DESCRIBE SELECT '' AS "+iceberg.SiteColumn+", * FROM ("+query+"))")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var name, sqlType string
		if err := rows.Scan(&name, &sqlType); err != nil {
			return nil, err
		}
		c, err := newColumn(name, sqlType)
		if err != nil {
			return nil, err
		}
		columns = append(columns, c)
	}
	return columns, rows.Err()
}

// rowQuerier is a database or a transaction.
type rowQuerier interface {
	QueryRowContext(ctx context.Context, query string, arguments ...any) *sql.Row
}

// writeParquet writes a site's rows to a local file, with the field ids by which Iceberg finds the columns.
func writeParquet(ctx context.Context, db rowQuerier, path, site string, columns []column, query string) (c contents, err error) {
	var values, ids, times []string
	for _, column := range columns {
		id := fmt.Sprint(column.ID())
		if element, elementID := column.Element(); element != "" {
			id = fmt.Sprintf("{__duckdb_field_id: %s, element: %d}", id, elementID)
		}
		values, ids = append(values, fmt.Sprintf("%q::%s AS %[1]q", column.Name, column.sqlType)), append(ids, direct.Quote(column.Name)+": "+id)
		if column.Type == "timestamp" {
			times = append(times, fmt.Sprintf("%s, [epoch_us(min(%q)), epoch_us(max(%[2]q))]", direct.Quote(column.Name), column.Name))
		}
	}
	statement := fmt.Sprintf("COPY (SELECT %s FROM (SELECT %s AS %s, * FROM (%s))) TO %s (FORMAT parquet, COMPRESSION zstd, FIELD_IDS {%s})",
		strings.Join(values, ", "), direct.Quote(site), iceberg.SiteColumn, query, direct.Quote(path), strings.Join(ids, ", "))
	if err := db.QueryRowContext(ctx, statement).Scan(&c.Rows); err != nil {
		return c, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return c, err
	}
	if c.Bytes = info.Size(); len(times) > 0 {
		c.Times, err = readTimes(ctx, db, "SELECT json_object("+strings.Join(times, ", ")+")::VARCHAR FROM read_parquet("+direct.Quote(path)+", hive_partitioning = false)")
	}
	return c, err
}

// readTimes leaves out the columns that are NULL in every row.
func readTimes(ctx context.Context, db rowQuerier, query string) (map[string][2]int64, error) {
	var text []byte
	if err := db.QueryRowContext(ctx, query).Scan(&text); err != nil {
		return nil, err
	}
	var ends map[string][2]*int64
	err := json.Unmarshal(text, &ends)
	times := map[string][2]int64{}
	for name, pair := range ends {
		if pair[0] != nil && pair[1] != nil {
			times[name] = [2]int64{*pair[0], *pair[1]}
		}
	}
	return times, err
}
