package ingest

import (
	"database/sql"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/ingest/internal/broker"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// rig is a pipeline that a test can publish to, query and restart.
type rig struct {
	*testing.T
	*Pipeline
	options Options
}

func start(t *testing.T, options Options) *rig {
	t.Helper()
	options.Dir = t.TempDir()
	r := &rig{T: t, options: options}
	r.reopen()
	t.Cleanup(r.shut)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) shut() {
	if r.Pipeline != nil {
		r.must(r.Close())
		r.Pipeline = nil
	}
}

func (r *rig) reopen() {
	r.Helper()
	r.shut()
	var err error
	r.Pipeline, err = Open(r.Context(), r.options)
	r.must(err)
}

func send[T schemas.Event](r *rig, js jetstream.JetStream, source uuid.UUID, number int64, rows ...T) {
	r.Helper()
	message, err := schemas.Encode(source, number, rows)
	r.must(err)
	_, err = js.Publish(r.Context(), schemas.TableOf[T]().Subject("here"), message)
	r.must(err)
}

func (r *rig) expect(query, want string) {
	r.Helper()
	r.must(r.Sync(r.Context()))
	var got sql.NullString
	r.must(r.DB().QueryRowContext(r.Context(), "SELECT string_agg(concat_ws(' ', *COLUMNS(*)), '; ') FROM (SELECT COLUMNS(*)::VARCHAR FROM ("+query+"))").Scan(&got))
	if got.String != want {
		r.Errorf("%s\n got: %s\nwant: %s", query, got.String, want)
	}
}

func ops(n int) []schemas.GPUOp {
	rows := make([]schemas.GPUOp, n)
	for i := range rows {
		rows[i] = schemas.GPUOp{Kind: schemas.OpKernel, Name: "k", StartNS: int64(i), EndNS: int64(i + 1), TimedBy: "profiler"}
	}
	return rows
}

func event(state schemas.SourceState, batches int64, run, hash string) schemas.Source {
	return schemas.Source{TS: time.Now(), State: state, Kind: "test", Batches: batches, Run: run, ContentHash: hash}
}

func TestValuesSurviveChunkAndBatchBoundaries(t *testing.T) {
	r := start(t, Options{})
	source := uuid.MustParse("f1234567-89ab-cdef-0123-456789abcdef")
	send(r, r.js, source, 1, event(schemas.SourceOpen, 1, "r", ""))
	n := 0
	for number, size := range []int{3, 2046, 5001, 1, 700} {
		trials := make([]schemas.Trial, size)
		for i := range trials {
			trials[i].Number, trials[i].TS, trials[i].Status, trials[i].Method = int32(n), time.UnixMicro(int64(n+1)), "ok", "events"
			trials[i].Kernel = strings.Repeat("é", n%20) + fmt.Sprint(n%3000)
			if n%3 > 0 && size != 700 {
				trials[i].TimeMS, trials[i].Error = schemas.Some(float64(n)/4), fmt.Sprint("error number ", n%7)
				trials[i].ProblemSize, trials[i].SamplesMS = []int64{int64(n) << 33, 2}[:n%3], []float64{float64(n), 0.5}
				trials[i].Config = schemas.Config{"n": schemas.JSON(fmt.Sprint(n))}
			}
			n++
		}
		send(r, r.js, source, int64(number+2), trials...)
	}
	r.expect(`SELECT count(*), count(DISTINCT number), any_value(source_id) FROM trials
		WHERE epoch_us(ts) = number + 1 AND kernel = repeat('é', number % 20) || number % 3000 AND CASE
			WHEN number % 3 > 0 AND number < 7051 THEN time_ms = number / 4 AND error = 'error number ' || number % 7
				AND problem_size = [number::BIGINT << 33, 2][:number % 3] AND samples_ms = [number, 0.5] AND (config->>'n') = number::VARCHAR
			ELSE time_ms IS NULL AND error IS NULL AND problem_size IS NULL AND samples_ms IS NULL AND config IS NULL END`,
		"7751 7751 "+source.String())
}

func TestBatchIsStoredOnceAcrossRestarts(t *testing.T) {
	r, source := start(t, Options{}), uuid.New()
	send(r, r.js, source, 1, event(schemas.SourceOpen, 1, "r", ""))
	for _, number := range []int64{2, 4, 2} {
		send(r, r.js, source, number, ops(10)...)
	}
	r.expect("SELECT count(*) FROM gpu_ops", "20")
	r.reopen()
	for _, number := range []int64{4, 3, 2, 3} {
		send(r, r.js, source, number, ops(10)...)
	}
	r.expect("SELECT count(*) FROM gpu_ops", "30")
	r.expect("SELECT count(*) FROM rejected_messages", "0")
}

func TestSourceShowsOnlyOnceItIsWhole(t *testing.T) {
	r, source := start(t, Options{}), uuid.New()
	closing := event(schemas.SourceClosed, 3, "r", "hash")
	closing.TimeBaseNS, closing.Host, closing.Rank = 1000, "h", schemas.Some[int32](8)
	send(r, r.js, source, 1, ops(1)...)
	r.expect("SELECT (SELECT count(*) FROM gpu_ops), (SELECT count(*) FROM runs)", "0 0")
	send(r, r.js, source, 3, closing)
	r.expect("SELECT (SELECT count(*) FROM gpu_ops), complete, status FROM runs, sources", "0 false incomplete")
	r.reopen()
	send(r, r.js, source, 2, ops(1)...)
	r.expect("SELECT count(*), run, host, rank, start_ns, end_ns, duration_ns FROM gpu_ops GROUP BY ALL", "2 r h 8 1000 1001 1")
	r.expect("SELECT complete, status FROM runs, sources", "true stored")
}

func TestLiveSourceShowsAtOnceButIsNotComplete(t *testing.T) {
	r, source := start(t, Options{}), uuid.New()
	send(r, r.js, source, 1, event(schemas.SourceOpen, 1, "r", ""))
	send(r, r.js, source, 2, ops(4)...)
	r.expect("SELECT (SELECT count(*) FROM gpu_ops), complete, status FROM runs, sources", "4 false live")
	send(r, r.js, source, 3, event(schemas.SourceClosed, 3, "r", ""))
	r.expect("SELECT (SELECT count(*) FROM gpu_ops), complete, status FROM runs, sources", "4 true stored")
}

func TestRunTakesEachContentOnce(t *testing.T) {
	r := start(t, Options{})
	for i, closing := range []schemas.Source{
		event(schemas.SourceClosed, 2, "a", "x"), event(schemas.SourceClosed, 2, "a", "x"), event(schemas.SourceClosed, 2, "a", "y"),
		event(schemas.SourceClosed, 2, "b", "x"), event(schemas.SourceAborted, 2, "c", ""), event(schemas.SourceClosed, 2, "a", "y"),
	} {
		source := uuid.Must(uuid.NewV7())
		send(r, r.js, source, 1, ops(1<<i)...)
		send(r, r.js, source, 2, closing)
		if i == 3 { // repeats come both within one transaction and after it
			r.must(r.Sync(r.Context()))
		}
	}
	r.expect("SELECT run, count(*), count(DISTINCT run_id) FROM gpu_ops GROUP BY run ORDER BY run", "a 5 1; b 8 1")
	r.expect("SELECT status FROM sources ORDER BY source_id", "stored; duplicate; stored; stored; withdrawn; duplicate")
	r.expect("SELECT run, sources, complete FROM runs ORDER BY run", "a 2 true; b 1 true")
	r.expect("SELECT count(*) FROM raw.gpu_ops", "13")
}

func TestBadMessageIsSetAsideAndBlocksNothing(t *testing.T) {
	r, source := start(t, Options{}), uuid.New()
	send(r, r.js, source, 1, event(schemas.SourceOpen, 1, "r", ""))
	_, err := r.js.Publish(t.Context(), "gpudyno.here.bulk.gpu_ops", []byte("{}"))
	r.must(err)
	send(r, r.js, source, 2, ops(3)...)
	r.expect("SELECT (SELECT count(*) FROM gpu_ops), stream, sequence, reason FROM rejected_messages", "3 GPUDYNO_BULK 1 not a gpudyno message")
}

func TestOutsideLogIsReadFromWhereIngestStopped(t *testing.T) {
	server, err := broker.Start(t.TempDir(), "127.0.0.1:0", Access{Token: "secret"}.secure, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Shutdown(); server.WaitForShutdown() })
	r, source := start(t, Options{NATSURL: server.ClientURL(), Access: Access{Token: "secret"}}), uuid.New()
	conn, err := nats.Connect(server.ClientURL(), nats.Token("secret"))
	r.must(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	r.must(err)
	send(r, js, source, 1, event(schemas.SourceOpen, 1, "r", ""))
	send(r, js, source, 2, ops(1)...)
	r.expect("SELECT count(*) FROM gpu_ops", "1")

	r.shut()
	for number := range int64(100) {
		send(r, js, source, 3+number, ops(10)...)
	}
	r.reopen()
	r.expect("SELECT count(*) FROM gpu_ops", "1001")
	r.expect("SELECT count(*) < 10 FROM raw.positions", "true") // many messages a transaction

	// A stream that is created anew numbers its messages from 1 again.
	r.shut()
	r.must(js.DeleteStream(t.Context(), "GPUDYNO_BULK"))
	r.reopen()
	send(r, js, source, 103, ops(5)...)
	r.expect("SELECT count(*) FROM gpu_ops", "1006")

	r.shut()
	send(r, js, source, 104, ops(5)...)
	stream, err := js.Stream(t.Context(), "GPUDYNO_BULK")
	r.must(err)
	r.must(stream.Purge(t.Context()))
	r.reopen()
	r.expect("SELECT reason FROM rejected_messages", "messages 2 to 2 left the log before they were stored")
}

func TestFolderOfANewerFormatIsRefused(t *testing.T) {
	r := start(t, Options{})
	_, err := r.DB().ExecContext(t.Context(), "INSERT INTO raw.migrations VALUES ($1, NULL)", schemas.Version+1)
	r.must(err)
	r.shut()
	if _, err := Open(t.Context(), r.options); err == nil || !strings.Contains(err.Error(), "use a newer gpudyno") {
		t.Errorf("got %v", err)
	}
}

func TestFolderWithOddCharactersOpensOrIsRefusedByName(t *testing.T) {
	p, err := Open(t.Context(), Options{Dir: filepath.Join(t.TempDir(), "it's #1 dätä")})
	if err != nil {
		t.Fatal(err)
	}
	if err := p.Close(); err != nil {
		t.Error(err)
	}
	if _, err := Open(t.Context(), Options{Dir: filepath.Join(t.TempDir(), "what?")}); err == nil || !strings.Contains(err.Error(), "choose another") {
		t.Errorf("got %v", err)
	}
}
