package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
)

// ArchivedTable is a table whose rows move to the archive: a table of the bulk stream, or a per-minute rollup of one.
type ArchivedTable struct {
	Name   string
	Rollup bool
	// Query selects the table's visible rows that are still in the database, with the columns that the archive's files
	// have.
	Query string
}

// rollups names the summaries by minute and hour. Each is computed by sql/NAME.sql from the rows in the database, and is only
// stored when those rows move to the archive.
var rollups = [...]string{"sample_minutes", "process_minutes", "sample_hours"}

// TimeColumn names the column by which users select a table's recent rows, if it has one.
var TimeColumn = map[string]string{"gpu_samples": "ts", "gpu_processes": "ts", "sample_minutes": "minute", "process_minutes": "minute", "sample_hours": "hour"}

// ArchivedTables returns the tables whose rows move to the archive, with the rollups last.
func ArchivedTables() (tables []ArchivedTable) {
	for _, table := range schemas.Tables() {
		if table.Bulk {
			tables = append(tables, ArchivedTable{table.Name, false, eventView(table, nil)})
		}
	}
	for _, name := range rollups {
		tables = append(tables, ArchivedTable{name, true, "SELECT * EXCLUDE (archived) FROM (" + rollupView(name, nil) + ")"})
	}
	return tables
}

// MakeViews creates the views that users query, which combine the database with the archive's intact files. It writes
// nothing if the views are up to date, so that a folder can be opened on a full disk.
func MakeViews(ctx context.Context, tx *sql.Tx, archive string, tables []*schemas.Table) error {
	return makeViews(ctx, tx, func(ddl string) error {
		_, err := tx.ExecContext(ctx, ddl)
		return err
	}, archive, tables, false)
}

// makeViews is MakeViews with a function that runs the definitions inside tx. A new database has no views to look
// for, which spares it the slow first call of duckdb_tables.
func makeViews(ctx context.Context, tx *sql.Tx, define func(ddl string) error, archive string, tables []*schemas.Table, isNew bool) error {
	files, err := Files(ctx, tx)
	if err != nil {
		return err
	}
	byTable := map[string][]File{}
	for _, f := range files {
		if f.Intact(archive) {
			f.Path = filepath.Join(archive, f.Path)
			byTable[f.Table] = append(byTable[f.Table], f)
		}
	}
	var ddl strings.Builder
	create := func(name, query string) {
		// DuckDB binds a view at each use, so binding it now would only check it. That is worth the time if it reads files.
		options := "WITH (DEFER_BINDING) "
		if len(byTable[name]) > 0 {
			options = ""
		}
		fmt.Fprintf(&ddl, "CREATE OR REPLACE VIEW %s %sAS %s;\n", name, options, query)
	}
	for _, table := range tables {
		// sql/views.sql defines the views of these two tables.
		if table.Name != schemas.TableOf[schemas.Source]().Name && table.Name != schemas.TableOf[schemas.Alert]().Name {
			create(table.Name, eventView(table, byTable[table.Name]))
		}
	}
	ddl.WriteString(script("pack_minutes.sql"))
	for _, name := range rollups {
		create(name, rollupView(name, byTable[name]))
	}
	ddl.WriteString(script("views.sql"))
	patterns := strings.NewReplacer("$collective_kernels", direct.Quote(schemas.CollectiveKernelPattern), "$generated_kernels", direct.Quote(schemas.GeneratedKernelPattern))
	ddl.WriteString(patterns.Replace(script("collectives.sql")))
	ddl.WriteString(jobViews())
	// A hash of the SQL tells whether the views are up to date. It is kept in a table comment and not in a row, because
	// a checkpoint would copy a row into a new database that has no views yet.
	hash := fmt.Sprintf("views %d %x", schemas.Version, sha256.Sum256([]byte(ddl.String())))
	if !isNew {
		comments, err := QueryStrings(ctx, tx, `SELECT coalesce(comment, '') FROM duckdb_tables() WHERE schema_name = 'raw' AND table_name = 'migrations'`)
		if err != nil || slices.Contains(comments, hash) {
			return err
		}
	}
	if err := define(ddl.String() + "\nCOMMENT ON TABLE raw.migrations IS " + direct.Quote(hash)); err != nil {
		return fmt.Errorf("make views: %w", err)
	}
	return nil
}

// The views join raw.shown as their last step, so that DuckDB can push a filter on runs down into the scan of every
// file.
const (
	sourceColumns = "s.run, s.run_id, source_id, s.host, s.rank"
	joinSources   = " AS e JOIN raw.shown AS s USING (source_id)"
)

// eventView returns the query for an event table's view. Timeline rows in the database are relative to their source's
// time base, which the view adds. Archived rows already have Unix times.
func eventView(table *schemas.Table, files []File) string {
	_, from := layout(table)
	base := "s.time_base_ns"
	if len(files) > 0 {
		from, base = withFiles(from, files), "CASE WHEN e.archived THEN 0 ELSE s.time_base_ns END"
	}
	// DuckDB is much quicker to read a star than a list. Migrations add columns at the end, which must be their place.
	hasTimes := slices.ContainsFunc(table.Columns, func(c schemas.Column) bool { return c.Timeline })
	if len(files) == 0 && !hasTimes && slices.IsSortedFunc(table.Columns, func(a, b schemas.Column) int { return a.Since - b.Since }) {
		return "SELECT " + sourceColumns + ", e.* EXCLUDE (source_id, arrived), e.arrived FROM " + from + joinSources
	}
	columns := []string{sourceColumns}
	for _, column := range table.Columns {
		name := column.Field.Name
		if column.Timeline {
			columns = append(columns, fmt.Sprintf("e.%q + %s AS %[1]q", name, base))
		} else {
			columns = append(columns, fmt.Sprintf("e.%q", name))
		}
		if name == "end_ns" {
			columns = append(columns, "e.end_ns - e.start_ns AS duration_ns")
		}
	}
	return "SELECT " + strings.Join(columns, ", ") + ", e.arrived FROM " + from + joinSources
}

func rollupView(name string, files []File) string {
	return "SELECT " + sourceColumns + ", e.* EXCLUDE (source_id) FROM " + withFiles("(\n"+script(name+".sql")+")", files) + joinSources
}

// withFiles returns the union of a relation and some archive files, which must be sorted oldest first, with an added column
// "archived".
func withFiles(relation string, files []File) string {
	var timed, untimed []File
	for _, f := range files {
		if f.LatestTime.Valid {
			timed = append(timed, f)
		} else {
			untimed = append(untimed, f)
		}
	}
	parts := slices.Concat([]string{"SELECT *, false AS archived FROM " + relation}, readInGroups(timed), readInGroups(untimed))
	return "(" + strings.Join(parts, "\nUNION ALL BY NAME ") + ")"
}

// readInGroups returns a query for each group of files. The groups get larger with age. Each states upper bounds on its times,
// so a query for recent rows skips the old groups without opening their files. Either all files must have a LatestTime, or none.
func readInGroups(files []File) (queries []string) {
	for size := 2; len(files) > 0; size *= 4 {
		group := files[max(0, len(files)-size):]
		newest := group[len(group)-1]
		// The files in a group must have the same columns, and therefore the same format.
		for slices.ContainsFunc(group, func(f File) bool { return f.Format != newest.Format }) {
			group = group[1:]
		}
		paths := make([]string, len(group))
		for i, f := range group {
			paths[i] = f.Path
		}
		bounds := "arrived <= " + Timestamp(newest.Last)
		if latest := slices.MaxFunc(group, func(a, b File) int { return a.LatestTime.Time.Compare(b.LatestTime.Time) }).LatestTime; latest.Valid {
			bounds += fmt.Sprintf(" AND %s <= make_timestamp(%d)", TimeColumn[newest.Table], latest.Time.UnixMicro())
		}
		queries = append(queries, fmt.Sprintf("SELECT * EXCLUDE (run, run_id, host, rank), true AS archived FROM %s WHERE %s", ReadParquet(paths...), bounds))
		files = files[:len(files)-len(group)]
	}
	return queries
}

// ReadParquet returns a SQL relation that reads Parquet files, which must all have the same columns.
func ReadParquet(paths ...string) string {
	quoted := make([]string, len(paths))
	for i, path := range paths {
		quoted[i] = direct.Quote(path)
	}
	return "read_parquet([" + strings.Join(quoted, ", ") + "], hive_partitioning = false)"
}

// Timestamp returns a time as a SQL literal.
func Timestamp(t time.Time) string { return t.UTC().Format("TIMESTAMP '2006-01-02 15:04:05.000000'") }
