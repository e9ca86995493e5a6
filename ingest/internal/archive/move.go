package archive

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/disk"
	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/gpudyno/gpudyno/schemas"
)

//go:embed expire.sql
var expireSQL string

// move is one in the making. Its first error stops its other statements.
type move struct {
	Archive
	ctx    context.Context
	tx     *sql.Tx
	err    error
	number int64
	files  []store.File
	// written numbers its files.
	written int
}

// Move moves all rows that show, and applies a policy. It may fail in a race with the deletion of a run, and then changes nothing.
func (a Archive) Move(ctx context.Context, policy Policy) error {
	state, err := a.State(ctx)
	if err != nil {
		return err
	}
	m := &move{Archive: a, ctx: ctx, number: state.Number + 1}
	if m.tx, err = a.DB.BeginTx(ctx, nil); err != nil {
		return err
	}
	defer m.tx.Rollback()
	m.files, m.err = store.Files(ctx, m.tx)
	now, missing := time.Now(), m.dropMissing()

	// Whatever takes long comes before the first change to the database, from which on its WAL cannot be emptied.
	m.dropDeletedRuns()
	for _, table := range store.ArchivedTables() {
		if m.addDays(table); table.Rollup {
			m.mergeDays(table.Name, now)
		}
	}
	m.files = policy.Keep(m.files, now)

	for _, path := range missing {
		m.exec(`INSERT INTO raw.gaps VALUES (now(), NULL, $1)`, "the archive's file "+path+" is missing or damaged")
	}
	m.deleteRows(policy, now)
	m.record(now)
	if m.err == nil {
		m.err = store.MakeViews(ctx, m.tx, a.Dir, schemas.Tables())
	}
	if m.err == nil {
		m.err = store.DraftCheckpoint(ctx, m.tx, a.Dir, m.number)
	}
	if m.err == nil {
		m.err = m.tx.Commit()
	}
	if m.err != nil {
		return fmt.Errorf("move rows to the archive: %w", m.err)
	}
	return store.ConfirmCheckpoint(a.Dir, m.number)
}

func (m *move) exec(statement string, arguments ...any) {
	if m.err == nil {
		_, m.err = m.tx.ExecContext(m.ctx, statement, arguments...)
	}
}

func (m *move) each(query string, scan func(*sql.Rows) error) {
	if m.err == nil {
		m.err = store.Each(m.ctx, m.tx, query, scan)
	}
}

func (m *move) read(files ...store.File) string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = filepath.Join(m.Dir, f.Path)
	}
	return store.ReadParquet(paths...)
}

// take removes files from the list, and returns them.
func (m *move) take(chosen func(store.File) bool) (taken []store.File) {
	m.files = slices.DeleteFunc(m.files, func(f store.File) bool {
		if !chosen(f) {
			return false
		}
		taken = append(taken, f)
		return true
	})
	return taken
}

// write lists a new file with the rows of a query, unless there are none. It takes the table, format and times from f.
func (m *move) write(f store.File, query string) {
	if m.err != nil {
		return
	}
	m.written++
	f.Path = filepath.Join(m.partition(f.Table, f.Last), fmt.Sprintf("%06d-%d.parquet", m.number, m.written))
	path := filepath.Join(m.Dir, f.Path)
	if m.err = os.MkdirAll(filepath.Dir(path), 0o700); m.err != nil {
		return
	}
	m.each("COPY (\n"+query+"\n) TO "+store.Quote(path)+" (COMPRESSION zstd)", func(rows *sql.Rows) error { return rows.Scan(&f.Rows) })
	if m.err == nil && f.Rows > 0 {
		f.Bytes, m.err = disk.Used(path), disk.Sync(m.Dir, f.Path)
		m.files = append(m.files, f)
	}
}

// dropMissing forgets the files that someone has removed or cut short, and returns their paths. What is left of one is set aside.
func (m *move) dropMissing() (paths []string) {
	for _, f := range m.take(func(f store.File) bool {
		path := filepath.Join(m.Dir, f.Path)
		info, err := os.Stat(path)
		if err == nil && info.Size() != f.Bytes {
			return os.Rename(path, path+".damaged") == nil
		}
		return errors.Is(err, fs.ErrNotExist)
	}) {
		paths = append(paths, f.Path)
	}
	return paths
}

// dropDeletedRuns writes the files anew that hold rows of a deleted run, which the views hide already.
func (m *move) dropDeletedRuns() {
	const deleted = `SELECT source_id FROM raw.members SEMI JOIN raw.deleted USING (run_id)`
	var lately bool
	m.each(`SELECT deletions < (SELECT count(*) FROM raw.deletions) FROM raw.checkpoints`, func(rows *sql.Rows) error { return rows.Scan(&lately) })
	for _, f := range m.take(func(f store.File) (holds bool) {
		if lately {
			m.each(`SELECT true FROM `+m.read(f)+` WHERE source_id IN (`+deleted+`) LIMIT 1`, func(rows *sql.Rows) error { return rows.Scan(&holds) })
		}
		return holds
	}) {
		m.write(f, `FROM `+m.read(f)+` WHERE source_id NOT IN (`+deleted+`)`)
	}
}

// addDays writes the rows of a table that are in the database, a file for each day of arrival.
func (m *move) addDays(table store.Archived) {
	var days []store.File
	m.each(`SELECT min(arrived), max(arrived) FROM (`+table.Query+`) GROUP BY arrived::DATE`, func(rows *sql.Rows) error {
		f := store.File{Table: table.Name, Format: schemas.Version}
		err := rows.Scan(&f.First, &f.Last)
		days = append(days, f)
		return err
	})
	for _, f := range days {
		m.write(f, fmt.Sprintf(`FROM (%s) WHERE arrived BETWEEN %s AND %s`, table.Query, store.Timestamp(f.First), store.Timestamp(f.Last)))
	}
}

// mergeDays makes one file of each past day of a table that is kept for so long that its files would be too many to open.
func (m *move) mergeDays(table string, now time.Time) {
	type day struct {
		folder string
		format int
	}
	days := map[day][]store.File{}
	for _, f := range m.take(func(f store.File) bool { return f.Table == table && filepath.Dir(f.Path) < m.partition(table, now) }) {
		key := day{filepath.Dir(f.Path), f.Format}
		days[key] = append(days[key], f)
	}
	for _, files := range days {
		merged := files[0]
		if len(files) == 1 {
			m.files = append(m.files, merged)
			continue
		}
		for _, f := range files {
			if f.First.Before(merged.First) {
				merged.First = f.First
			}
			if f.Last.After(merged.Last) {
				merged.Last = f.Last
			}
		}
		m.write(merged, "FROM "+m.read(files...))
	}
}

// deleteRows leaves in the database just the rows that may yet come to show, such as those of an import under way.
func (m *move) deleteRows(policy Policy, now time.Time) {
	if age := policy.Tables[schemas.TableOf[schemas.GPUOp]().Name].Age; age > 0 {
		m.exec(`INSERT INTO raw.expired SELECT source_id FROM raw.ledger
			ANTI JOIN raw.shown USING (source_id) ANTI JOIN raw.outcomes USING (source_id) ANTI JOIN raw.expired USING (source_id)
			GROUP BY source_id HAVING max(arrived) < $1`, now.Add(-age))
	}
	for _, table := range store.ArchivedTables() {
		if !table.Rollup {
			m.exec(`DELETE FROM raw.` + table.Name + ` WHERE source_id IN (
				SELECT source_id FROM raw.shown UNION ALL FROM raw.expired UNION ALL SELECT source_id FROM raw.members SEMI JOIN raw.deleted USING (run_id))`)
		}
	}
	if age := policy.Tables[Rejects].Age; age > 0 {
		m.exec(`DELETE FROM raw.rejects WHERE arrived < $1`, now.Add(-age))
	}
}

// record lists the files, and says what the checkpoint stands for.
func (m *move) record(now time.Time) {
	var tables, paths []string
	var formats, rows, bytes []int64
	var firsts, lasts []int64
	for _, f := range m.files {
		tables, paths = append(tables, f.Table), append(paths, f.Path)
		formats, rows, bytes = append(formats, int64(f.Format)), append(rows, f.Rows), append(bytes, f.Bytes)
		firsts, lasts = append(firsts, f.First.UnixMicro()), append(lasts, f.Last.UnixMicro())
	}
	m.exec(`DELETE FROM raw.archive; DELETE FROM raw.checkpoints; DELETE FROM raw.archived_positions`)
	m.exec(`INSERT INTO raw.archive SELECT unnest($1::VARCHAR[]), unnest($2::VARCHAR[]), unnest($3::BIGINT[]), unnest($4::BIGINT[]), unnest($5::BIGINT[]),
		make_timestamp(unnest($6::BIGINT[])), make_timestamp(unnest($7::BIGINT[]))`, tables, paths, formats, rows, bytes, firsts, lasts)
	m.exec(expireSQL)
	m.exec(`INSERT INTO raw.checkpoints SELECT $1, $2, (SELECT count(*) FROM raw.deletions), (SELECT count(*) FROM raw.gaps)`, m.number, now)
	m.exec(`INSERT INTO raw.archived_positions SELECT DISTINCT ON (stream, created_ns) * EXCLUDE (commit) FROM raw.positions ORDER BY stream, created_ns, commit DESC`)
}
