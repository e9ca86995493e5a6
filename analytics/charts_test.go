package analytics_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func chart[Row any](t *testing.T, db *sql.DB, scope schemas.Scope, name, view string) []Row {
	t.Helper()
	values, err := url.ParseQuery(view)
	hubtest.Must(t, err)
	text, err := analytics.Charts(t.Context(), db, scope, []string{name}, values)
	hubtest.Must(t, err)
	var charts map[string][]Row
	hubtest.Must(t, json.Unmarshal(text, &charts))
	return charts[name]
}

func TestMarksAccountForEveryOpInViewAtAnyZoom(t *testing.T) {
	c := hubtest.Open(t)
	var ops []schemas.GPUOp
	for i := range int64(1000) {
		ops = append(ops, op(0, 100*i, 100*i+30))
	}
	storeOps(t, c, schemas.Source{Run: "r"}, ops...)
	type lane struct{ Counts, Busy []float64 }
	db := plainDuckDB(t, c)
	for view, want := range map[string][3]float64{
		"left_ns=0&right_ns=100000&step_ns=10000": {10, 1000, 30_000},
		"left_ns=0&right_ns=100000&step_ns=10":    {1000, 1000, 30_000},
		"left_ns=520&right_ns=710&step_ns=1":      {3, 3, 90},
	} {
		var got [3]float64
		for _, l := range chart[lane](t, db, schemas.Scope{Runs: []string{"r"}}, "marks", "origin_ns=0&"+view) {
			for i, count := range l.Counts {
				got = [3]float64{got[0] + 1, got[1] + count, got[2] + l.Busy[i]}
			}
		}
		if got != want {
			t.Errorf("%s: marks, ops and their time are %v, not %v", view, got, want)
		}
	}
}

func TestReadingsAreTheSameFromTheArchivesMinutes(t *testing.T) {
	f := newFleet(t)
	f.store("a", func(m *telemetry) { m.spend(1800, held).spend(600, slowed(4, 1400)).spend(1200) })
	type reading struct {
		Host      string
		Util      float64 `json:"util_pct"`
		Power     float64 `json:"power_w"`
		Throttled float64 `json:"throttled_pct"`
	}
	window := f.window()
	view := fmt.Sprint("step_ns=", window.To.Sub(window.From).Nanoseconds())
	before := chart[reading](t, plainDuckDB(t, f.Client), window, "readings", view)
	hubtest.Must(t, f.Backup(t.Context(), io.Discard))
	db := plainDuckDB(t, f.Client)
	_, err := db.ExecContext(t.Context(), "DELETE FROM gpu_samples")
	hubtest.Must(t, err)
	if diff := cmp.Diff(before, chart[reading](t, db, window, "readings", view)); diff != "" || len(before) != 1 || before[0].Throttled != 16.7 {
		t.Error(diff, before)
	}
}
