package archive

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

// Rejects is the one table in the database that a Policy can name.
const Rejects = "rejected_messages"

// Limit says how much of a table is kept. A zero is no limit.
type Limit struct {
	Age   time.Duration
	Bytes int64
}

// Policy says what is kept. The zero Policy keeps all.
type Policy struct {
	Tables map[string]Limit
	// Bytes bounds all files together. Zero is no limit.
	Bytes int64
	// Since is when ages began to count. A row that came earlier is as old as that.
	Since time.Time
}

// Keep returns the files that stay. A file goes once its last row is too old. For want of room the oldest go, and rollups only after all else.
func (p Policy) Keep(files []store.File, now time.Time) []store.File {
	rollups := map[string]int{}
	for _, table := range store.ArchivedTables() {
		if table.Rollup {
			rollups[table.Name] = 1
		}
	}
	byWorth := slices.SortedFunc(slices.Values(files), func(a, b store.File) int {
		return cmp.Or(rollups[b.Table]-rollups[a.Table], b.Last.Compare(a.Last), cmp.Compare(a.Path, b.Path))
	})
	var total int64
	byTable := map[string]int64{}
	return slices.DeleteFunc(byWorth, func(f store.File) bool {
		limit := p.Tables[f.Table]
		if byTable[f.Table] += f.Bytes; limit.Age > 0 && min(now.Sub(f.Last), now.Sub(p.Since)) > limit.Age || limit.Bytes > 0 && byTable[f.Table] > limit.Bytes {
			return true
		}
		total += f.Bytes
		return p.Bytes > 0 && total > p.Bytes
	})
}

// Growth is the size that a table has reached in some time.
type Growth struct {
	Bytes float64
	Span  time.Duration
}

const (
	// leastSpan keeps a single import from passing for a pace.
	leastSpan = 10 * time.Minute
	horizon   = 10 * 365 * 24 * time.Hour
)

// UntilFull says how long the tables take to gain room bytes, if each keeps its pace up to its limit.
func (p Policy) UntilFull(tables map[string]Growth, room int64) (time.Duration, bool) {
	gain := func(after time.Duration) (bytes float64) {
		for name, g := range tables {
			if g.Span < leastSpan {
				continue
			}
			limit := p.Tables[name]
			size := g.Bytes * float64(min(g.Span+after, cmp.Or(limit.Age, 1<<62))) / float64(g.Span)
			bytes += max(0, min(size, float64(cmp.Or(limit.Bytes, 1<<62)))-g.Bytes)
		}
		return bytes
	}
	minutes := sort.Search(int(horizon/time.Minute), func(m int) bool { return gain(time.Duration(m)*time.Minute) >= float64(room) })
	left := time.Duration(minutes) * time.Minute
	return left, left < horizon
}
