package archive

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

//go:embed expire.sql
var expireSQL string

// runSet is a set of run ids.
type runSet map[string]bool

func deletedRuns(ctx context.Context, from store.Querier) (runSet, error) {
	ids, err := store.QueryStrings(ctx, from, `SELECT run_id::VARCHAR FROM raw.deleted WHERE run_id IS NOT NULL`)
	deleted := runSet{}
	for _, id := range ids {
		deleted[id] = true
	}
	return deleted, err
}

func (s runSet) has(id string) bool { return s[id] }

// touchesFile reports whether a file holds any run in the set.
func (s runSet) touchesFile(f store.File) bool { return slices.ContainsFunc(f.Runs, s.has) }

// coversFile reports whether a file holds only runs in the set.
func (s runSet) coversFile(f store.File) bool {
	return !f.HasTelemetry() && !slices.ContainsFunc(f.Runs, func(id string) bool { return !s[id] })
}

// rewriteFile replaces a file with one that has only the given runs, and the telemetry if that is to be kept. If
// nothing is to be kept, it just retires the file. It returns false if the file would have to be rewritten but is
// missing or damaged.
func (m *moveTxn) rewriteFile(f store.File, telemetry bool, runs []string) bool {
	empty := !telemetry && len(runs) == 0
	if !empty && !f.Intact(m.Dir) {
		return false
	}
	m.retired = append(m.retired, m.unlist(func(listed store.File) bool { return listed.Path == f.Path })...)
	if f.Telemetry, f.Runs = telemetry, runs; !empty {
		m.writeFile(f, m.readFiles(f))
	}
	return true
}

// dropDeletedRuns removes the rows of deleted runs from the files. The views have hidden those rows since the deletion.
func (m *moveTxn) dropDeletedRuns() {
	var deleted runSet
	if m.err == nil {
		deleted, m.err = deletedRuns(m.ctx, m.tx)
	}
	for _, f := range slices.Clone(m.files) {
		if deleted.touchesFile(f) {
			m.rewriteFile(f, f.Telemetry, slices.DeleteFunc(slices.Clone(f.Runs), deleted.has))
		}
	}
	// Report the runs that were deleted since the previous checkpoint.
	for _, run := range m.queryStrings(`SELECT DISTINCT run FROM raw.members WHERE run_id IN (
		SELECT try_cast(deleted_run_id AS UUID) FROM raw.deletions ORDER BY arrived OFFSET (SELECT coalesce(max(deletions), 0) FROM raw.checkpoints)) ORDER BY run`) {
		m.report.Deleted = append(m.report.Deleted, "removed run "+run+", which was deleted")
	}
}

func (m *moveTxn) reportDropped(format string, arguments ...any) {
	m.report.Dropped = append(m.report.Dropped, fmt.Sprintf(format, arguments...))
}

// maxSilence is how long an open source may send nothing before it is taken to have been killed. It may be cut off from the
// hub for days, with its rows in a spool.
const maxSilence = 7 * 24 * time.Hour

// applyLimits removes the rows that exceed the policy's limits on age and size.
func (m *moveTxn) applyLimits(policy Policy, now time.Time) {
	policy.liveRuns = m.queryStrings(fmt.Sprintf(`SELECT DISTINCT run_id::VARCHAR FROM main.sources WHERE status = 'live' AND run_id IS NOT NULL
		AND source_id IN (SELECT source_id FROM raw.ledger WHERE arrived > make_timestamp(%d))`, now.Add(-maxSilence).UnixMicro()))
	for _, r := range policy.Removals(m.files, now) {
		f, runs, owners := r.File, r.File.Runs, "the agents"
		// A file with unknown contents can only be removed as a whole.
		if f.ContentsUnknown && (!r.Telemetry || !r.Runs) {
			continue
		}
		if r.Runs {
			runs, owners = nil, m.describeOwners(f, r.Telemetry)
		}
		if m.rewriteFile(f, f.Telemetry && !r.Telemetry, runs) {
			m.runsLostRows = m.runsLostRows || r.Runs
			m.reportDropped("removed the %s of %s that arrived up to %s (%s): %s", f.Table, owners, f.Last.UTC().Format(time.RFC3339), f.Path, r.Reason)
		}
	}
}

// describeOwners names the runs in a file for a message, and adds the agents if telemetry is set.
func (m *moveTxn) describeOwners(f store.File, telemetry bool) (owners string) {
	if f.ContentsUnknown {
		return "agents and runs"
	}
	if m.err == nil {
		owners, m.err = RunNames(m.ctx, m.tx, f.Runs)
	}
	if telemetry {
		owners += " and the agents"
	}
	return owners
}

// forgetMissing removes the missing files from the list. It does not retire them, so a file that returns later is not
// deleted.
func (m *moveTxn) forgetMissing() {
	for _, f := range m.unlist(func(f store.File) bool { return !f.Intact(m.Dir) }) {
		m.exec(`INSERT INTO raw.gaps VALUES (now(), NULL, $1)`, "the archive's file "+f.Path+" is missing or damaged")
		m.runsLostRows = m.runsLostRows || f.HasRuns()
		m.reportDropped("gave up on %s, which had %d rows", f.Path, f.Rows)
	}
}

// expireSources marks the sources that have lost their rows as expired, and reports the runs that disappear as a
// result.
func (m *moveTxn) expireSources() {
	const runs = `SELECT run FROM main.runs ORDER BY run`
	before := m.queryStrings(runs)
	m.exec(expireSQL)
	after := m.queryStrings(runs)
	for _, run := range before {
		if !slices.Contains(after, run) {
			m.reportDropped("removed run %s, which has no rows left", run)
		}
	}
}

// abandonImports marks killed imports as expired, and deletes their rows. Their rows in the bulk tables are left for
// deleteRows.
func (m *moveTxn) abandonImports(silentBefore time.Time) {
	var sources []string
	if m.err == nil {
		sources, m.err = unfinishedImports(m.ctx, m.tx, silentBefore)
	}
	if len(sources) > 0 {
		m.exec(`INSERT INTO raw.expired ` + store.UUIDList(sources))
		m.reportDropped("removed the rows of imports that never finished; files: %d", len(sources))
	}
	for _, table := range []string{"trials", "devices", "gpu_events", "job_records", "own_rows"} {
		m.exec(`DELETE FROM raw.` + table + ` WHERE source_id IN (FROM raw.expired ANTI JOIN raw.outcomes USING (source_id))`)
	}
}

// trimRejects deletes the expired rejected messages, and sums the new rows of raw.dropped_rejects into one.
func (m *moveTxn) trimRejects(age time.Duration, now time.Time) {
	if age > 0 {
		if n := m.exec(`DELETE FROM raw.rejects WHERE arrived < $1`, now.Add(-age)); n > 0 {
			m.reportDropped("removed %d rejected messages: they are older than --keep allows", n)
		}
	}
	m.exec(`INSERT INTO raw.dropped_rejects SELECT sum(messages), NULL FROM raw.dropped_rejects WHERE arrived IS NOT NULL HAVING count(*) > 0;
		DELETE FROM raw.dropped_rejects WHERE arrived IS NOT NULL`)
}
