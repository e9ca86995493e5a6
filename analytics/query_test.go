package analytics_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func TestQueryOnlyReads(t *testing.T) {
	c := hubtest.Open(t)
	storeOps(t, c, schemas.Source{Run: "r"}, op(0, 0, 10))
	secret := filepath.Join(t.TempDir(), "secret.csv")
	hubtest.Must(t, os.WriteFile(secret, []byte("a\n1\n"), 0o600))
	for query, want := range map[string]string{
		"DELETE FROM raw.gpu_ops":                                         "read-only",
		"COMMIT; DELETE FROM raw.gpu_ops; SELECT 1":                       "read-only",
		"SELECT 1; SELECT 2":                                              "one statement, not 2",
		"-- nothing":                                                      "one statement, not 0",
		"WITH d AS (DELETE FROM raw.gpu_ops RETURNING *) FROM d":          "read-only",
		"COPY gpu_ops TO '" + secret + "'":                                "read-only",
		"ATTACH ':memory:' AS m":                                          "read-only",
		"SET max_vacuum_tasks = 1":                                        "read-only",
		"SET threads = 1":                                                 "read-only",
		"FROM '" + secret + "'":                                           "cannot read files",
		"FROM gpudyno.duckdb":                                             "cannot read files",
		"DESCRIBE '" + secret + "'":                                       "cannot read files",
		"SELECT (SELECT content FROM READ_TEXT('" + secret + "'))":        "table function read_text is not allowed",
		"FROM query('FROM checkpoint()')":                                 "table function query is not allowed",
		"SELECT $1":                                                       "cannot have parameters",
		"SELECT json_serialize_plan('FROM read_csv(''x'')')":              "function json_serialize_plan is not allowed",
		"SELECT levenshtein('a', 'b')":                                    "function levenshtein is not allowed",
		"SELECT reservoir_quantile(1, 0.5)":                               "function reservoir_quantile is not allowed",
		"SELECT json_contains('1', '1')":                                  "function json_contains is not allowed",
		"SELECT '1'::BigNum[]":                                            "type BigNum is not allowed",
		"SELECT TRY_CAST('{}'::JSON AS STRUCT(a VARIANT))":                "type VARIANT is not allowed",
		"SELECT 1\x00; DELETE FROM raw.gpu_ops":                           "NUL",
		"SELECT 1\nFROM gpu_ops\nWHERE WHERE":                             "line 3: syntax error",
		"SELECT\nnope FROM gpu_ops":                                       "LINE 2: nope",
		"FROM range(100001)":                                              "more than 100000 rows",
		"SELECT 0 AS gpudyno_bytes, repeat('x', 2000) FROM range(100000)": "more than 128 MiB",
		"EXPLAIN ANALYZE DELETE FROM raw.gpu_ops":                         "read-only",
		"EXPLAIN (ANALYZE) DELETE FROM raw.gpu_ops":                       "syntax error",
		"EXPLAIN EXPLAIN ANALYZE DELETE FROM raw.gpu_ops":                 "read-only",
		"EXPLAIN SELECT 1; DELETE FROM raw.gpu_ops":                       "read-only",
		"EXPLAIN FROM read_blob('gpudyno.duckdb')":                        "read_blob is not allowed",
		"EXPLAIN\nSELECT 1\nWHERE WHERE":                                  "line 3: syntax error",
		"SUMMARIZE 'archive/**/*.parquet'":                                "cannot read files",
		"FROM \"archive/gpu_ops/x\".parquet":                              "cannot read files",
		"FROM main.\"archive/x\".main.parquet":                            "cannot read files",
		"PIVOT 'archive/x.parquet' ON a IN (1)":                           "cannot read files",
		"FROM range(1), LATERAL (FROM glob('archive/*'))":                 "glob is not allowed",
		"FROM unnest((SELECT list(1) FROM read_parquet('archive/x')))":    "read_parquet is not allowed",
		"FROM query_table('archive/x.parquet')":                           "query_table is not allowed",
		"FROM histogram('archive/x.parquet', a)":                          "histogram is not allowed",
		"SELECT name::INTEGER FROM gpu_ops":                               "Could not convert",
	} {
		if _, err := c.SQL(t.Context(), schemas.Query{SQL: query}); err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(want)) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
	hubtest.Expect(t, c, "SELECT count(*) FROM gpu_ops", "1")
}

func TestErrorDoesNotQuoteAHugeValueWhole(t *testing.T) {
	_, err := hubtest.Open(t).SQL(t.Context(), schemas.Query{SQL: "SELECT repeat('é', 1_000_000)::INTEGER"})
	if text := fmt.Sprint(err); len(text) > 5000 || !strings.Contains(text, "Could not convert") || !strings.Contains(text, "to INT32") {
		t.Errorf("the error has %d bytes: %.200s", len(text), text)
	}
}

func TestQueryKeepsValuesExact(t *testing.T) {
	c := hubtest.Open(t)
	for query, want := range map[string]string{
		"SELECT sum(n), 1234567890123456789.25 FROM (VALUES (9007199254740993)) v(n); -- done":           "9007199254740993 1234567890123456789.25",
		`SELECT 'nan'::DOUBLE, {a: ['-inf'::DOUBLE], b: 'NaN "x"'}, NULL, 1 AS x, 2 AS x`:                `NaN {"a":["-Infinity"],"b":"NaN \"x\""} NULL 1 2`,
		"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) FROM r ORDER BY -n": "3; 2; 1",
		"SELECT column_name FROM (DESCRIBE main.runs) LIMIT 1":                                           "run",
		"SELECT max FROM (SUMMARIZE FROM range(8))":                                                      "7",
		"SELECT 'it''s $1 ?', NULL AS explain":                                                           "it's $1 ? NULL",
		"SELECT TIMESTAMPTZ '2026-01-01 01:00+01'":                                                       "2026-01-01 00:00:00+00",
	} {
		hubtest.Expect(t, c, query, want)
	}
}

func TestQueryKeepsItsOrder(t *testing.T) {
	const rows = 300_000
	result, err := hubtest.Open(t).SQL(t.Context(), schemas.Query{SQL: fmt.Sprintf("FROM range(%d) ORDER BY range DESC", rows), MaxRows: rows})
	if hubtest.Must(t, err); len(result.Rows) != rows {
		t.Fatalf("%d rows", len(result.Rows))
	}
	for i, row := range result.Rows {
		if row[0].String() != fmt.Sprint(rows-1-i) {
			t.Fatalf("row %d is %s", i, row[0])
		}
	}
}
