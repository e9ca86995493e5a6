package store

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/internal/direct"
)

// File describes a Parquet file in the archive. It is a row of raw.archive.
type File struct {
	// Path is relative to the archive's folder.
	Table, Path string
	Format      int
	Rows, Bytes int64
	// First and Last are the earliest and latest arrival times of the file's rows.
	First, Last time.Time
	// LatestTime is the highest value of the table's TimeColumn. It is not valid unless every row is known to have one.
	LatestTime sql.NullTime
	// Runs lists the ids of the runs that have rows in the file. Telemetry is set if the file has rows that belong to
	// no run, which come from agents. Only files of format 1 can have both.
	Runs      []string
	Telemetry bool
	// ContentsUnknown is set for a file of format 1 until a move has read it and filled in Runs and Telemetry.
	ContentsUnknown bool
}

// HasRuns reports whether the file may hold rows of a run.
func (f File) HasRuns() bool { return f.ContentsUnknown || len(f.Runs) > 0 }

// HasTelemetry reports whether the file may hold rows from agents.
func (f File) HasTelemetry() bool { return f.ContentsUnknown || f.Telemetry }

// Intact reports whether the file exists in the archive's folder, and still has the size that it was written with.
func (f File) Intact(archive string) bool {
	info, err := os.Stat(filepath.Join(archive, f.Path))
	return err == nil && info.Size() == f.Bytes
}

// Files returns the archive's list of files, oldest first.
func Files(ctx context.Context, from Querier) (files []File, err error) {
	const query = `SELECT table_name, path, format, rows, bytes, first_arrived, last_arrived, latest_time,
		coalesce(run_ids::VARCHAR, ''), coalesce(telemetry, false), telemetry IS NULL FROM raw.archive ORDER BY last_arrived, path`
	err = ForEachRow(ctx, from, query, func(rows *sql.Rows) error {
		var f File
		var runs string
		err := rows.Scan(&f.Table, &f.Path, &f.Format, &f.Rows, &f.Bytes, &f.First, &f.Last, &f.LatestTime, &runs, &f.Telemetry, &f.ContentsUnknown)
		f.Runs = strings.FieldsFunc(runs, func(r rune) bool { return strings.ContainsRune("[, ]", r) })
		files = append(files, f)
		return err
	})
	return files, err
}

// SaveFiles replaces the list of the archive's files.
func SaveFiles(ctx context.Context, tx *sql.Tx, files []File) error {
	var tables, paths, runs []string
	var formats, rows, bytes, firsts, lasts, latests []int64
	var telemetry, unread, timed []bool
	for _, f := range files {
		tables, paths, runs = append(tables, f.Table), append(paths, f.Path), append(runs, "["+strings.Join(f.Runs, ",")+"]")
		formats, rows, bytes = append(formats, int64(f.Format)), append(rows, f.Rows), append(bytes, f.Bytes)
		firsts, lasts = append(firsts, f.First.UnixMicro()), append(lasts, f.Last.UnixMicro())
		latests, timed = append(latests, f.LatestTime.Time.UnixMicro()), append(timed, f.LatestTime.Valid)
		telemetry, unread = append(telemetry, f.Telemetry), append(unread, f.ContentsUnknown)
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM raw.archive`); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO raw.archive BY NAME
		SELECT * EXCLUDE (unread, timed) REPLACE (CASE WHEN NOT unread THEN run_ids::UUID[] END AS run_ids, CASE WHEN NOT unread THEN telemetry END AS telemetry,
			CASE WHEN timed THEN make_timestamp(latest_time) END AS latest_time)
		FROM (SELECT unnest($1::VARCHAR[]) AS table_name, unnest($2::VARCHAR[]) AS path, unnest($3::BIGINT[]) AS format, unnest($4::BIGINT[]) AS rows,
			unnest($5::BIGINT[]) AS bytes, make_timestamp(unnest($6::BIGINT[])) AS first_arrived, make_timestamp(unnest($7::BIGINT[])) AS last_arrived,
			unnest($8::VARCHAR[]) AS run_ids, unnest($9::BOOLEAN[]) AS telemetry, unnest($10::BOOLEAN[]) AS unread,
			unnest($11::BIGINT[]) AS latest_time, unnest($12::BOOLEAN[]) AS timed)`,
		tables, paths, formats, rows, bytes, firsts, lasts, runs, telemetry, unread, latests, timed)
	return err
}

// QueryStrings runs a query with one column, and returns its values.
func QueryStrings(ctx context.Context, from Querier, query string) (texts []string, err error) {
	err = ForEachRow(ctx, from, query, func(rows *sql.Rows) error {
		var text string
		err := rows.Scan(&text)
		texts = append(texts, text)
		return err
	})
	return texts, err
}

// UUIDList returns a SQL subquery with a row for each id.
func UUIDList(ids []string) string {
	return "(SELECT unnest(" + direct.Quote("["+strings.Join(ids, ",")+"]") + "::UUID[]))"
}
