package timefilter_test

import (
	"database/sql"
	"strings"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/gpudyno/gpudyno/analytics/internal/guard"
	"github.com/gpudyno/gpudyno/analytics/internal/timefilter"
)

// filters has «» around each bound that needs a cast.
var filters = []string{
	"ts > «now() - INTERVAL 1 HOUR»",
	"(t.TS>=«(NOW ( ) - '90 min'::interval)») AND NOT (ts > «Current_Timestamp»)",
	"(«now() - 2 * INTERVAL 1 DAY + INTERVAL '1 hour'» <= ts)",
	"«(now() - INTERVAL '1' DAY)» < ts",
	"ts BETWEEN «TIMESTAMPTZ '2026-03-01 14:00+02'» AND «'2026-03-01T13:00:00Z'::timestamp with time zone»",
	"ts NOT BETWEEN «CAST('2026-03-01 07:00-05' AS TIMESTAMPTZ)» AND «to_timestamp(1772370000)»",
	"ts BETWEEN «'2026-03-01T14:00:00+02:00'» AND «now()»",
	"(ts between «(now() - INTERVAL (1 + 1) HOUR)»\n and «now() + INTERVAL '1' HOUR»)",
	"ts > «TIMESTAMPTZ '2026-03-31 03:00Z' - INTERVAL '1 month 12 hours'»",
	"hour > «date_trunc('day', now()) - INTERVAL 1 MONTH»",
	"ts > «date_trunc('era', now())»",
	"minute >= «'2026-03-01 01:00+02'::timestamptz»",
	"label <> 'größer' AND ts > «now()» -- now()\n",
	"ts IN (SELECT a.ts FROM t a JOIN t b ON a.ts = b.ts AND b.ts > «now()»)",
	"ts < «'infinity'::timestamptz»",
	"label IN (SELECT label FROM (SELECT label, ts > now() AS recent FROM t GROUP BY label, ts > now()) WHERE recent)",
	"epoch(ts) > epoch(now())",
	"number > epoch(now())",
	"age > now() - ts",
	"document < TIMESTAMPTZ '2026-03-01 13:00Z'",
	"ts > now() AT TIME ZONE 'Asia/Tokyo'",
	"now() -- a comment\n < ts",
	"ts IN (SELECT arrived FROM (SELECT to_json(label) AS ts, t.ts AS arrived FROM t) WHERE ts < TIMESTAMPTZ '2026-03-01 13:00Z')",
	"label < 'ts > now()'",
	"\u00a0\u00a0\u00a0ts > now() AND label <> 'x'",
}

var (
	withoutMarks = strings.NewReplacer("«", "", "»", "")
	withCasts    = strings.NewReplacer("«", "(", "»", ")::TIMESTAMPTZ::TIMESTAMP ")
)

func connect(t testing.TB) *sql.Conn {
	db, err := sql.Open("duckdb", "")
	if err != nil {
		t.Fatal(err)
	}
	conn, err := db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(); db.Close() })
	if _, err := conn.ExecContext(t.Context(), `SET TimeZone = 'UTC'; SET enable_external_access = false; SET memory_limit = '256MB';
		CREATE TABLE t AS SELECT ts, ts::TIMESTAMPTZ AS hour, ts::DATE AS minute, epoch(ts) AS number, strftime(ts - INTERVAL 2 HOURS, '%c-02') AS label,
			to_json(label) AS document, INTERVAL 1 DAY AS age
		FROM (SELECT unnest([TIMESTAMP '2026-03-01 12:00', now()::TIMESTAMP + INTERVAL 10 MINUTES]) + to_minutes(30 * range) AS ts FROM range(-200, 200))`); err != nil {
		t.Fatal(err)
	}
	return conn
}

func rewrite(t testing.TB, conn *sql.Conn, query string) (string, error) {
	return timefilter.Rewrite(query, func(query string) ([]byte, error) { return guard.Parse(t.Context(), conn, query, false) })
}

func TestBoundsAreCastAndSelectTheSameRows(t *testing.T) {
	conn := connect(t)
	for _, filter := range filters {
		query := "FROM t WHERE " + withoutMarks.Replace(filter)
		got, err := rewrite(t, conn, query)
		if want := "FROM t WHERE " + withCasts.Replace(filter); got != want {
			t.Errorf("got %q, want %q: %v", got, want, err)
		}
		var before, after string
		compare := "SELECT (SELECT list(ts ORDER BY ts)::VARCHAR " + query + "), (SELECT list(ts ORDER BY ts)::VARCHAR " + got + ")"
		if err := conn.QueryRowContext(t.Context(), compare).Scan(&before, &after); err != nil || before != after {
			t.Errorf("%s selects other rows, or none: %v", got, err)
		}
	}
}

func TestSelectListAndWhatMatchesItAreKept(t *testing.T) {
	const recent = "(SELECT count(*) FROM t WHERE ts > now())"
	const query = "SELECT now(), ts > now(), " + recent + " FROM t GROUP BY 2, " + recent + " HAVING " + recent + " > 0 ORDER BY " + recent
	if got, err := rewrite(t, connect(t), query); got != query {
		t.Errorf("got %q: %v", got, err)
	}
}

func FuzzRewriteOnlyAddsCastsAndKeepsTheGuard(f *testing.F) {
	conn := connect(f)
	for _, filter := range filters {
		f.Add("FROM t WHERE " + withoutMarks.Replace(filter))
	}
	f.Add("FROM read_csv('x') WHERE ts > now()")
	f.Fuzz(func(t *testing.T, query string) {
		got, err := rewrite(t, conn, query)
		check := func(query string) error {
			_, err := guard.Parse(t.Context(), conn, query, false)
			return err
		}
		if refusal := check(query); (refusal == nil) != (err == nil) {
			t.Fatalf("the guard says %v, and Rewrite %v", refusal, err)
		}
		withoutCasts := strings.NewReplacer("(", "", ")::TIMESTAMPTZ::TIMESTAMP ", "").Replace
		if err == nil && (withoutCasts(got) != withoutCasts(query) || check(got) != nil) {
			t.Errorf("got %q", got)
		}
	})
}
