package pgwire_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
)

func TestOnlyReadersAndAdminsGetInUntilTheirTokenIsRevoked(t *testing.T) {
	h := startHub(t, nil)
	admin := h.admin(t)
	_, err := dial(t, h.url("wrong"))
	wantCode(t, err, "28P01", "the password is a token")
	_, err = dial(t, h.url(hubtest.IssueToken(t, admin, schemas.RoleAgent).Secret))
	wantCode(t, err, "28000", "takes the role reader")
	user, err := admin.CreateToken(t.Context(), schemas.TokenRequest{Role: schemas.RoleUser, User: "ann"})
	hubtest.Must(t, err)
	_, err = dial(t, h.url(user.Secret))
	wantCode(t, err, "28000", "takes the role reader")

	reader := hubtest.IssueToken(t, admin, schemas.RoleReader)
	var conns [3]*pgx.Conn
	for i := range conns {
		conns[i], err = dial(t, h.url(reader.Secret))
		hubtest.Must(t, err)
	}
	_, err = conns[1].Prepare(t.Context(), "kept", "SELECT 1")
	hubtest.Must(t, err)
	streaming, _ := conns[2].Query(t.Context(), "FROM range(1000000000000000)")
	streaming.Next()
	_, err = admin.RevokeToken(t.Context(), reader.ID)
	hubtest.Must(t, err)
	refused(t, conns[0], "SELECT 1", "28P01", "revoked")
	_, err = conns[1].Exec(t.Context(), "kept")
	wantCode(t, err, "28P01", "revoked")
	streaming.Close()
	wantCode(t, streaming.Err(), "28P01", "revoked")
}

func TestAHubWithoutATokenAsksForNoPasswordAndStaysOnLoopback(t *testing.T) {
	conn, err := dial(t, startHub(t, func(o *hub.Options) { o.Token = "" }).url(""))
	hubtest.Must(t, err)
	expect(t, conn, "SELECT 1", "1")
	options := hub.Options{Listen: "127.0.0.1:0", SQLListen: ":0"}
	options.Dir, options.Logger = t.TempDir(), slog.New(slog.DiscardHandler)
	hubtest.WantError(t, hub.Serve(t.Context(), options), "would let anyone in")
}

func TestTLSIsRequiredOnceTheHubHasACertificate(t *testing.T) {
	cert, key := hubtest.NewCertificate(t)
	h := startHub(t, func(o *hub.Options) { o.TLSCert, o.TLSKey = cert, key })
	conn, err := dial(t, h.url(hubtest.AdminToken)+"?sslmode=verify-full&sslrootcert="+cert)
	hubtest.Must(t, err)
	expect(t, conn, "SELECT 1", "1")
	cancelUntilItEnds(t, conn)
	_, err = dial(t, h.url(hubtest.AdminToken)+"?sslmode=disable")
	wantCode(t, err, "28000", "only connections with TLS")
}

func cancelUntilItEnds(t *testing.T, conn *pgx.Conn) {
	t.Helper()
	ended := make(chan error, 1)
	go func() {
		_, err := ask(t, conn, endless)
		ended <- err
	}()
	hubtest.Eventually(t, "the query ends", func() bool {
		hubtest.Must(t, conn.PgConn().CancelRequest(t.Context()))
		return len(ended) > 0
	})
	wantCode(t, <-ended, "57014", "client's request")
	expect(t, conn, "SELECT 2", "2")
}

func TestQueriesShareTheLimitsOfHTTP(t *testing.T) {
	h := startHub(t, func(o *hub.Options) { o.SQL = hub.SQLLimits{Concurrency: 1, Wait: 200 * time.Millisecond} })
	overHTTP := func() int {
		status, _ := hubtest.Request(t, http.MethodPost, "http://"+h.httpAddress+"/api/v1/sql", `{"sql": "SELECT 1"}`,
			func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+hubtest.AdminToken) })
		return status
	}
	reading, other := h.connect(t), h.connect(t)
	expect(t, reading, "DECLARE c CURSOR WITH HOLD FOR FROM range(1000000000000)", "")
	expect(t, reading, "FETCH c", "0")
	refused(t, other, "SELECT 1", "53000", "--sql-concurrency")
	if status := overHTTP(); status != http.StatusTooManyRequests {
		t.Errorf("a query over HTTP gets the status %d", status)
	}
	expect(t, reading, "CLOSE c", "")
	hubtest.Eventually(t, "a closed cursor frees its place", func() bool { return overHTTP() == http.StatusOK })

	reading.PgConn().Exec(t.Context(), endless)
	hubtest.Eventually(t, "the query runs", func() bool { return overHTTP() == http.StatusTooManyRequests })
	_, err := reading.PgConn().Conn().Write([]byte("X\x00\x00\x00\x04")) // Terminate, as libpq sends before it closes
	hubtest.Must(t, errors.Join(err, reading.PgConn().Conn().Close()))
	hubtest.Eventually(t, "a client that has gone frees its place", func() bool { return overHTTP() == http.StatusOK })
}

// Drivers ask for only the first rows like this: JDBC for setMaxRows, and asyncpg for fetchrow.
func TestAResultThatIsNotReadOnFreesItsPlaceWhenTheTransactionEnds(t *testing.T) {
	h := startHub(t, func(o *hub.Options) { o.SQL = hub.SQLLimits{Concurrency: 1, Wait: 20 * time.Second} })
	conn, other := h.connect(t), h.connect(t)
	exchange := func(messages ...pgproto3.FrontendMessage) (rows int) {
		frontend := conn.PgConn().Frontend()
		for _, message := range append(messages, &pgproto3.Sync{}) {
			frontend.Send(message)
		}
		hubtest.Must(t, frontend.Flush())
		for {
			reply, err := frontend.Receive()
			hubtest.Must(t, err)
			switch reply.(type) {
			case *pgproto3.DataRow:
				rows++
			case *pgproto3.ReadyForQuery:
				return rows
			}
		}
	}
	parse, bind, execute := &pgproto3.Parse{Query: "FROM range(1000000000000)"}, &pgproto3.Bind{DestinationPortal: "p"}, &pgproto3.Execute{Portal: "p", MaxRows: 2}
	alone := exchange(parse, bind, execute)
	expect(t, other, "SELECT 1", "1")
	expect(t, conn, "BEGIN", "")
	if inTransaction := exchange(parse, bind, execute) + exchange(execute); alone != 2 || inTransaction != 4 {
		t.Errorf("got %d rows, and %d in the transaction", alone, inTransaction)
	}
	expect(t, conn, "COMMIT", "")
	expect(t, other, "SELECT 1", "1")
}

func TestTheTimeoutEndsAQueryWhoseClientDoesNotRead(t *testing.T) {
	h := startHub(t, func(o *hub.Options) {
		o.SQL = hub.SQLLimits{Concurrency: 1, Wait: time.Minute, Timeout: 2 * time.Second}
	})
	stalled, _ := h.connect(t).Query(t.Context(), "FROM range(1000000000000)")
	stalled.Next()
	refused(t, h.connect(t), endless, "57014", "--sql-timeout")
	stalled.Close()
	wantCode(t, stalled.Err(), "57014", "--sql-timeout")
}

func TestStoppingTheHubEndsItsSessions(t *testing.T) {
	h := startHub(t, nil)
	idle := h.connect(t)
	stalled, _ := h.connect(t).Query(t.Context(), "FROM range(1000000000000)")
	stalled.Next()
	h.stop()
	stalled.Close()
	if _, err := ask(t, idle, "SELECT 1"); err == nil || stalled.Err() == nil {
		t.Errorf("after the stop, the sessions have the errors %v and %v", err, stalled.Err())
	}
}

func TestSessionsAndWhatTheyKeepAreLimited(t *testing.T) {
	h := startHub(t, nil)
	conn := h.connect(t)
	var err error
	for i := 0; i < 17 && err == nil; i++ {
		_, err = conn.Prepare(t.Context(), fmt.Sprint("s", i), "SET a = '"+strings.Repeat("x", 1000_000)+"'")
	}
	wantCode(t, err, "54000", "16 MiB")
	expect(t, conn, "DEALLOCATE ALL", "")
	_, err = conn.Prepare(t.Context(), "again", "SET a = '"+strings.Repeat("x", 1000_000)+"'")
	hubtest.Must(t, err)

	for range 99 {
		h.connect(t)
	}
	_, err = dial(t, h.url(hubtest.AdminToken))
	wantCode(t, err, "53300", "100 SQL sessions")
	hubtest.Must(t, conn.Close(t.Context()))
	hubtest.Eventually(t, "a closed session frees its place", func() bool {
		_, err := dial(t, h.url(hubtest.AdminToken))
		return err == nil
	})
}
