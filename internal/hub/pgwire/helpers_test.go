package pgwire_test

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// endless is a query that returns nothing for hours.
const endless = "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1"

type testHub struct {
	// address is that of the SQL port.
	address, httpAddress string
	stop                 func()
}

func startHub(t testing.TB, change func(*hub.Options)) (h testHub) {
	t.Helper()
	h.httpAddress, h.stop = hubtest.Start(t, func(o *hub.Options) {
		o.SQLListen, o.SQLReady = "127.0.0.1:0", func(a net.Addr) { h.address = a.String() }
		if change != nil {
			change(o)
		}
	})
	return h
}

func (h testHub) admin(t testing.TB) *client.Client {
	return hubtest.Dial(t, client.Options{URL: h.httpAddress, Token: hubtest.AdminToken})
}

// withOps stores the run "train": two kernels gemm at 10 and 20 ns, and a relu at 30, of 5 ns each.
func (h testHub) withOps(t testing.TB) testHub {
	t.Helper()
	hubtest.Store(t, h.admin(t), schemas.Source{Kind: "test", Run: "train"}, func(s *collector.Source) error {
		var ops []schemas.GPUOp
		for i, name := range []string{"gemm", "gemm", "relu"} {
			ops = append(ops, schemas.GPUOp{Kind: "kernel", Name: name, TimedBy: "profiler", StartNS: int64(10*i + 10), EndNS: int64(10*i + 15)})
		}
		return collector.Publish(t.Context(), s, ops...)
	})
	return h
}

func (h testHub) url(token string) string {
	return "postgresql://ann:" + token + "@" + h.address + "/fleet"
}

func (h testHub) connect(t testing.TB) *pgx.Conn {
	t.Helper()
	conn, err := dial(t, h.url(hubtest.AdminToken))
	hubtest.Must(t, err)
	return conn
}

func dial(t testing.TB, url string) (*pgx.Conn, error) {
	conn, err := pgx.Connect(t.Context(), url)
	if err == nil {
		t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	}
	return conn, err
}

// ask sends SQL as psql does, and returns the last result as psql -At prints it, but with NULL spelled out.
func ask(t testing.TB, conn *pgx.Conn, sql string) (string, error) {
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil || len(results) == 0 {
		return "", err
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = string(cell); cell == nil {
				cells[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, "\n"), nil
}

func expect(t testing.TB, conn *pgx.Conn, sql, want string) {
	t.Helper()
	if got, err := ask(t, conn, sql); err != nil || got != want {
		t.Errorf("%s\n got: %q, %v\nwant: %q", sql, got, err, want)
	}
}

func wantCode(t testing.TB, err error, code, text string) {
	t.Helper()
	if got, ok := errors.AsType[*pgconn.PgError](err); !ok || got.Code != code || !strings.Contains(got.Message, text) {
		t.Errorf("got %v, want SQLSTATE %s and %q", err, code, text)
	}
}

func refused(t testing.TB, conn *pgx.Conn, sql, code, text string) {
	t.Helper()
	_, err := ask(t, conn, sql)
	wantCode(t, err, code, text)
}
