package ingest

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/ingest/internal/archive"
	"github.com/gpudyno/gpudyno/schemas"
)

// moveAged moves rows as a hub would if they all had the given age.
func (r *testRig) moveAged(age time.Duration, keep map[string]time.Duration) {
	r.Helper()
	limits := Retention{Ages: keep}.limits()
	reached := func(limit time.Duration) time.Duration {
		if limit > 0 && limit < age {
			return 1
		}
		return 0
	}
	for name, limit := range limits {
		limits[name] = archive.Limit{Age: reached(limit.Age), RunAge: reached(limit.RunAge)}
	}
	r.moveWith(archive.Policy{Tables: limits})
}

const remainingRowsQuery = `SELECT string_agg(part, ', ' ORDER BY part) FROM (
	SELECT DISTINCT 'ops of ' || run AS part FROM gpu_ops
	UNION ALL SELECT DISTINCT 'samples of ' || coalesce(run, 'agent') FROM gpu_samples
	UNION ALL SELECT DISTINCT 'minutes of ' || coalesce(run, 'agent') FROM sample_minutes
	UNION ALL SELECT 'run ' || run FROM runs UNION ALL SELECT 'trial' FROM trials)`

func TestOnlyTelemetryAgesOutUnlessKeepSaysOtherwise(t *testing.T) {
	t.Parallel()
	const runs = "minutes of log, ops of trace, run log, run trace, "
	for _, test := range []struct {
		name   string
		age    time.Duration
		keep   map[string]time.Duration
		left   string
		logged string
	}{
		{"a week", 8 * day, nil, "minutes of agent, " + runs + "samples of log, trial", "removed the gpu_samples of the agents"},
		{"years", 4000 * day, nil, runs + "samples of log, trial", "removed the sample_minutes of the agents"},
		{"telemetry", 8 * day, map[string]time.Duration{"telemetry": 30 * day, "minutes": day}, runs + "samples of agent, samples of log, trial", "older than --keep"},
		{"raw", 8 * day, map[string]time.Duration{"raw": day}, "minutes of agent, minutes of log, run log, trial", "removed the gpu_ops of run trace"},
		{"runs", 2 * day, map[string]time.Duration{"runs": day}, "minutes of agent, samples of agent, trial", "removed run log, which has no rows left"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := start(t, Options{})
			r.sendAgent()
			r.sendTrace("trace", 10)
			r.sendSampledRun("log")
			r.moveAged(test.age, test.keep)
			r.expect(remainingRowsQuery, test.left)
			r.expectLogged(test.logged)
			if listed, found := r.query("SELECT count(*) FROM archive_files"), r.archiveFiles(); listed != fmt.Sprint(len(found)) {
				t.Errorf("%s files are listed, and these are there: %v", listed, found)
			}

			// An expired trace can be imported again. A trace that is still stored is a duplicate.
			r.sendTrace("trace", 10)
			r.expect("SELECT count(*), (SELECT count(*) FROM devices) FROM gpu_ops", "10 1")
		})
	}
}

func TestFileOfFormat1LosesOnlyItsTelemetry(t *testing.T) {
	t.Parallel()
	r := start(t, Options{})
	r.sendAgent()
	r.sendSampledRun("log")
	r.move()
	// Format 1 kept telemetry and runs in one file, and did not record what each file holds.
	paths := strings.Split(r.query("SELECT path FROM archive_files WHERE table_name = 'gpu_samples'"), "; ")
	mixed := r.folder.path("archive/" + paths[0])
	r.exec("COPY (FROM gpu_samples) TO '" + mixed + ".new' (FORMAT parquet)")
	info, err := os.Stat(mixed + ".new")
	r.must(errors.Join(err, os.Rename(mixed+".new", mixed), os.Remove(r.folder.path("archive/"+paths[1]))))
	r.exec(fmt.Sprintf(`DELETE FROM raw.archive WHERE path = '%s'; UPDATE raw.archive SET run_ids = NULL, telemetry = NULL, latest_time = NULL;
		UPDATE raw.archive SET bytes = %d, last_arrived = now() WHERE path = '%s'`, paths[1], info.Size(), paths[0]))
	r.reopen()
	const samples = "SELECT run, count(*) FROM gpu_samples GROUP BY run ORDER BY run"
	r.expect(samples, "log 10; 120")

	// While the file is missing, its contents are unknown, so it is kept.
	putBack := r.moveAway(mixed)
	r.moveAged(8*day, nil)
	putBack()
	r.moveWith(archive.Policy{Bytes: 1})
	r.expect(samples, "log 10")
	r.expect("SELECT run, count(*) FROM sample_minutes GROUP BY run", "log 1")
}

// sendLargeTrace stores a run that takes about a megabyte of the archive.
func (r *testRig) sendLargeTrace(run string) uuid.UUID {
	r.Helper()
	const batches = 6
	source := uuid.Must(uuid.NewV7())
	for number := range int64(batches) {
		send(r, source, 1+number, randomOps()...)
	}
	send(r, source, batches+1, sourceEvent(schemas.SourceClosed, batches+1, run, "content of "+run))
	r.must(r.Sync(r.Context()))
	return source
}

func randomOps() []schemas.GPUOp {
	rows := ops(1000)
	for i := range rows {
		for range 10 {
			rows[i].Name += uuid.NewString()
		}
	}
	return rows
}

func TestFolderAtItsLimitRefusesDataUntilARunIsDeleted(t *testing.T) {
	t.Parallel()
	r := start(t, Options{})
	agent, first := r.sendAgent(), r.sendLargeTrace("first")
	for _, run := range []string{"second", "third"} {
		r.sendLargeTrace(run)
	}
	r.must(r.ReclaimSpace(t.Context(), time.Time{}))
	r.must(r.reclaim(t.Context(), archive.Policy{}))
	r.must(r.shrinkDatabase(t.Context(), 0))
	disk := r.Status(t.Context()).Disk
	r.options.Retention = &Retention{MaxBytes: disk.DatabaseBytes + disk.LogBytes + disk.ArchiveBytes - 500<<10}
	r.reopen()

	publish := func() error {
		return r.events.Publish(t.Context(), "gpudyno.default.bulk.gpu_samples.token", encode(r, agent, 5, schemas.GPUSample{TS: time.Now()}))
	}
	if err, status := publish(), r.Status(t.Context()); err == nil || !strings.Contains(err.Error(), "--max-disk") || status.Problem != errOverLimit.Error() {
		t.Fatalf("publishing gave %v, and the problem is %q", err, status.Problem)
	}
	r.expect("SELECT count(DISTINCT run), count(*) FROM gpu_ops", "3 18000")

	r.deleteRun(first)
	r.CheckSpace(t.Context())
	r.must(publish())
	r.expect("SELECT count(DISTINCT run), count(*) FROM gpu_ops", "2 12000")
	r.expectLogged("removed run first, which was deleted", "accepts new data again")
}

func TestHubAtItsLimitDefersDataInAnExternalLog(t *testing.T) {
	t.Parallel()
	r := start(t, Options{NATSURL: startExternalNATS(t).url, Retention: &Retention{MaxBytes: 1}})
	first := r.sendTrace("first", 10)
	r.must(r.Sync(t.Context()))
	r.CheckSpace(t.Context())
	r.must(r.restartAndSync(t.Context()))
	agent := r.sendAgent()
	r.expect("SELECT (SELECT count(*) FROM gpu_samples), (SELECT count(*) FROM trials), (SELECT count(*) FROM gpu_ops)", "0 0 10")
	if r.AbandonIfNoSpace(t.Context(), agent) == nil {
		t.Error("its collector is not told")
	}

	// The deletion comes after the deferred trial in the same stream.
	r.deleteRun(first)
	r.CheckSpace(t.Context())
	r.eventually("SELECT (SELECT count(*) FROM gpu_samples), (SELECT count(*) FROM trials), (SELECT count(*) FROM gpu_ops)", "120 1 0")
	r.expect("SELECT (SELECT count(*) FROM raw.deletions), (SELECT count(*) FROM log_gaps)", "1 0")
}

func TestDeferredDataCanBeAwaitedAsSoonAsThereIsSpace(t *testing.T) {
	t.Parallel()
	r := start(t, Options{NATSURL: startExternalNATS(t).url})
	r.must(r.updateSpace(func(s *spaceState) { s.overLimit = true }))
	r.must(r.restartAndSync(t.Context()))
	r.sendAgent()
	r.expect("SELECT count(*) FROM gpu_samples", "0")

	// The ingester goes on deferring until its next check.
	r.must(r.updateSpace(func(s *spaceState) { s.overLimit = false }))
	r.must(r.SyncDeferred(t.Context()))
	r.expect("SELECT count(*) FROM gpu_samples", "120")
}

func TestARunKeepsItsStackFramesWhileItMaySendSamples(t *testing.T) {
	t.Parallel()
	r, source := start(t, Options{}), uuid.Must(uuid.NewV7())
	limit := func(samples int64) archive.Policy {
		return archive.Policy{Tables: map[string]archive.Limit{"stack_samples": {Bytes: samples}, "stack_frames": {Bytes: 1}}}
	}
	send(r, source, 1, sourceEvent(schemas.SourceOpen, 1, "job", ""))
	send(r, source, 2, schemas.StackFrame{StackID: 1, Function: "train"})
	send(r, source, 3, schemas.StackSample{TimeNS: 1, PeriodNS: 1, StackID: 1})
	r.moveWith(limit(1))
	send(r, source, 4, schemas.StackSample{TimeNS: 2, PeriodNS: 1, StackID: 1})
	r.moveWith(limit(1 << 20))
	r.expect("SELECT time_ns, function FROM stack_samples LEFT JOIN stack_frames USING (source_id, stack_id)", "2 train")

	// A program that was killed never closes its source.
	r.exec("UPDATE raw.ledger SET arrived = arrived - INTERVAL 8 DAY")
	r.moveWith(limit(1))
	r.expect("SELECT count(*) FROM stack_frames", "0")
}

func TestHoursAreKeptAsLongAsTheMinutes(t *testing.T) {
	for _, name := range []string{"minutes", "sample_minutes"} {
		limits := Retention{Ages: map[string]time.Duration{name: 900 * day}}.limits()
		if got := limits["sample_hours"]; got != limits["sample_minutes"] || got.Age != 900*day {
			t.Errorf("with a limit for %s, the hours have %+v", name, got)
		}
	}
}
