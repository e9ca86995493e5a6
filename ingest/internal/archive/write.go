package archive

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/disk"
	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/gpudyno/gpudyno/schemas"
)

// maxSharedRows limits the size of a file that holds several runs. Deleting one of the runs rewrites the others, which
// must be possible on a nearly full disk. A larger run gets its own files.
const maxSharedRows = 50_000

// readFiles returns a SQL relation that reads the given files.
func (m *moveTxn) readFiles(files ...store.File) string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = filepath.Join(m.Dir, f.Path)
	}
	return store.ReadParquet(paths...)
}

// writeFile writes a new file, and adds it to the archive's list. The file gets those rows of the relation that belong
// to f.Runs, and the agents' rows if f.Telemetry is set. Its table, format and arrival times are taken from f.
func (m *moveTxn) writeFile(f store.File, relation string) {
	where := "run_id IN " + store.UUIDList(f.Runs)
	if f.Telemetry && len(f.Runs) == 0 {
		where = "run_id IS NULL"
	} else if f.Telemetry {
		where += " OR run_id IS NULL"
	}
	f.Path = m.newPath(f)
	path := filepath.Join(m.Dir, f.Path)
	m.do(func() error { return m.addToJournal(f.Path) })
	m.do(func() error { return os.MkdirAll(filepath.Dir(path), 0o700) })
	m.do(func() (err error) {
		f.Rows, err = store.WriteParquet(m.ctx, m.tx, "FROM "+relation+" WHERE "+where, path)
		return err
	})
	m.do(func() error { return disk.Sync(m.Dir, f.Path) })
	if column := store.TimeColumn[f.Table]; column != "" {
		query := fmt.Sprintf("SELECT CASE WHEN count(%s) = count(*) THEN max(%[1]s) END FROM %s", column, m.readFiles(f))
		m.do(func() error { return m.tx.QueryRowContext(m.ctx, query).Scan(&f.LatestTime) })
	}
	f.Bytes = disk.Used(path)
	m.files = append(m.files, f)
}

// newPath returns an unused path for a file. It skips names that exist, because those files may belong to someone else.
func (m *moveTxn) newPath(f store.File) string {
	for {
		m.written++
		path := filepath.Join(m.partition(f.Table, f.Last), fmt.Sprintf("%06d-%d.parquet", m.number, m.written))
		if _, err := os.Lstat(filepath.Join(m.Dir, path)); err != nil {
			return path
		}
	}
}

// archiveTable writes a table's visible rows from the database to files. Each day of arrival gets one file for
// telemetry, and separate files for runs.
func (m *moveTxn) archiveTable(table store.ArchivedTable) {
	var files []store.File
	query := `SELECT run_id::VARCHAR, count(*), min(arrived), max(arrived) FROM (` + table.Query + `) GROUP BY run_id, arrived::DATE ORDER BY arrived::DATE, run_id NULLS LAST`
	m.do(func() error {
		return store.ForEachRow(m.ctx, m.tx, query, func(rows *sql.Rows) error {
			f := store.File{Table: table.Name, Format: schemas.Version}
			var run sql.NullString
			err := rows.Scan(&run, &f.Rows, &f.First, &f.Last)
			if f.Telemetry = !run.Valid; run.Valid {
				f.Runs = []string{run.String}
			}
			if last := len(files) - 1; last >= 0 && m.kindOf(files[last]) == m.kindOf(f) && files[last].Rows+f.Rows <= maxSharedRows {
				files[last] = combine(files[last], f)
			} else {
				files = append(files, f)
			}
			return err
		})
	})
	for _, f := range files {
		m.writeFile(f, fmt.Sprintf(`(FROM (%s) WHERE arrived BETWEEN %s AND %s)`, table.Query, store.Timestamp(f.First), store.Timestamp(f.Last)))
	}
}

// fileKind holds the properties that must be equal for two files to be merged.
type fileKind struct {
	partition       string
	format          int
	telemetry, runs bool
}

func (m *moveTxn) kindOf(f store.File) fileKind {
	return fileKind{m.partition(f.Table, f.Last), f.Format, f.Telemetry, f.HasRuns()}
}

// combine returns the description of a file with the rows of both a and b, which must be of the same kind.
func combine(a, b store.File) store.File {
	if b.First.Before(a.First) {
		a.First = b.First
	}
	if b.Last.After(a.Last) {
		a.Last = b.Last
	}
	a.Rows, a.Runs = a.Rows+b.Rows, slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Runs, b.Runs))))
	return a
}

// mergePastDays merges a table's files from each past day into one file of each kind. It is for the rollups, which are
// kept for so long that queries would otherwise have too many files to open.
func (m *moveTxn) mergePastDays(table string, now time.Time) {
	days := map[fileKind][]store.File{}
	for _, f := range m.unlist(func(f store.File) bool {
		return f.Table == table && filepath.Dir(f.Path) < m.partition(table, now) && !f.ContentsUnknown && f.Intact(m.Dir)
	}) {
		days[m.kindOf(f)] = append(days[m.kindOf(f)], f)
	}
	for _, files := range days {
		merged := files[0]
		if len(files) == 1 {
			m.files = append(m.files, merged)
			continue
		}
		for _, f := range files[1:] {
			merged = combine(merged, f)
		}
		m.writeFile(merged, m.readFiles(files...))
		m.retired = append(m.retired, files...)
	}
}

// inspectFormat1Files finds out which runs and telemetry the files of format 1 hold. A file that cannot be read keeps
// ContentsUnknown, and is not rewritten.
func (m *moveTxn) inspectFormat1Files() {
	for i, f := range m.files {
		if !f.ContentsUnknown || !f.Intact(m.Dir) {
			continue
		}
		// Read outside the transaction, because a failed read would abort it.
		if runs, err := store.QueryStrings(m.ctx, m.DB, `SELECT DISTINCT coalesce(run_id::VARCHAR, '') FROM `+m.readFiles(f)); err == nil {
			f.ContentsUnknown, f.Telemetry = false, slices.Contains(runs, "")
			f.Runs = slices.DeleteFunc(runs, func(id string) bool { return id == "" })
			m.files[i] = f
		}
	}
}
