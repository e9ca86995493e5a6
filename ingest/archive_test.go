package ingest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/ingest/internal/archive"
	"github.com/gpudyno/gpudyno/ingest/internal/eventlog"
	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
)

const minutesQuery = "SELECT minute, samples, util_pct, power_w, max_power_w, busy FROM sample_minutes ORDER BY minute"

func TestArchivedRowsReadAsBeforeWhereverTheFolderGoes(t *testing.T) {
	r := start(t, Options{Dir: filepath.Join(t.TempDir(), "it's [1] of *")})
	r.sendAgent()
	for i := range 4 {
		r.sendTrace(fmt.Sprint("r", i), 100+i)
		want := r.checksums()
		r.move()
		r.expectChecksums(want)
	}
	r.expect("SELECT (SELECT count(*) FROM raw.gpu_ops), (SELECT count(*) FROM raw.gpu_samples), (SELECT count(*) FROM gpu_ops)", "0 0 406")
	r.expect(minutesQuery, "2026-03-01 12:00:00 60 0.0 29.5 59.0 0; 2026-03-01 12:01:00 60 100.0 89.5 119.0 60")
	// A file can be read by itself, because it has the run, the host and Unix times.
	files := direct.Quote(filepath.Join(r.options.Dir, "archive/gpu_ops/site=default", "day="+time.Now().UTC().Format(time.DateOnly), "000004-1.parquet"))
	r.expect("SELECT run, host, min(start_ns), any_value(site) FROM read_parquet("+files+") GROUP BY ALL", "r3 h 1000000000000000000 default")

	r.sendTrace("recent", 5)
	want := r.checksums()
	r.closePipeline()
	moved := filepath.Join(t.TempDir(), "elsewhere")
	r.must(os.Rename(r.options.Dir, moved))
	r.options.Dir = moved
	r.reopen()
	r.expectChecksums(want)
	r.reopenWithout(databaseFile)
	r.expectChecksums(want)
}

func TestQueryOfRecentRowsOpensNoOldFile(t *testing.T) {
	r := start(t, Options{})
	for i := range 5 {
		r.sendTrace(fmt.Sprint("r", i), 10)
		r.move()
	}
	since := r.query("SELECT max(arrived) FROM gpu_ops")
	// Damage the second file: DuckDB opens the first file of each group to learn the group's columns.
	r.must(os.WriteFile(filepath.Join(r.folder.path(archiveDir), r.query("SELECT path FROM archive_files WHERE table_name = 'gpu_ops' ORDER BY path LIMIT 1 OFFSET 1")), []byte("damaged"), 0o600))
	r.expect("SELECT count(*) FROM gpu_ops WHERE arrived >= '"+since+"'", "10")
	if _, err := r.tryQuery("SELECT sum(end_ns) FROM gpu_ops"); err == nil || !strings.Contains(err.Error(), "000002-1.parquet") {
		t.Errorf("a query of all rows gave %v", err)
	}
}

func TestUnfinishedImportAndItsBatchNumbersSurviveAMove(t *testing.T) {
	r, source := start(t, Options{}), uuid.New()
	send(r, source, 1, ops(7)...)
	r.move()
	r.reopenWithOnlyTheArchive()
	send(r, source, 1, ops(7)...)
	closing := sourceEvent(schemas.SourceClosed, 2, "r", "x")
	closing.TimeBaseNS = 100
	send(r, source, 2, closing)
	r.expect("SELECT count(*), min(start_ns) FROM gpu_ops", "7 100")
}

func TestDeletedRunLeavesTheArchive(t *testing.T) {
	r := start(t, Options{})
	gone := r.sendTrace("gone", 10)
	r.sendTrace("kept", 20)
	r.move()
	r.deleteRun(gone)
	r.expect("SELECT run, count(*) FROM gpu_ops GROUP BY run", "kept 20")
	r.move()
	r.expect("SELECT run, count(*) FROM "+direct.Quote(r.options.Dir+"/archive/gpu_ops/*/*/*.parquet")+" GROUP BY run", "kept 20")
}

func TestMinutesOfAPastDayBecomeOneFile(t *testing.T) {
	r := start(t, Options{})
	for range 3 {
		r.sendAgent()
		r.must(r.Sync(t.Context()))
		r.exec("UPDATE raw.gpu_samples SET arrived = arrived - to_days(minute(ts) + 1)")
		r.move()
	}
	r.expect("SELECT table_name, count(*), count(DISTINCT parse_dirpath(path)), sum(rows) FROM archive_files WHERE table_name LIKE '%sample%' GROUP BY ALL ORDER BY 1",
		"gpu_samples 6 2 360; sample_hours 1 1 3; sample_minutes 2 2 6")
	r.expect("SELECT sum(samples) FROM sample_minutes", "360")
}

func TestTraceWithoutItsGPUOpsCanBeImportedAgain(t *testing.T) {
	r := start(t, Options{})
	r.sendTrace("r", 10)
	r.moveWith(archive.Policy{Tables: Retention{Ages: map[string]time.Duration{"gpu_ops": 1}}.limits()})
	r.sendTrace("r", 10)
	r.expect("SELECT (SELECT count(*) FROM gpu_ops), (SELECT count(*) FROM host_ops)", "10 1")
}

func TestFirstServeKeepsOldRowsEvenInAFolderOverItsLimit(t *testing.T) {
	r := start(t, Options{})
	r.sendAgent()
	r.must(r.Sync(t.Context()))
	r.exec("UPDATE raw.gpu_samples SET arrived = arrived - INTERVAL 30 DAY")
	// The database alone is larger than this.
	r.options.Retention = &Retention{MaxBytes: 256 << 10}
	r.reopen()
	r.eventually("SELECT count(*) FROM raw.gpu_samples", "0")
	r.expect("SELECT count(*) FROM gpu_samples", "120")
}

func TestFailedMoveIsRetried(t *testing.T) {
	r := start(t, Options{Retention: &Retention{}})
	release, err := r.lockArchive(t.Context())
	r.must(err)
	defer release()
	r.sendTrace("r", 10)
	r.must(r.Sync(t.Context()))
	r.ingester.Load().bulkRows.Add(moveAtRows)
	bulk, err := r.events.Lookup(t.Context(), eventlog.Bulk)
	r.must(err)
	blocker := filepath.Join(r.folder.path(archiveDir), "gpu_ops")
	r.must(os.MkdirAll(filepath.Dir(blocker), 0o700))
	r.must(os.Symlink("nowhere", blocker))
	for range 2 {
		if r.archiver.lastAttempt = (time.Time{}); r.archiver.maintain(t.Context(), bulk) == nil {
			t.Fatal("a move worked with no folder to write to")
		}
	}
	r.must(os.Remove(blocker))
	r.archiver.lastAttempt = time.Time{}
	r.must(r.archiver.maintain(t.Context(), bulk))
	r.expect("SELECT count(*), (SELECT count(*) FROM raw.gpu_ops) FROM gpu_ops", "10 0")
}

func TestInterruptedMoveIsFinishedOrRolledBack(t *testing.T) {
	r := start(t, Options{})
	r.sendTrace("r", 10)
	want := r.checksums()
	r.move()
	r.closePipeline()
	checkpoint := func(name string) string { return filepath.Join(r.options.Dir, "archive/_checkpoints", name) }
	// Simulate a crash after the first move's commit, and another before the second move's commit.
	r.must(os.Rename(checkpoint("000001"), checkpoint("000001.draft")))
	r.must(os.CopyFS(checkpoint("000002.draft"), os.DirFS(checkpoint("000001.draft"))))
	r.reopen()
	r.must(r.archive().Sweep(t.Context()))
	if left, _ := filepath.Glob(checkpoint("*")); len(left) != 1 || left[0] != checkpoint("000001") {
		t.Errorf("got %v", left)
	}
	r.reopenWithOnlyTheArchive()
	r.expectChecksums(want)
}

func TestBackupWhileIngestingRestores(t *testing.T) {
	r := start(t, Options{Site: "east"})
	source := r.sendAgent()
	r.sendTrace("archived", 10)
	r.move()
	r.sendTrace("recent", 20)
	r.must(os.WriteFile(r.folder.path("extra"), []byte("x"), 0o600))
	want := r.checksums()
	backup, err := r.OpenBackup(t.Context(), "extra", "absent")
	r.must(err)
	// The backup's files expire before the backup is written.
	r.sendTrace("later", 30)
	r.moveWith(archive.Policy{Tables: Retention{Ages: map[string]time.Duration{"raw": 1}}.limits()})

	dir := r.restore(backup)
	restored := start(t, Options{Dir: dir})
	send(restored, source, 2, schemas.GPUSample{}) // a collector resends a batch that is in the backup
	restored.expectChecksums(want)
	if _, err := os.Stat(filepath.Join(dir, "extra")); err != nil || restored.Site() != "east" {
		t.Error(restored.Site(), err)
	}
}

// restore unpacks a backup into a new folder.
func (r *testRig) restore(backup *Backup) string {
	r.Helper()
	defer backup.Close()
	var packed bytes.Buffer
	r.must(backup.Write(&packed))
	return unpack(r.T, &packed)
}

func TestMoveLinksTablesThatHaveNotChangedAndAreNotDamaged(t *testing.T) {
	t.Parallel()
	r := start(t, Options{})
	source := r.sendAgent()
	trials := make([]schemas.Trial, 2000)
	for i := range trials {
		trials[i].TS, trials[i].Status, trials[i].Method, trials[i].Kernel = time.Now(), "ok", "events", uuid.NewString()
		trials[i].Config, trials[i].SamplesMS = schemas.Config{"n": "1"}, []float64{float64(i)}
	}
	send(r, source, 5, trials...)
	path := func() string {
		return r.folder.path("archive/_checkpoints/" + r.query("SELECT printf('%06d', number) FROM raw.checkpoints") + "/trials.parquet")
	}
	r.move()
	for _, step := range []struct {
		name   string
		change func()
		linked bool
	}{
		{"another table", func() { r.sendTrace("r", 10) }, true},
		{"one more row", func() { send(r, source, 6, trials[0]) }, false},
		{"one cell", func() { r.exec("UPDATE raw.trials SET samples_ms = [0.5] WHERE rowid = 7") }, false},
		{"the file", func() { r.must(os.WriteFile(path(), make([]byte, 1<<20), 0o600)) }, false},
		{"nothing", func() {}, true},
	} {
		step.change()
		// Keep the file open, so that no new file can reuse its inode.
		file, err := os.Open(path())
		r.must(err)
		defer file.Close()
		r.move()
		before, _ := file.Stat()
		if after, err := os.Stat(path()); err != nil || os.SameFile(before, after) != step.linked {
			t.Errorf("after a change to %s, linked is not %v: %v", step.name, step.linked, err)
		}
	}
	want := r.checksums()
	r.reopenWithOnlyTheArchive()
	r.expectChecksums(want)
}

func TestFullLogPushesBackUntilItIsArchivedAndTrimmed(t *testing.T) {
	r, source := start(t, Options{LogBytes: minLogBytes}), uuid.New()
	send(r, source, 1, sourceEvent(schemas.SourceOpen, 1, "r", ""))
	rows := ops(2000)
	for i := range rows {
		rows[i].Name = uuid.NewString() + uuid.NewString()
	}
	number, subject := int64(2), schemas.TableOf[schemas.GPUOp]().Subject(r.Site())
	for ; r.events.Publish(t.Context(), subject, encode(r, source, number, rows...)) == nil; number++ {
		if number > 1000 {
			t.Fatal("the log takes all")
		}
	}
	r.expect("SELECT count(*) FROM gpu_ops", fmt.Sprint((number-2)*2000))
	if status := r.Status(t.Context()); !strings.Contains(status.Problem, "GPUDYNO_BULK is full") {
		t.Errorf("the problem is %q", status.Problem)
	}

	r.options.Retention = &Retention{}
	r.reopen()
	r.waitUntil(func() error { return r.events.Publish(t.Context(), subject, encode(r, source, number, rows...)) })
	r.expect("SELECT count(*), (SELECT count(*) FROM log_gaps) FROM gpu_ops", fmt.Sprint((number-1)*2000, 0))
	want := r.checksums()
	r.reopenWithout(databaseFile)
	r.expectChecksums(want)
}

func TestHubExpiresRowsByItself(t *testing.T) {
	r := start(t, Options{Retention: &Retention{Ages: map[string]time.Duration{"gpu_samples": time.Second}}})
	r.sendAgent()
	r.eventually("SELECT (SELECT count(*) FROM gpu_samples), (SELECT count(*) FROM gpu_processes), (SELECT sum(samples) FROM sample_minutes)", "0 1 120")
	r.waitUntil(func() error {
		if status := r.Status(t.Context()); status.Streams[1].Messages > 0 || status.Problem != "" {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
}
