package direct_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/gpudyno/gpudyno/internal/direct"
)

func connect(t *testing.T) *sql.Conn {
	db, err := sql.Open("duckdb", "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	conn, err := db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

type scanFunc = func(context.Context, *sql.Conn, string, func() error, ...any) error

func forBoth(t *testing.T, test func(*testing.T, scanFunc)) {
	t.Run("Scan", func(t *testing.T) { test(t, direct.Scan) })
	t.Run("ScanLong", func(t *testing.T) { test(t, direct.ScanLong) })
}

func TestScanReportsAnErrorAmongSeveralStatements(t *testing.T) {
	err := direct.Scan(t.Context(), connect(t), "SELECT 1; SELECT error('second'); SELECT 3", nil)
	if err == nil || !strings.Contains(err.Error(), "second") {
		t.Fatalf("got %v", err)
	}
}

func TestScanReadsEveryTypeAcrossChunks(t *testing.T) {
	forBoth(t, func(t *testing.T, scan scanFunc) {
		var row, small, large, constant int64
		var even bool
		var text string
		err := scan(t.Context(), connect(t), "SELECT -i::INTEGER, i << 40, 7, i % 2 = 0, repeat('é', i % 20) FROM range(5000) AS r(i)", func() error {
			if small != -row || large != row<<40 || constant != 7 || even != (row%2 == 0) || text != strings.Repeat("é", int(row%20)) {
				t.Fatalf("row %d is %d, %d, %d, %v, %q", row, small, large, constant, even, text)
			}
			row++
			return nil
		}, &small, &large, &constant, &even, &text)
		if err != nil || row != 5000 {
			t.Fatalf("read %d rows, with the error %v", row, err)
		}
	})
}

func TestScanRefusesWhatItCannotRead(t *testing.T) {
	forBoth(t, func(t *testing.T, scan scanFunc) {
		conn := connect(t)
		for statement, want := range map[string]string{
			"SELECT 1, nullif(i, 3000) FROM range(4000) AS r(i)": "column 2 holds a NULL",
			"SELECT 1, 'a'": "column 2 is missing, or does not fit",
			"SELECT 1":      "column 2 is missing",
			"SELECT 1, CASE i WHEN 3000 THEN error('midway') ELSE i END FROM range(4000) AS r(i)": "midway",
			"FROM nowhere": "nowhere does not exist",
		} {
			if err := scan(t.Context(), conn, statement, nil, new(int64), new(int64)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", statement, err, want)
			}
		}
	})
}

func TestCancellingStopsOnlyThatStatement(t *testing.T) {
	forBoth(t, func(t *testing.T, scan scanFunc) {
		conn := connect(t)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if err := scan(ctx, conn, "SELECT sum(hash(i)) FROM range(1e15::BIGINT) AS r(i)", nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("an endless query ended with %v", err)
		}
		if err := scan(t.Context(), conn, "SELECT 1", nil); err != nil {
			t.Fatal(err)
		}
	})
}

func TestCreateKeepsTheRowsInOrderAndCountsThem(t *testing.T) {
	conn := connect(t)
	for table, create := range map[string]func(context.Context, *sql.Conn, string, string) (int64, error){"short": direct.Create, "long": direct.CreateLong} {
		rows, err := create(t.Context(), conn, table, "SELECT i, 'it''s $1' AS text FROM range(300000) AS r(i) ORDER BY i DESC")
		if rows != 300_000 || err != nil {
			t.Fatalf("%s: %d rows, with the error %v", table, rows, err)
		}
		var i int64
		var text string
		err = direct.Scan(t.Context(), conn, "FROM "+table, func() error {
			if rows--; i != rows || text != "it's $1" {
				t.Fatalf("%s: got %d and %q, want %d", table, i, text, rows)
			}
			return nil
		}, &i, &text)
		if err != nil {
			t.Fatal(err)
		}
	}
}
