package pgwire_test

import (
	"strings"
	"testing"
)

// Each output is what PostgreSQL writes.
func TestCopyToStdout(t *testing.T) {
	conn := startHub(t, nil).withOps(t).connect(t)
	const row = `(SELECT 1::SMALLINT AS n, '' AS "a,b", NULL::TEXT AS z, E'x,"y"\t\\\n;' AS t)`
	const start = "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	for _, c := range []struct {
		sql, want string
		rows      int64
	}{
		{row + " TO STDOUT", "1\t\t\\N\tx,\"y\"\\t\\\\\\n;\n", 1},
		{row + " TO STDOUT (DELIMITER ';', NULL '', HEADER)", "n;a,b;z;t\n1;;;x,\"y\"\\t\\\\\\n\\;\n", 1},
		{row + " to stdout with csv header", "n,\"a,b\",z,t\n1,\"\",,\"x,\"\"y\"\"\t\\\n;\"\n", 1},
		{row + ` TO STDOUT (FORMAT 'csv', HEADER false, DELIMITER E'\t', NULL 'NA', ENCODING 'UTF8')`, "1\t\tNA\t\"x,\"\"y\"\"\t\\\n;\"\n", 1},
		{"(SELECT 1::SMALLINT, '', NULL::TEXT) TO STDOUT (FORMAT binary)", start + "\x00\x03\x00\x00\x00\x02\x00\x01\x00\x00\x00\x00\xff\xff\xff\xff\xff\xff", 1},
		{"log_gaps TO STDOUT BINARY", start + "\xff\xff", 0},
		{"public.log_gaps TO STDOUT CSV HEADER", "noticed,messages,reason\n", 0},
		{"gpu_ops (name, duration_ns) TO STDOUT CSV", "gemm,5\ngemm,5\nrelu,5\n", 3},
		{"(SELECT true FROM range(300000)) TO STDOUT", strings.Repeat("t\n", 300000), 300000},
	} {
		var got strings.Builder
		if tag, err := conn.PgConn().CopyTo(t.Context(), &got, "COPY "+c.sql); err != nil || got.String() != c.want || tag.RowsAffected() != c.rows {
			t.Errorf("COPY %s\n got: %.200q, %s, %v\nwant: %.200q", c.sql, got.String(), tag, err, c.want)
		}
	}
	for _, c := range [][3]string{
		{"gpu_ops FROM STDIN", "25006", "read-only"},
		{"(DELETE FROM raw.gpu_ops RETURNING *) TO STDOUT", "25006", "read-only"},
		{"(FROM read_text('a.txt')) TO STDOUT", "42000", "read_text is not allowed"},
		{"gpu_ops TO STDOUT (FORMAT parquet)", "0A000", "no option parquet"},
		{"gpu_ops TO STDOUT (DELIMITER '||')", "22023", "one character"},
		{"(SELECT if(range < 300000, 'x', error('midway')) FROM range(400000)) TO STDOUT", "22000", "midway"},
	} {
		refused(t, conn, "COPY "+c[0], c[1], c[2])
	}
	expect(t, conn, "SELECT count(*) FROM gpu_ops", "3")
}
