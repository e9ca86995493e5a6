package archive

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/gpudyno/gpudyno/schemas"
)

// moveTxn is a move in progress. Its methods record the first error in err, and do nothing to the database after that.
type moveTxn struct {
	Archive
	ctx context.Context
	tx  *sql.Tx
	err error
	// number is the number of the checkpoint that the move writes.
	number int64
	// files is what the archive's list will be after the move. retired holds the files that the move has replaced or
	// dropped.
	files, retired []store.File
	// written counts the file names that the move has used.
	written int
	// runsLostRows is set if a run that was not deleted has lost rows, so that its sources may have to be marked as
	// expired.
	runsLostRows bool
	report       Report
}

// Report describes what a move removed, as lines for the hub's log.
type Report struct {
	// Deleted describes the runs that a user deleted, and Dropped describes everything else.
	Deleted, Dropped []string
}

// Move moves all visible rows to the archive, and applies a policy. It can fail with a transaction conflict if a run is
// deleted at the same time, in which case it changes nothing.
func (a Archive) Move(ctx context.Context, policy Policy) (Report, error) {
	if err := a.ClearLeftovers(ctx); err != nil {
		return Report{}, err
	}
	state, err := a.State(ctx)
	if err != nil {
		return Report{}, err
	}
	m := &moveTxn{Archive: a, ctx: ctx, number: state.Number + 1}
	if m.tx, err = a.DB.BeginTx(ctx, nil); err != nil {
		return Report{}, err
	}
	defer m.tx.Rollback()
	now := time.Now()
	m.files, m.err = store.Files(ctx, m.tx)

	// Do the slow work first. Once the transaction has changed the database, DuckDB cannot flush its WAL until the
	// commit.
	m.inspectFormat1Files()
	m.dropDeletedRuns()
	for _, table := range store.ArchivedTables() {
		if m.archiveTable(table); table.Rollup {
			m.mergePastDays(table.Name, now)
		}
	}
	m.applyLimits(policy, now)

	// The steps from here on change the database.
	if policy.ForgetMissing {
		m.forgetMissing()
	}
	m.abandonImports(policy.AbandonImportsBefore)
	m.exec(store.SaveSpansSQL())
	m.deleteRows()
	m.trimRejects(policy.Tables[Rejects].Age, now)
	m.recordCheckpoint(now)
	m.do(func() error { return store.MakeViews(ctx, m.tx, a.Dir, schemas.Tables()) })
	m.do(func() error { return store.WriteDraftCheckpoint(ctx, a.DB, m.tx, a.Dir, m.number) })
	if m.do(m.tx.Commit); m.err != nil {
		return Report{}, fmt.Errorf("move rows to the archive: %w", m.err)
	}
	return m.report, a.ClearLeftovers(ctx)
}

// do runs a step, unless an earlier step has failed.
func (m *moveTxn) do(step func() error) {
	if m.err == nil {
		m.err = step()
	}
}

func (m *moveTxn) exec(statement string, arguments ...any) (rows int64) {
	m.do(func() error {
		result, err := m.tx.ExecContext(m.ctx, statement, arguments...)
		if err == nil {
			rows, err = result.RowsAffected()
		}
		return err
	})
	return rows
}

func (m *moveTxn) queryStrings(query string) (texts []string) {
	if m.err == nil {
		texts, m.err = store.QueryStrings(m.ctx, m.tx, query)
	}
	return texts
}

// unlist removes the chosen files from the archive's list, and returns them.
func (m *moveTxn) unlist(chosen func(store.File) bool) (unlisted []store.File) {
	m.files = slices.DeleteFunc(m.files, func(f store.File) bool {
		if !chosen(f) {
			return false
		}
		unlisted = append(unlisted, f)
		return true
	})
	return unlisted
}

// deleteRows deletes the bulk rows that have just been archived, and those that will never be visible. Only rows that
// may still become visible remain, such as those of an import in progress.
func (m *moveTxn) deleteRows() {
	const done = `source_id IN (SELECT source_id FROM raw.shown UNION ALL FROM raw.expired
		UNION ALL SELECT source_id FROM raw.outcomes WHERE status <> 'stored' UNION ALL SELECT source_id FROM raw.members SEMI JOIN raw.deleted USING (run_id))`
	for _, table := range store.ArchivedTables() {
		switch {
		case table.Rollup:
		case m.NoNewRows:
			// Replace the table, because DELETE would write eight bytes to the WAL for each row.
			m.exec(fmt.Sprintf(`CREATE OR REPLACE TABLE raw.%s AS FROM raw.%[1]s WHERE NOT %s`, table.Name, done))
		default:
			m.exec(`DELETE FROM raw.` + table.Name + ` WHERE ` + done)
		}
	}
}

// recordCheckpoint saves the new list of files, the checkpoint's number, and the log positions that the checkpoint
// covers.
func (m *moveTxn) recordCheckpoint(now time.Time) {
	m.do(func() error { return store.SaveFiles(m.ctx, m.tx, m.files) })
	if m.runsLostRows {
		m.expireSources()
	}
	m.recordRetired()
	m.exec(`DELETE FROM raw.checkpoints; DELETE FROM raw.archived_positions`)
	m.exec(`INSERT INTO raw.checkpoints SELECT $1, $2, (SELECT count(*) FROM raw.deletions), (SELECT count(*) FROM raw.gaps)`, m.number, now)
	m.exec(`INSERT INTO raw.archived_positions SELECT DISTINCT ON (stream, created_ns) * EXCLUDE (commit) FROM raw.positions ORDER BY stream, created_ns, commit DESC`)
}
