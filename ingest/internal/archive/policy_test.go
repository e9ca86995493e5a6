package archive

import (
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

const day = 24 * time.Hour

func TestSizeLimitRemovesOldestTelemetryFirstRollupsLastAndRunsNever(t *testing.T) {
	now := time.Now()
	file := func(table, path string, days time.Duration, runs ...string) store.File {
		return store.File{Table: table, Path: path, Bytes: 10, Last: now.Add(-days * day), Runs: runs, Telemetry: runs == nil}
	}
	files := []store.File{file("gpu_ops", "run1", 1, "a"), file("gpu_ops", "run3", 3, "b"), file("gpu_samples", "s1", 1), file("gpu_samples", "s2", 2),
		file("gpu_samples", "run4", 4, "c"), file("sample_minutes", "m8", 8), file("sample_minutes", "m9", 9), file("sample_minutes", "run10", 10, "c")}
	for want, policy := range map[string]Policy{
		"":            {Tables: map[string]Limit{"gpu_ops": {Age: 1}}},
		"run3":        {Tables: map[string]Limit{"gpu_ops": {RunAge: 2 * day}}},
		"s2 run4":     {Tables: map[string]Limit{"gpu_samples": {Bytes: 19}}},
		"m9":          {Tables: map[string]Limit{"sample_minutes": {Bytes: 19}}, Bytes: 70},
		"s2":          {Bytes: 79},
		"m9 s1 s2":    {Bytes: 50},
		"m8 m9 s1 s2": {Bytes: 1},
	} {
		var removed []string
		for _, r := range policy.Removals(files, now) {
			removed = append(removed, r.File.Path)
		}
		if got := strings.Join(removed, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestStackFramesStayWhileTheirRunHasStackSamples(t *testing.T) {
	now := time.Now()
	file := func(table, path string, days time.Duration, runs ...string) store.File {
		return store.File{Table: table, Path: path, Bytes: 10, Last: now.Add(-days * day), Runs: runs}
	}
	files := []store.File{file("stack_frames", "new", 0, "long"), file("stack_samples", "s1", 1, "long"), file("stack_samples", "s8", 8, "short"),
		file("stack_frames", "f8", 8, "short"), file("stack_samples", "s9", 9, "long"), file("stack_frames", "f9", 9, "long")}
	for _, limit := range []Limit{{RunAge: 7 * day}, {Bytes: 10}} {
		var removed []string
		for _, r := range (Policy{Tables: map[string]Limit{"stack_samples": limit, "stack_frames": limit}}).Removals(files, now) {
			removed = append(removed, r.File.Path)
		}
		if got := strings.Join(removed, " "); got != "s8 s9 f8" {
			t.Errorf("%+v removes %s", limit, got)
		}
	}
}

func TestTablesStopGrowingAtTheirLimits(t *testing.T) {
	aged, sized := Growth{200, 2 * day, Limit{Age: 7 * day}}, Growth{100, day, Limit{Bytes: 300}}
	for _, test := range []struct {
		tables    []Growth
		freeBytes int64
		days      time.Duration // -1 for never
	}{
		{[]Growth{aged}, 300, 3},
		{[]Growth{aged}, 501, -1},
		{[]Growth{aged, sized, {Bytes: 10, Span: day}}, 800, 10},
		{[]Growth{{Bytes: 1e9, Span: time.Minute}}, 1, -1},
		{nil, 0, 0},
	} {
		if left, fills := TimeUntilFull(test.tables, test.freeBytes); fills != (test.days >= 0) || fills && left != test.days*day {
			t.Errorf("%+v: got %v, %v", test, left, fills)
		}
	}
}
