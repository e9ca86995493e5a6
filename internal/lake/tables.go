package lake

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/direct"
)

// table is a table of the lake, as a round finds it in the hub.
type table struct {
	// The Recent query of a table that is not archived gives all its rows.
	ingest.ArchivedTable
	// period is an expression for the part that a row of Recent belongs to. A change uploads only its own part again.
	period string
	// computed is set if Recent is worth running only once.
	computed bool
	// hasJobs marks the tables of jobs.go. Their Recent leaves out the unchanged parts, which the lake has already.
	hasJobs   bool
	unchanged []part
	columns   []column
}

func newTable(name, query, period string) table {
	return table{ArchivedTable: ingest.ArchivedTable{Name: name, Recent: query}, period: period}
}

// tables lists the lake's tables. The hub's views hide the rows of unfinished and deleted imports, but list the
// sources and runs themselves.
func (r *round) tables(ctx context.Context, conn *sql.Conn, tx *sql.Tx) ([]table, error) {
	forUsage, err := analytics.CreateUsageTables(ctx, conn, tx)
	if err != nil {
		return nil, err
	}
	tables, err := r.jobTables(ctx, tx)
	if err != nil {
		return nil, fmt.Errorf("read the jobs: %w", err)
	}
	for _, name := range forUsage {
		tables = append(tables, newTable(name, "FROM temp."+name, "NULL"))
	}
	const month = "date_trunc('month', arrived)"
	for _, name := range []string{"devices", "gpu_events", "findings", "trials", "benchmarks", "fusions"} {
		tables = append(tables, newTable(name, "FROM main."+name, month))
	}
	tables = append(tables,
		newTable("sources", "FROM main.sources SEMI JOIN raw.shown USING (source_id)", month),
		newTable("runs", "FROM main.runs SEMI JOIN raw.shown USING (run_id)", month),
		newTable("sites", fmt.Sprintf("SELECT make_timestamp(%d) AS as_of, %s AS hub_host", r.state.AsOf.UnixMicro(), direct.Quote(r.state.Host)), "NULL"))
	archived, err := r.pipeline.ArchivedTables(ctx, tx)
	for _, t := range archived {
		tables = append(tables, table{ArchivedTable: t, period: "date_trunc('hour', arrived)", computed: t.Rollup})
	}
	return tables, err
}

// inspect finds the table's columns, and returns its parts.
func (t *table) inspect(ctx context.Context, tx *sql.Tx, now time.Time) (parts []part, err error) {
	recent := t.Recent
	if t.computed {
		recent = "FROM temp.lake_" + t.Name
		if _, err := tx.ExecContext(ctx, "CREATE TEMP TABLE lake_"+t.Name+" AS "+t.Recent); err != nil {
			return nil, err
		}
	}
	if t.columns, err = describe(ctx, tx, recent); err != nil {
		return nil, err
	}
	for _, f := range t.Files {
		// Agents' rows expire long before those of runs, so the two are kept apart.
		day := f.LastArrived.UTC().Format(time.DateOnly)
		parts = append(parts, part{id: partID(f.Version), group: fmt.Sprint(day, f.Telemetry), growing: day >= now.UTC().Format(time.DateOnly), archived: f})
	}
	period := "coalesce((" + t.period + ")::VARCHAR, '')"
	rows, err := tx.QueryContext(ctx, "SELECT "+period+", concat_ws(' ', count(*), sum(hash(whole_row))) FROM ("+recent+") AS whole_row GROUP BY 1")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var value, checksum string
		if err := rows.Scan(&value, &checksum); err != nil {
			return nil, err
		}
		parts = append(parts, part{id: partID(value, checksum), group: periodGroup(value), query: "FROM (" + recent + ") WHERE " + period + " = " + direct.Quote(value)})
	}
	return append(parts, t.unchanged...), rows.Err()
}

func periodGroup(period string) string { return "period " + period }

// partID is short, because a state lists thousands of them.
func partID(texts ...string) string { return digest(texts...)[:16] }

// query selects the rows of a file from plan.
func (t *table) query(parts []part) string {
	if parts[0].query != "" {
		return parts[0].query
	}
	files := make([]ingest.ArchiveFile, len(parts))
	for i, p := range parts {
		files[i] = p.archived
	}
	return t.ReadArchive(files)
}
