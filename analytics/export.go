package analytics

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/convert"
	"github.com/gpudyno/gpudyno/analytics/internal/querylimit"
	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
)

// Export writes the requested file under scratch, a folder that db is allowed to write to. It returns
// the file open for reading and already unlinked, so that closing it frees the disk space.
func Export(ctx context.Context, db *sql.DB, scratch string, request schemas.ExportRequest) (*os.File, error) {
	if err := checkExport(request); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path, write := filepath.Join(dir, "export"), writeTables
	if request.Format == schemas.ExportPprof {
		write = writePprof
	}
	if err := write(ctx, db, request, path); err != nil {
		return nil, err
	}
	return os.Open(path)
}

// checkExport refuses a request whose fields do not fit each other.
func checkExport(r schemas.ExportRequest) error {
	switch ofOneRun := r.Run != "" && r.Table == "" && r.SQL == ""; {
	case r.Format == schemas.ExportChrome && !ofOneRun:
		return badRequestf("a Chrome trace is of one whole run; name a run, and no table or query")
	case r.Format == schemas.ExportT4 && !ofOneRun:
		return badRequestf("a T4 file holds the trials of a run; name a run, and no table or query")
	case r.Format == schemas.ExportPprof && !ofOneRun:
		return badRequestf("a pprof profile is of one run; name a run, and no table or query")
	case r.Format != schemas.ExportT4 && r.Setting != nil:
		return badRequestf("a kernel, GPU or size chooses the trials of a T4 file; for other formats, give a query")
	case r.Format != schemas.ExportPprof && r.Steady:
		return badRequestf("only a pprof profile can be restricted to the steady state")
	case r.SQL != "" && (r.Run != "" || r.Table != ""):
		return badRequestf("give a query, or a run and a table, not both")
	}
	return nil
}

func writePprof(ctx context.Context, db *sql.DB, request schemas.ExportRequest, path string) error {
	profile, err := Profile(ctx, db, schemas.Scope{Runs: []string{request.Run}, Steady: request.Steady})
	if err != nil {
		return err
	}
	if len(profile.Stacks) == 0 {
		return badRequestf("run %s has no GPU ops; export it as Parquet, CSV, Arrow or DuckDB", request.Run)
	}
	return createFile(path, func(out *os.File) error { return convert.Pprof(out, request.Run, profile) })
}

// writeTables writes a file in one of the formats that are made from rows. It keeps its parts in the file's folder.
func writeTables(ctx context.Context, db *sql.DB, request schemas.ExportRequest, path string) error {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return err
	}
	defer s.close()
	return exporter{snapshot: s, ExportRequest: request, dir: filepath.Dir(path)}.write(ctx, path)
}

type exporter struct {
	*snapshot
	schemas.ExportRequest
	dir string
}

func (e exporter) write(ctx context.Context, path string) error {
	queries, err := e.queries(ctx)
	if err != nil {
		return err
	}
	switch query, singleTable := queries[cmp.Or(strings.ToLower(e.Table), resultTable)]; {
	case e.Format == schemas.ExportChrome:
		return e.writeChrome(ctx, path)
	case e.Format == schemas.ExportT4:
		return e.writeT4(ctx, path)
	case e.Format == schemas.ExportDuckDB:
		return e.writeDuckDB(ctx, queries, path)
	case !slices.Contains([]schemas.ExportFormat{schemas.ExportCSV, schemas.ExportParquet, schemas.ExportArrow}, e.Format):
		return badRequestf("no format is called %q; these are: chrome, parquet, csv, arrow, duckdb, t4, pprof", e.Format)
	case !singleTable:
		return badRequestf("a %s file holds one table; name a table or give a query", e.Format)
	case e.Format == schemas.ExportCSV:
		return e.copyTo(ctx, query, path, "FORMAT csv", csvColumn)
	case e.Format == schemas.ExportParquet:
		return e.writeParquet(ctx, query, path)
	default:
		return e.writeArrow(ctx, query, path)
	}
}

// resultTable names the table that holds a query's result in an exported DuckDB file.
const resultTable = "result"

// queries returns a query for each table to export, by table name.
func (e exporter) queries(ctx context.Context) (map[string]string, error) {
	if e.SQL != "" {
		query, err := runnableQuery(ctx, e.conn, e.SQL, false)
		if err != nil {
			return nil, badRequest{err}
		}
		return map[string]string{resultTable: query}, nil
	}
	tables, where := []string{"runs", "collectives", "sample_minutes", "process_minutes"}, ""
	for _, table := range schemas.Tables() {
		tables = append(tables, table.Name)
	}
	if e.Run == "" {
		tables = append(tables, "agents", "rejected_messages", "log_gaps", "archive_files", "jobs", "job_gpus", "sample_hours")
	} else {
		runs, err := e.setScope(ctx, schemas.Scope{Runs: []string{e.Run}})
		if err != nil {
			return nil, err
		}
		where = " WHERE run_id = " + direct.Quote(runs[0].RunID.String())
	}
	if table := strings.ToLower(e.Table); slices.Contains(tables, table) {
		tables = []string{table}
	} else if table != "" {
		return nil, badRequestf("no table is called %q; these are: %s", e.Table, strings.Join(tables, ", "))
	}
	queries := map[string]string{}
	for _, table := range tables {
		queries[table] = "FROM " + table + where
	}
	return queries, nil
}

func (e exporter) writeChrome(ctx context.Context, path string) error {
	if err := e.copyTo(ctx, loadSQL("chrome_events").standalone(e.params), path+".lines", "FORMAT json", exactColumn); err != nil {
		return err
	}
	err := createFile(path, func(out *os.File) error { return convert.Chrome(out, path+".lines") })
	if errors.Is(err, convert.ErrEmpty) {
		return badRequestf("run %s has no timeline; export it as Parquet, CSV, Arrow or DuckDB", e.Run)
	}
	return err
}

func (e exporter) writeDuckDB(ctx context.Context, queries map[string]string, path string) error {
	whole := e.SQL == "" && e.Table == ""
	if whole && e.Run != "" {
		queries["job_gpus"] = "FROM job_gpus WHERE false" // jobs belong to no run, but the rules on samples look for them
	}
	parts := map[string]string{}
	for table, query := range queries {
		parts[table] = filepath.Join(e.dir, table+".parquet")
		if err := e.writeParquet(ctx, query, parts[table]); err != nil {
			return err
		}
	}
	if whole {
		macros, err := e.findingMacros(ctx)
		if err != nil {
			return err
		}
		return convert.DuckDB(ctx, path, parts, macros, 0)
	}
	if e.SQL == "" {
		return convert.DuckDB(ctx, path, parts, "", 0)
	}
	// The new database has its own buffer pool in addition to the hub's, so it needs its own memory limit.
	allowance, err := querylimit.Allowance(e.conn)
	if err != nil {
		return err
	}
	if err := convert.DuckDB(ctx, path, parts, "", allowance); err != nil {
		return badRequestf("the result cannot be written as a DuckDB file; try Parquet: %w", truncateError(err))
	}
	return nil
}

// findingMacros returns SQL that gives an exported database the macros that the queries of findings call.
func (e exporter) findingMacros(ctx context.Context) (string, error) {
	var nodeOf string
	err := e.tx.QueryRowContext(ctx, `SELECT macro_definition FROM duckdb_functions() WHERE schema_name = 'raw' AND function_name = 'node_of'`).Scan(&nodeOf)
	return `CREATE SCHEMA raw; CREATE MACRO raw.node_of(host) AS ` + nodeOf + `;
		CREATE MACRO job_gpus_between(since, until) AS TABLE SELECT * FROM job_gpus WHERE end_ts >= since::TIMESTAMP AND start_ts <= until::TIMESTAMP`, err
}

func (e exporter) writeArrow(ctx context.Context, query, path string) error {
	part := path + ".parquet"
	if err := e.copyTo(ctx, query, part, "FORMAT parquet", arrowColumn); err != nil {
		return err
	}
	rowBytes, err := e.maxRowBytes(ctx, part)
	if err != nil {
		return err
	}
	return createFile(path, func(out *os.File) error { return convert.Arrow(ctx, out, part, rowBytes) })
}

// maxRowBytes returns an upper bound on the size of a row of a Parquet file: the sum of each column's largest value.
// The file's size is no guide, because Parquet stores a repeated value only once.
func (e exporter) maxRowBytes(ctx context.Context, path string) (bytes int64, err error) {
	const fixedBytes = "8"
	from := "FROM read_parquet(" + direct.Quote(path) + ")"
	columns, err := decodeRows[columnInfo](ctx, e.snapshot, "DESCRIBE "+from)
	if err != nil {
		return 0, err
	}
	sizes := make([]string, len(columns))
	for i, c := range columns {
		if sizes[i] = fixedBytes; !numberType.MatchString(c.Type) && !otherFixedType.MatchString(c.Type) {
			sizes[i] = "max(strlen(" + quoteName(c.Name) + "::VARCHAR))"
		}
	}
	err = e.withQueryLimits(ctx, func() error {
		return e.tx.QueryRowContext(ctx, "SELECT coalesce(list_sum(["+strings.Join(sizes, ", ")+"]), 0)::BIGINT "+from+" GROUP BY ()").Scan(&bytes)
	})
	return bytes, err
}

func (e exporter) writeParquet(ctx context.Context, query, path string) error {
	return e.copyTo(ctx, query, path, "FORMAT parquet, COMPRESSION zstd", exactColumn)
}

// copyTo writes a query's result to a file with DuckDB's COPY. expressionOf gives the SQL that selects each column.
func (e exporter) copyTo(ctx context.Context, query, path, options string, expressionOf func(columnInfo) string) error {
	from := "FROM query(" + direct.Quote(query) + ")"
	var columns []columnInfo
	err := e.withQueryLimits(ctx, func() (err error) {
		columns, err = decodeRows[columnInfo](ctx, e.snapshot, "DESCRIBE "+from)
		return err
	})
	if err == nil {
		expressions := make([]string, len(columns))
		for i, c := range columns {
			expressions[i] = expressionOf(c)
		}
		err = e.withQueryLimits(ctx, func() error {
			_, err := e.tx.ExecContext(ctx, fmt.Sprintf("COPY (SELECT %s %s) TO %s (%s)", strings.Join(expressions, ", "), from, direct.Quote(path), options))
			return err
		})
	}
	if err != nil && e.SQL != "" {
		return badRequest{stripQuotedSQL(err)}
	}
	return err
}

// withQueryLimits runs a statement. If the export is of a user's query, the limits for users' SQL apply.
func (e exporter) withQueryLimits(ctx context.Context, statement func() error) error {
	if e.SQL == "" {
		return statement()
	}
	return querylimit.Run(ctx, e.conn, statement)
}

func createFile(path string, write func(*os.File) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
