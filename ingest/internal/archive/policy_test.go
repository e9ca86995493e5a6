package archive

import (
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

const day = 24 * time.Hour

func TestOldestFilesGoFirstAndRollupsLast(t *testing.T) {
	now := time.Now()
	file := func(table, path string, days time.Duration) store.File {
		return store.File{Table: table, Path: path, Bytes: 10, Last: now.Add(-days * day)}
	}
	files := []store.File{file("gpu_ops", "o1", 1), file("gpu_ops", "o3", 3), file("gpu_samples", "s2", 2), file("sample_minutes", "m8", 8), file("sample_minutes", "m9", 9)}
	for want, policy := range map[string]Policy{
		"m8 m9 o1 s2 o3": {},
		"m8 m9 o1 s2":    {Tables: map[string]Limit{"gpu_ops": {Age: 2 * day}}},
		"m8 o1 s2 o3":    {Tables: map[string]Limit{"sample_minutes": {Bytes: 19}}, Bytes: 40},
		"m8 m9 o1":       {Bytes: 39},
		"m8":             {Bytes: 10},
	} {
		var kept []string
		for _, f := range policy.Keep(files, now) {
			kept = append(kept, f.Path)
		}
		if got := strings.Join(kept, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTablesStopGrowingAtTheirLimits(t *testing.T) {
	policy := Policy{Tables: map[string]Limit{"aged": {Age: 7 * day}, "sized": {Bytes: 300}}}
	for _, test := range []struct {
		tables map[string]Growth
		room   int64
		days   time.Duration // -1 for never
	}{
		{map[string]Growth{"aged": {200, 2 * day}}, 300, 3},
		{map[string]Growth{"aged": {200, 2 * day}}, 501, -1},
		{map[string]Growth{"aged": {200, 2 * day}, "sized": {100, day}, "other": {10, day}}, 800, 10},
		{map[string]Growth{"other": {1e9, time.Minute}}, 1, -1},
		{nil, 0, 0},
	} {
		if left, fills := policy.UntilFull(test.tables, test.room); fills != (test.days >= 0) || fills && left != test.days*day {
			t.Errorf("%+v: got %v, %v", test, left, fills)
		}
	}
}
