package ingest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/schemas"
)

// archiveSamples writes a file of each table for each of the times. A zero time is that of a log without timestamps.
func (r *testRig) archiveSamples(times ...time.Time) {
	for _, ts := range times {
		source := uuid.Must(uuid.NewV7())
		send(r, source, 1, sourceEvent(schemas.SourceOpen, 1, "", ""))
		send(r, source, 2, schemas.GPUSample{TS: ts, UUID: "GPU-a"})
		if !ts.IsZero() {
			send(r, source, 3, schemas.GPUProcess{TS: ts, UUID: "GPU-a", PID: 7})
		}
		r.move()
	}
}

func (r *testRig) ask(query string) (string, error) {
	result, err := analytics.Query(r.Context(), r.DB(), schemas.Query{SQL: query})
	return fmt.Sprint(result.Rows), err
}

func TestQueryOfRecentTimesOpensNoOldFile(t *testing.T) {
	r, now := start(t, Options{CheckView: analytics.CheckView}), time.Now()
	old := now.Add(-9 * time.Hour)
	r.archiveSamples(old, old, time.Time{}, old, old, now)
	r.sendOwn(ownView("recent", "FROM gpu_samples WHERE ts > now() - INTERVAL 2 HOURS"))
	r.expect("SELECT count(*) FROM recent", "1")
	// Damage each table's second file: DuckDB opens the first file of each group to learn the group's columns.
	for path := range strings.SplitSeq(r.query("SELECT path FROM archive_files WHERE path LIKE '%/000002-%'"), "; ") {
		r.must(os.WriteFile(filepath.Join(r.folder.path(archiveDir), path), []byte("damaged"), 0o600))
	}
	r.expect("SELECT count(*) FROM recent", "1")

	conn, err := r.DB().Conn(t.Context())
	r.must(err)
	defer conn.Close()
	for table, column := range map[string]string{"gpu_samples": "ts", "gpu_processes": "ts", "sample_minutes": "minute", "process_minutes": "minute", "sample_hours": "hour"} {
		count := fmt.Sprintf("SELECT count(*) FROM %s WHERE %s > ", table, column)
		if got, err := r.ask(count + "now() - INTERVAL 2 HOURS"); got != "[[1]]" {
			t.Errorf("%s has the recent rows %s: %v", table, got, err)
		}
		if _, err := r.ask(count + "now() - INTERVAL 1 DAY"); err == nil || !strings.Contains(err.Error(), "000002-") {
			t.Errorf("a query of all of %s gave %v", table, err)
		}

		withParameter, got := count+"CAST($1::VARCHAR AS TIMESTAMPTZ)", ""
		arguments := []*string{new(now.Add(-2 * time.Hour).In(time.FixedZone("", 5*3600)).Format(time.RFC3339))}
		described, err := analytics.Describe(t.Context(), conn, withParameter, arguments)
		r.must(err)
		if err := analytics.Stream(t.Context(), conn, withParameter, described, arguments, func(cells [][]byte) error {
			got = string(cells[0])
			return nil
		}); got != "1" {
			t.Errorf("with a parameter, %s has the recent rows %s: %v", table, got, err)
		}
	}
}

func TestOldFilesKeepTheirRowsOfAClockAheadAndWithoutTimes(t *testing.T) {
	r, now := start(t, Options{}), time.Now()
	old := now.Add(-9 * time.Hour)
	r.archiveSamples(old, now.Add(time.Hour), time.Time{}, old, old, old)
	for range 2 {
		r.expect("SELECT count(*) FROM gpu_samples WHERE ts > now()::TIMESTAMP", "1")
		r.expect("SELECT count(*), count(ts) FROM gpu_samples", "6 5")
		r.expect("SELECT count(*), count(minute) FROM sample_minutes", "6 5")
		r.reopenWithOnlyTheArchive()
	}
}
