package archive

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/gpudyno/gpudyno/schemas"
)

// Garbage describes data that takes space in the folder but will never be visible. A move frees that space.
type Garbage struct {
	// Rows is set if the folder has rows of a deleted run or a killed import.
	Rows bool
	// Messages estimates how many useless messages the log has gained since the last move, such as those of a duplicate
	// import.
	Messages int64
}

// garbageMessagesSQL counts the discarded rejects, and the batches of sources that were not stored or have expired, or
// whose table a user has replaced or deleted. It ignores sources with a single batch, such as the probe of `gpudyno
// doctor`, because they have no rows.
const garbageMessagesSQL = `SELECT (SELECT coalesce(sum(messages), 0) FROM raw.dropped_rejects WHERE arrived IS NOT NULL)::BIGINT + coalesce(sum(batches), 0)::BIGINT
	FROM (
		SELECT sum(last - first + 1) AS batches FROM raw.ledger
		WHERE arrived > $1 AND source_id IN (SELECT source_id FROM raw.outcomes WHERE status <> 'stored' UNION ALL FROM raw.expired
			UNION ALL SELECT source_id FROM raw.own_definitions SEMI JOIN raw.outcomes USING (source_id) ANTI JOIN raw.own_rows USING (source_id) WHERE kind = 'table')
		GROUP BY source_id HAVING batches > 1
	)`

// FindGarbage returns the folder's garbage. An unfinished import counts if its last message arrived before
// silentBefore.
func (a Archive) FindGarbage(ctx context.Context, state State, silentBefore time.Time) (g Garbage, err error) {
	if err := a.DB.QueryRowContext(ctx, garbageMessagesSQL, state.Taken).Scan(&g.Messages); err != nil {
		return g, err
	}
	killed, err := unfinishedImports(ctx, a.DB, silentBefore)
	if g.Rows = state.NewDeletions || len(killed) > 0; err != nil || g.Rows || state.Number == 0 {
		return g, err
	}
	// A file can still hold a run that was deleted before the last move, if the file was missing during that move.
	deleted, err := deletedRuns(ctx, a.DB)
	if err != nil || len(deleted) == 0 {
		return g, err
	}
	files, err := store.Files(ctx, a.DB)
	g.Rows = slices.ContainsFunc(files, func(f store.File) bool { return deleted.touchesFile(f) && f.Intact(a.Dir) })
	return g, err
}

// IsImportTable reports whether imports write to a table. Sources that write only to other tables are never treated as
// killed, because their closing event may wait in a spool for any length of time.
func IsImportTable(table *schemas.Table) bool {
	return table.Bulk || table == schemas.TableOf[schemas.Trial]() || table == schemas.TableOf[schemas.OwnRow]()
}

// unfinishedImports returns the sources that have rows which are not visible yet, and whose last message arrived before
// silentBefore. It excludes benchmarks, even though they write GPU ops, because the rest of a benchmark may be waiting
// in a spool.
func unfinishedImports(ctx context.Context, from store.Querier, silentBefore time.Time) ([]string, error) {
	if silentBefore.IsZero() {
		return nil, nil
	}
	waiting, err := store.QueryStrings(ctx, from, `SELECT source_id::VARCHAR FROM raw.ledger
		ANTI JOIN raw.shown USING (source_id) ANTI JOIN raw.outcomes USING (source_id) ANTI JOIN raw.expired USING (source_id)
		WHERE source_id NOT IN (SELECT source_id FROM raw.sources WHERE state = 'open' UNION ALL SELECT source_id FROM raw.benchmarks)
		GROUP BY source_id HAVING max(arrived) < `+store.Timestamp(silentBefore))
	if err != nil || len(waiting) == 0 {
		return nil, err
	}
	var withRows []string
	for _, table := range schemas.Tables() {
		if IsImportTable(table) {
			withRows = append(withRows, `SELECT source_id FROM raw.`+table.Name+` WHERE source_id IN `+store.UUIDList(waiting))
		}
	}
	return store.QueryStrings(ctx, from, `SELECT source_id::VARCHAR FROM (`+strings.Join(withRows, " UNION ")+`)`)
}
