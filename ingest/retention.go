package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/archive"
	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

const (
	day = 24 * time.Hour
	// leastLogBytes takes a few messages of the largest size.
	leastLogBytes = 4 << 20
)

// Forever is an age that no row reaches.
const Forever = time.Duration(1<<63 - 1)

// Retention says when rows move to the archive, and how long they stay. Ages count from arrival.
type Retention struct {
	// Ages and Sizes are by table. "raw" stands for all samples and timelines, which by default stay
	// for 7 days, and "minutes" for their rollups, which stay for 400.
	Ages  map[string]time.Duration
	Sizes map[string]int64
	// MaxBytes bounds the data folder. Zero is half of its disk.
	MaxBytes int64
	// ArchiveAfter is the longest that a row stays in the database. Zero is 6 hours.
	ArchiveAfter time.Duration
	// ReplicaPatience is how long the log is kept for another hub that is silent. Zero is a day.
	ReplicaPatience time.Duration
}

func (r Retention) limits() map[string]archive.Limit {
	limits := map[string]archive.Limit{archive.Rejects: {Age: cmp.Or(r.Ages[archive.Rejects], 400*day)}}
	for _, table := range store.ArchivedTables() {
		group, age := "raw", 7*day
		if table.Rollup {
			group, age = "minutes", 400*day
		}
		limits[table.Name] = archive.Limit{Age: cmp.Or(r.Ages[table.Name], r.Ages[group], age), Bytes: cmp.Or(r.Sizes[table.Name], r.Sizes[group])}
	}
	for name, limit := range limits {
		if limit.Age == Forever {
			limits[name] = archive.Limit{Bytes: limit.Bytes}
		}
	}
	return limits
}

func (r Retention) validate() error {
	known := append([]string{"raw", "minutes"}, slices.Sorted(maps.Keys(r.limits()))...)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(r.Ages)), slices.Sorted(maps.Keys(r.Sizes))) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("--keep: %q is not a table that ages, as benchmarks and trials never do; these are: %s", name, strings.Join(known, ", "))
		}
		if r.Ages[name] < 0 || r.Sizes[name] < 0 || name == archive.Rejects && r.Sizes[name] > 0 {
			return fmt.Errorf("--keep: %s cannot be kept to that", name)
		}
	}
	if min(r.MaxBytes, int64(r.ArchiveAfter), int64(r.ReplicaPatience)) < 0 {
		return errors.New("--max-disk, --archive-after and --wait-for-replica cannot be negative")
	}
	return nil
}
