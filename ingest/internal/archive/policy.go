package archive

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/gpudyno/gpudyno/schemas"
)

// Rejects is the name of the only table that a Policy can limit although it is not archived.
const Rejects = "rejected_messages"

// Limit says how much of a table is kept. A zero field means no limit.
type Limit struct {
	// Age is the maximum age of rows from agents, and RunAge the maximum age of rows from runs.
	Age, RunAge time.Duration
	Bytes       int64
}

// Policy says what a move keeps. The zero Policy keeps everything.
type Policy struct {
	Tables map[string]Limit
	// Bytes limits the total size of all files, but only telemetry is removed to meet it. Zero means no limit.
	Bytes int64
	// AgeFrom is the earliest time that ages count from. A row that arrived before it is treated as having arrived
	// then.
	AgeFrom time.Time
	// AbandonImportsBefore drops the rows of each unfinished import whose last message arrived before this time.
	AbandonImportsBefore time.Time
	// ForgetMissing removes the missing files from the archive's list, and records a gap for each.
	ForgetMissing bool
	// liveRuns lists the runs that may still send rows. A move sets it.
	liveRuns []string
}

// Removal says whether to remove a file's telemetry, its runs or both, and why.
type Removal struct {
	File            store.File
	Telemetry, Runs bool
	Reason          string
}

// Removals returns what must be removed from the files to meet the limits. Rows expire a file at a time, once the
// file's newest row is too old. A table over its size limit loses its oldest files. An archive over its size limit
// loses its oldest telemetry, and loses rollups only when no other telemetry is left.
func (p Policy) Removals(files []store.File, now time.Time) (removals []Removal) {
	rollups := map[string]int{}
	for _, table := range store.ArchivedTables() {
		if table.Rollup {
			rollups[table.Name] = 1
		}
	}
	stackSamples, stackFrames := schemas.TableOf[schemas.StackSample]().Name, schemas.TableOf[schemas.StackFrame]().Name
	// Stack frames are judged last, once it is known which runs keep stack samples, or may yet send some.
	order := map[string]int{stackFrames: -1}
	maps.Copy(order, rollups)
	runsWithStacks := map[string]bool{}
	for _, run := range p.liveRuns {
		runsWithStacks[run] = true
	}
	// Sort the files that should be kept longest first: rollups before other tables, and then the newest first.
	byPriority := slices.SortedFunc(slices.Values(files), func(a, b store.File) int {
		return cmp.Or(order[b.Table]-order[a.Table], b.Last.Compare(a.Last), cmp.Compare(a.Path, b.Path))
	})
	var total int64
	var telemetry []store.File
	byTable := map[string]int64{}
	for _, f := range byPriority {
		limit, age := p.Tables[f.Table], min(now.Sub(f.Last), now.Sub(p.AgeFrom))
		byTable[f.Table] += f.Bytes
		tooLarge := limit.Bytes > 0 && byTable[f.Table] > limit.Bytes
		r := Removal{File: f, Reason: "they are older than --keep allows"}
		if tooLarge {
			r.Reason = "their table is larger than --keep allows"
		}
		r.Telemetry = f.HasTelemetry() && (tooLarge || limit.Age > 0 && age > limit.Age)
		// A size limit never removes a run's rollups. Queries over long windows read them, so they must outlast the
		// run's samples.
		r.Runs = f.HasRuns() && (tooLarge && rollups[f.Table] == 0 || limit.RunAge > 0 && age > limit.RunAge)
		// A stack's frames arrive once, and samples refer to them for as long as the program runs.
		if f.Table == stackFrames && slices.ContainsFunc(f.Runs, func(run string) bool { return runsWithStacks[run] }) {
			r.Runs = false
		}
		if f.Table == stackSamples && !r.Runs {
			for _, run := range f.Runs {
				runsWithStacks[run] = true
			}
		}
		switch {
		case r.Telemetry || r.Runs:
			removals = append(removals, r)
		case f.HasTelemetry():
			telemetry = append(telemetry, f)
		default:
			total += f.Bytes
		}
	}
	for _, f := range telemetry {
		if total += f.Bytes; p.Bytes > 0 && total > p.Bytes {
			removals = append(removals, Removal{File: f, Telemetry: true, Reason: "the folder has reached --max-disk"})
		}
	}
	return removals
}

// Growth says that a table has grown to Bytes over the time Span.
type Growth struct {
	Bytes float64
	Span  time.Duration
	// The table stops growing when it reaches Limit.Age or Limit.Bytes.
	Limit Limit
}

const (
	// minSpan is the shortest time to extrapolate from, so that a single import is not mistaken for steady growth.
	minSpan = 10 * time.Minute
	// horizon is how far ahead TimeUntilFull looks.
	horizon = 10 * 365 * 24 * time.Hour
)

// TimeUntilFull estimates how long the tables will take to grow by freeBytes, if each keeps its rate until it reaches
// its limit. It returns false if that does not happen within the horizon.
func TimeUntilFull(tables []Growth, freeBytes int64) (time.Duration, bool) {
	gain := func(after time.Duration) (bytes float64) {
		for _, g := range tables {
			if g.Span < minSpan {
				continue
			}
			limit := g.Limit
			size := g.Bytes * float64(min(g.Span+after, cmp.Or(limit.Age, 1<<62))) / float64(g.Span)
			bytes += max(0, min(size, float64(cmp.Or(limit.Bytes, 1<<62)))-g.Bytes)
		}
		return bytes
	}
	minutes := sort.Search(int(horizon/time.Minute), func(m int) bool { return gain(time.Duration(m)*time.Minute) >= float64(freeBytes) })
	left := time.Duration(minutes) * time.Minute
	return left, left < horizon
}
