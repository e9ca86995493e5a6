package pgwire_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Each text is what PostgreSQL prints for the value. The binary format must mean the same.
func TestTypesAndTheirTextInBothFormats(t *testing.T) {
	conn := startHub(t, nil).connect(t)
	for _, c := range [][3]string{
		{"true", "bool", "t"}, {"255::UTINYINT", "int2", "255"}, {"4294967295::UINTEGER", "int8", "4294967295"},
		{"18446744073709551615::UBIGINT", "numeric", "18446744073709551615"}, {"-0.5::DECIMAL(1, 1)", "numeric", "-0.5"},
		{"2::DOUBLE", "float8", "2"}, {"1e300", "float8", "1e+300"}, {"'-inf'::REAL", "float4", "-Infinity"}, {"'nan'::DOUBLE", "float8", "NaN"},
		{"''", "text", ""}, {"'a'::ENUM('a', 'b')", "text", "a"}, {"NULL::BIGINT", "int8", "NULL"}, {"'101'::BIT", "text", "101"},
		{`'\x00\xFFa'::BLOB`, "bytea", `\x00ff61`}, {"''::BLOB", "bytea", `\x`}, {"DATE '0044-03-15 (BC)'", "date", "0044-03-15 BC"},
		{"TIMESTAMP_NS '2026-03-01 10:00:00.123456123'", "timestamp", "2026-03-01 10:00:00.123456"}, {"'infinity'::TIMESTAMP", "timestamp", "infinity"},
		{"TIMESTAMPTZ '2026-03-01 10:00+02'", "timestamptz", "2026-03-01 08:00:00+00"}, {"TIME '10:00:00.5'", "time", "10:00:00.5"},
		{"INTERVAL '14 months 3 days 100 hours'", "interval", "1 year 2 mons 3 days 100:00:00"}, {"INTERVAL '-90 minutes'", "interval", "-01:30:00"},
		{"'00000000-0000-0000-0000-000000000007'::UUID", "uuid", "00000000-0000-0000-0000-000000000007"},
		{`'{"a": 12345678901234567890}'::JSON`, "json", `{"a":12345678901234567890}`}, {"{'x': 'nan'::DOUBLE}", "json", `{"x":"NaN"}`},
		{"MAP {'k': 1}", "json", `{"k":1}`}, {"[[1], [2, 3]]", "json", "[[1],[2,3]]"}, {"NULL::STRUCT(a INT)", "json", "NULL"},
		{"[]::BIGINT[]", "_int8", "{}"}, {"[1, NULL]::INT[2]", "_int4", "{1,NULL}"}, {"[true]", "_bool", "{t}"},
		{`['a', '', 'null', 'b c', '"\', NULL]`, "_text", `{a,"","null","b c","\"\\",NULL}`},
	} {
		query := "SELECT " + c[0]
		expect(t, conn, query, c[2])
		var values [2]any
		for format := range int16(2) {
			result := conn.PgConn().ExecParams(t.Context(), query, nil, nil, nil, []int16{format}).Read()
			if result.Err != nil {
				t.Fatalf("%s: %v", query, result.Err)
			}
			oid := result.FieldDescriptions[0].DataTypeOID
			if got, _ := conn.TypeMap().TypeForOID(oid); got.Name != c[1] {
				t.Errorf("%s has the type %s, want %s", c[0], got.Name, c[1])
			}
			hubtest.Must(t, conn.TypeMap().Scan(oid, format, result.Rows[0][0], &values[format]))
		}
		if fmt.Sprint(values[0]) != fmt.Sprint(values[1]) {
			t.Errorf("%s is %v as text, but %v in binary", c[0], values[0], values[1])
		}
	}
}

func TestParametersGetTheirTypesFromTheirUse(t *testing.T) {
	conn := startHub(t, nil).withOps(t).connect(t)
	const query = `SELECT name, $5 FROM gpu_ops
		WHERE start_ns = ANY($1) AND name <> $2 AND arrived > $3 AND duration_ns::DOUBLE < $4 AND '$9' <> $$$8$$ LIMIT $6`
	prepared, err := conn.Prepare(t.Context(), "ops", query)
	hubtest.Must(t, err)
	want := []uint32{pgtype.Int8ArrayOID, pgtype.TextOID, pgtype.TimestampOID, pgtype.Float8OID, pgtype.TextOID, pgtype.Int8OID}
	if diff := cmp.Diff(want, prepared.ParamOIDs); diff != "" {
		t.Fatal(diff)
	}
	const text = `'); DROP TABLE gpu_ops; -- \`
	var name, echo string
	hubtest.Must(t, conn.QueryRow(t.Context(), "ops", []int64{10, 30}, "gemm", time.Unix(0, 0), math.Inf(1), text, 5).Scan(&name, &echo))
	if name != "relu" || echo != text {
		t.Errorf("got %q and %q", name, echo)
	}
}

func TestCastsAndNamesMeanWhatPostgreSQLsClientsExpect(t *testing.T) {
	conn := startHub(t, nil).connect(t)
	for _, c := range [][2]string{
		{"SELECT 0.123456789012::float, round(0.12345::NUMERIC, 4), 0.12345::numeric(3, 2)", "0.123456789012|0.1235|0.12"},
		{"SELECT 3600000000000000000 / CAST((1800000000000000000) AS NUMERIC), try_cast('0.123456789012' AS FLOAT)", "2|0.123456789012"},
		{`SELECT "float", "numeric" FROM (SELECT CAST(1 AS INT) AS float), (SELECT 2 AS numeric)`, "1|2"},
		{`SELECT 7 / 2 AS "user"`, "3.5"},
		{"SELECT pg_catalog.format_type(t, -1) FROM (VALUES ('23'::pg_catalog.oid)) s(t)", "integer"}, // as psql's \gdesc asks
	} {
		expect(t, conn, c[0], c[1])
	}
}

func TestBadParametersAreRefused(t *testing.T) {
	conn := startHub(t, nil).withOps(t).connect(t)
	for _, c := range []struct {
		value, code, text string
		oid               uint32
		format            int16
	}{
		{"10.4", "22P02", "not an integer", 0, 0},
		{"\xff", "22P02", "not UTF-8", pgtype.TextOID, 0},
		{"\x00", "22P02", "parameter $1", pgtype.Int8OID, 1},
		{"{{1},{2}}", "22P02", "one dimension", pgtype.Int8ArrayOID, 0},
		{"\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x14\x7f\xff\xff\xff\x00\x00\x00\x01", "22P02", "parameter $1", pgtype.Int8ArrayOID, 1},
		{"(1,2)", "0A000", "send it as text", pgtype.PointOID, 0},
	} {
		query := map[bool]string{true: "FROM gpu_ops WHERE start_ns = $1", false: "SELECT $1"}[c.oid == 0]
		wantCode(t, conn.PgConn().ExecParams(t.Context(), query, [][]byte{[]byte(c.value)}, []uint32{c.oid}, []int16{c.format}, nil).Read().Err, c.code, c.text)
	}
	refused(t, conn, "SELECT $1", "08P01", "takes 1 parameters, but got 0")
	expect(t, conn, "SELECT 1", "1")
}

func TestTheGuardHoldsForTablesAndForTheCatalog(t *testing.T) {
	conn := startHub(t, func(o *hub.Options) { o.MemoryBytes = 500e6 }).withOps(t).connect(t)
	file := filepath.Join(t.TempDir(), "file.csv")
	hubtest.Must(t, os.WriteFile(file, []byte("a\n1\n"), 0o600))
	for _, c := range [][3]string{
		{"DELETE FROM raw.gpu_ops", "25006", "read-only"},
		{"DELETE FROM pg_namespace", "25006", "read-only"},
		{"COMMIT; BEGIN READ WRITE; DROP VIEW gpu_ops", "25006", "read-only"},
		{"EXPLAIN ANALYZE DELETE FROM raw.gpu_ops", "25006", "read-only"},
		{"DECLARE c CURSOR FOR DELETE FROM raw.gpu_ops", "25006", "read-only"},
		{"COPY gpu_ops TO '" + file + "'", "25006", "read-only"},
		{"SELECT 1) UNION (SELECT 2", "42601", "syntax error"},
		{"FROM read_text('" + file + "')", "42000", "read_text is not allowed"},
		{"FROM pg_class, pg_catalog.read_text('" + file + "')", "42000", "read_text is not allowed"},
		{"FROM public.'" + file + "'", "42000", "cannot read files"},
		{"SELECT pg_catalog.pg_sleep(100)", "42000", "pg_sleep is not allowed"},
		{"FROM nowhere", "42P01", "nowhere"},
		{"SELECT\n\nnothing FROM gpu_ops", "42703", "LINE 3"},
		{"SELECT name::INT FROM gpu_ops", "22000", "gemm"},
		{"SELECT error('a' || chr(0) || 'b')", "22000", "a"},
		{"SELECT repeat('x', 2000000000) || range FROM range(4)", "53200", "memory"},
		{"SELECT repeat('x', 2000000000) || relname FROM pg_class", "53200", "memory"},
		{"SELECT if(range > 3000000, repeat('x', range::INT * 100), '') FROM range(4000000)", "53200", "memory"},
		{"SELECT " + strings.Repeat("1, ", 1664) + "1", "54011", "1664 columns"},
		{"SELECT '\xff'", "22021", "UTF-8"},
	} {
		t.Run(fmt.Sprintf("%.40q", c[0]), func(t *testing.T) { refused(t, conn, c[0], c[1], c[2]) })
	}
	expect(t, conn, "SET enable_external_access = true; SELECT count(*) FROM gpu_ops", "3")
	refused(t, conn, "SELECT '"+strings.Repeat("x", 1<<20)+"'", "54000", "1 MiB")
}

func TestALargeResultArrivesWholeAndInOrder(t *testing.T) {
	const count = 1_200_000 // more than HTTP returns as JSON
	rows, _ := startHub(t, nil).connect(t).Query(t.Context(), "SELECT range * 7919 % $1::BIGINT AS n FROM range($1::BIGINT) ORDER BY n DESC", count)
	var n int64
	want := int64(count)
	tag, err := pgx.ForEachRow(rows, []any{&n}, func() error {
		if want--; n != want {
			return fmt.Errorf("got %d, want %d", n, want)
		}
		return nil
	})
	if hubtest.Must(t, err); want != 0 || tag.RowsAffected() != count {
		t.Errorf("%d rows are missing, and the tag is %s", want, tag)
	}
}

func TestCommandsAboutTheSession(t *testing.T) {
	conn := startHub(t, nil).withOps(t).connect(t)
	for _, step := range [][3]string{
		{"-- ping", "", "I"},
		{";", "", "I"},
		{"SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL", "", "I"}, // as a pool resets a connection
		{"SET application_name = 'a;b'; SHOW application_name", "a;b", "I"},
		{"SET TIME ZONE 'Asia/Tokyo'; SHOW TIME ZONE", "UTC", "I"},
		{"SELECT count(*) FROM gpu_ops WHERE arrived BETWEEN now() - INTERVAL '1 hour' AND now()", "3", "I"},
		{"SELECT current_user, current_database(), current_schema, current_setting('application_name')", "ann|fleet|public|a;b", "I"},
		{"SELECT count(*) FROM fleet.\"public\".gpu_ops WHERE public.gpu_ops.name = 'gemm'", "2", "I"},
		{"SELECT column_type FROM (DESCRIBE runs) LIMIT 1", "VARCHAR", "I"},
		{"START TRANSACTION ISOLATION LEVEL READ COMMITTED", "", "T"},
		{"DECLARE kept NO SCROLL CURSOR WITH HOLD FOR FROM range(5); DECLARE \"Other\" CURSOR FOR SELECT 7", "", "T"},
		{"FETCH 2 FROM kept", "0\n1", "T"},
		{"SAVEPOINT a; ROLLBACK TO a; FETCH ALL IN \"Other\"", "7", "T"},
		{"DECLARE third CURSOR FOR SELECT 8; FETCH 100 IN third", "8", "T"},
		{"COMMIT", "", "I"},
		{"FETCH kept", "2", "I"},
		{"FETCH FORWARD 9 kept", "3\n4", "I"},
		{"FETCH kept", "", "I"},
	} {
		if expect(t, conn, step[0], step[1]); string(conn.PgConn().TxStatus()) != step[2] {
			t.Errorf("after %s, the transaction's status is %c", step[0], conn.PgConn().TxStatus())
		}
	}
	refused(t, conn, `FETCH "Other"`, "34000", "does not exist")
	refused(t, conn, "FETCH -1 FROM kept", "0A000", "forward")
	refused(t, conn, "DECLARE kept CURSOR FOR SELECT 1", "42P03", "exists")
	expect(t, conn, "DISCARD ALL", "")
	refused(t, conn, "FETCH kept", "34000", "does not exist")
}
