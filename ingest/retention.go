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
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	day = 24 * time.Hour
	// minLogBytes is enough for a few messages of the maximum size.
	minLogBytes = 4 << 20
)

// Forever is the age limit for rows that never expire.
const Forever = time.Duration(1<<63 - 1)

// Retention configures when rows move to the archive, and how long they stay there. A row's age counts from its arrival
// in the log. By default, agents' samples and processes are kept for 7 days, their per-minute rollups for 400 days, and
// runs forever.
type Retention struct {
	// Ages and Sizes give limits by table name, which apply to the rows of both agents and runs. A key may also name a
	// group: "raw" is all samples, processes and timelines, and "minutes" is the rollups. Ages has two more groups:
	// "telemetry" is only the agents' samples and processes, and "runs" is only the rows of runs. If several keys
	// apply, the most specific one wins.
	Ages  map[string]time.Duration
	Sizes map[string]int64
	// MaxBytes limits the size of the data folder. Zero means half of its disk.
	MaxBytes int64
	// ArchiveAfter is the longest that a row stays in the database before it moves. Zero means 6 hours.
	ArchiveAfter time.Duration
	// ReplicaTimeout is how long the log is kept for another hub that sends no heartbeat. Zero means one day.
	ReplicaTimeout time.Duration
}

// isTimeline reports whether a table holds timelines, which only runs write and agents never do.
func isTimeline(table string) bool {
	return table == schemas.TableOf[schemas.GPUOp]().Name || table == schemas.TableOf[schemas.HostOp]().Name ||
		table == schemas.TableOf[schemas.MemoryEvent]().Name ||
		table == schemas.TableOf[schemas.StackSample]().Name || table == schemas.TableOf[schemas.StackFrame]().Name
}

// limits resolves the groups and defaults into one limit for each table.
func (r Retention) limits() map[string]archive.Limit {
	limits := map[string]archive.Limit{archive.Rejects: {Age: cmp.Or(r.Ages[archive.Rejects], 400*day)}}
	runAge := func(table string) time.Duration { return cmp.Or(r.Ages[table], r.Ages["runs"], r.Ages["raw"], Forever) }
	for _, table := range store.ArchivedTables() {
		limit := archive.Limit{RunAge: runAge(table.Name), Bytes: cmp.Or(r.Sizes[table.Name], r.Sizes["raw"])}
		switch {
		case table.Rollup:
			age := r.Ages[table.Name]
			if table.Name == "sample_hours" { // whoever keeps the minutes expects their usage to last as long
				age = cmp.Or(age, r.Ages["sample_minutes"])
			}
			limit.Age, limit.Bytes = cmp.Or(age, r.Ages["minutes"], 400*day), cmp.Or(r.Sizes[table.Name], r.Sizes["minutes"])
			// Queries over long windows read the rollups, so a run must keep its rollups at least as long as its
			// samples.
			limit.RunAge = max(cmp.Or(age, r.Ages["runs"], limit.Age), runAge(schemas.TableOf[schemas.GPUSample]().Name))
		case isTimeline(table.Name):
			limit.Age = limit.RunAge
		default:
			limit.Age = cmp.Or(r.Ages[table.Name], r.Ages["telemetry"], r.Ages["raw"], 7*day)
		}
		limits[table.Name] = limit
	}
	for name, limit := range limits {
		limits[name] = archive.Limit{Age: zeroIfForever(limit.Age), RunAge: zeroIfForever(limit.RunAge), Bytes: limit.Bytes}
	}
	return limits
}

func zeroIfForever(age time.Duration) time.Duration {
	if age == Forever {
		return 0
	}
	return age
}

func (r Retention) validate() error {
	onlyAges := []string{"telemetry", "runs", archive.Rejects}
	known := append([]string{"telemetry", "runs", "raw", "minutes"}, slices.Sorted(maps.Keys(r.limits()))...)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(r.Ages)), slices.Sorted(maps.Keys(r.Sizes))) {
		switch {
		case !slices.Contains(known, name):
			return fmt.Errorf("--keep: %q is not a table that ages out (benchmarks and trials never do); choose from: %s", name, strings.Join(known, ", "))
		case r.Ages[name] < 0 || r.Sizes[name] < 0:
			return fmt.Errorf("--keep: the limit for %s cannot be negative", name)
		case r.Sizes[name] > 0 && slices.Contains(onlyAges, name):
			return fmt.Errorf("--keep: %s takes an age, such as 30d, and no size", name)
		}
	}
	if min(r.MaxBytes, int64(r.ArchiveAfter), int64(r.ReplicaTimeout)) < 0 {
		return errors.New("--max-disk, --archive-after and --wait-for-replica cannot be negative")
	}
	return nil
}
