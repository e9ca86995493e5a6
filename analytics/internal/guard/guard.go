// Package guard checks that a user's SQL does nothing but read tables.
//
// DuckDB's own settings are not enough. With external access off and a read-only transaction, a query
// can still commit and write, overwrite the WAL, or open the database file and so release its lock.
// The guard therefore has DuckDB parse the query, and allows only the parts that are known to be harmless.
package guard

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-faster/jx"
	"github.com/gpudyno/gpudyno/analytics/internal/querylimit"
)

var (
	queryNodes     = []string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
	tableFunctions = []string{
		"range", "generate_series", "unnest", "repeat", "json_each", "json_tree", "jobs_between", "job_gpus_between",
		"duckdb_columns", "duckdb_tables", "duckdb_views", "duckdb_functions", "pragma_database_size",
	}
	// deniedFunctions run other SQL, change state, or block. The edit distances take quadratic time, and cannot be interrupted.
	// json_contains overflows the stack on deeply nested JSON, which crashes the process. reservoir_quantile takes its memory
	// straight from malloc, where neither memory_limit nor querylimit counts it.
	deniedFunctions = []string{
		"json_serialize_plan", "write_log", "nextval", "setval", "sleep_ms", "pg_sleep",
		"levenshtein", "editdist3", "damerau_levenshtein", "jaro_similarity", "jaro_winkler_similarity", "json_contains", "reservoir_quantile",
	}
	// No table has a column of these types. A cast to BIGNUM takes quadratic time, and a cast from JSON to VARIANT can overflow the stack.
	deniedTypes = []string{"bignum", "varint", "variant"}
	schemaNames = []string{"main", "own", "raw", "information_schema", "pg_catalog"}
)

// CheckWithParameters returns nil if query is one statement that only reads. Its parameters will get values.
func CheckWithParameters(ctx context.Context, conn *sql.Conn, query string) error {
	_, err := Parse(ctx, conn, query, true)
	return err
}

// Parse returns a query's syntax tree as JSON, or an error unless it is one statement that only reads.
func Parse(ctx context.Context, conn *sql.Conn, query string, allowParameters bool) (tree []byte, err error) {
	if strings.ContainsRune(query, 0) {
		return nil, errors.New("the query holds a NUL byte")
	}
	err = querylimit.Run(ctx, conn, func() error {
		return conn.QueryRowContext(ctx, `SELECT json_serialize_sql($1::VARCHAR)::VARCHAR`, query).Scan(&tree)
	})
	if err != nil {
		return nil, err
	}
	var parsed struct {
		Kind       string            `json:"error_type"`
		Message    string            `json:"error_message"`
		Position   int               `json:"position,string"`
		Statements []json.RawMessage `json:"statements"`
	}
	if err := json.Unmarshal(tree, &parsed); err != nil {
		return nil, fmt.Errorf("read the query's syntax tree: %w", err)
	}
	switch {
	case parsed.Kind == "parser":
		return nil, fmt.Errorf("line %d: %s", 1+strings.Count(query[:min(parsed.Position, len(query))], "\n"), parsed.Message)
	case parsed.Kind != "" && strings.Contains(strings.ToUpper(query), "PIVOT"):
		return nil, errors.New("SQL is read-only here, so a PIVOT must list its values, as in ON kind IN ('kernel', 'memcpy')")
	case parsed.Kind != "":
		return nil, errors.New("SQL is read-only here: give one SELECT, DESCRIBE, SUMMARIZE or SHOW, or EXPLAIN [ANALYZE] of one")
	case len(parsed.Statements) != 1:
		return nil, fmt.Errorf("give one statement, not %d", len(parsed.Statements))
	case !allowParameters && bytes.Contains(tree, []byte(`"class":"PARAMETER"`)): // DuckDB would fail with an internal error
		return nil, errors.New("the query cannot have parameters such as $1 or ?, because nothing gives them values")
	}
	_, err = walk(jx.DecodeBytes(parsed.Statements[0]))
	return tree, err
}

// node holds the fields of an object in the syntax tree that the guard checks.
type node struct {
	kind, function, callee, typeName string
	catalog, schema, table           string
}

// walk checks every object in the JSON value at d. It returns the value's own fields if it is an object.
func walk(d *jx.Decoder) (n node, err error) {
	switch d.Next() {
	case jx.Array:
		var rejection error
		err = d.Arr(func(d *jx.Decoder) error {
			_, rejection = walk(d)
			return rejection
		})
		return n, unwrapRejection(rejection, err)
	case jx.Object:
		fields := map[string]*string{
			"type": &n.kind, "function_name": &n.function, "type_name": &n.typeName,
			"catalog_name": &n.catalog, "schema_name": &n.schema, "table_name": &n.table,
		}
		var rejection error
		err = d.Obj(func(d *jx.Decoder, key string) (err error) {
			if text := fields[key]; text != nil && d.Next() == jx.String {
				*text, err = d.Str()
				return err
			}
			var child node
			if child, rejection = walk(d); key == "function" {
				n.callee = child.function
			}
			return rejection
		})
		if err != nil {
			return n, unwrapRejection(rejection, err)
		}
		return n, n.check()
	default:
		return n, d.Skip()
	}
}

// unwrapRejection returns the error that a callback returned, if any, without the text that the JSON decoder wraps around it.
func unwrapRejection(rejection, wrapped error) error {
	if rejection != nil {
		return rejection
	}
	return wrapped
}

func (n node) check() error {
	switch {
	case strings.HasSuffix(n.kind, "_NODE") && !slices.Contains(queryNodes, n.kind):
		return errors.New("SQL is read-only here, also inside WITH")
	case n.kind == "TABLE_FUNCTION" && !slices.Contains(tableFunctions, strings.ToLower(n.callee)):
		return fmt.Errorf("table function %s is not allowed; these are: %s", n.callee, strings.Join(tableFunctions, ", "))
	case slices.Contains(deniedFunctions, strings.ToLower(n.function)):
		return fmt.Errorf("function %s is not allowed", n.function)
	case slices.Contains(deniedTypes, strings.ToLower(n.typeName)):
		return fmt.Errorf("type %s is not allowed", n.typeName)
	case n.catalog != "" || strings.ContainsAny(n.table, `./\`) || n.schema != "" && !slices.Contains(schemaNames, strings.ToLower(n.schema)):
		return fmt.Errorf("%q is not a table, and SQL cannot read files here; SHOW TABLES lists the tables", strings.Trim(n.catalog+"."+n.schema+"."+n.table, "."))
	}
	return nil
}
