package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/ingest/internal/disk"
	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
)

// A checkpoint is a copy of the database, with one Parquet file for each table. Each move writes a checkpoint after it
// has taken the visible samples and timelines out of the database. The checkpoint and the archive's other files
// together hold everything that was in the log up to the checkpoint's positions.
//
// A checkpoint is written in two steps. The move's transaction writes a draft, which is renamed after the commit. So a
// checkpoint with its final name always belongs to a committed move.
const (
	// CheckpointsDir is the checkpoints' folder in the archive. Readers of Hive-style tables ignore names that start
	// with an underscore.
	CheckpointsDir = "_checkpoints"
	// draftSuffix ends a checkpoint's name until its transaction has committed.
	draftSuffix = ".draft"
)

// CheckpointDir returns a checkpoint's folder within the archive. Checkpoints are numbered from 1.
func CheckpointDir(number int64) string { return fmt.Sprintf("%s/%06d", CheckpointsDir, number) }

// latestCheckpoint returns the highest number of a confirmed checkpoint, or 0 if there is none.
func latestCheckpoint(archive string) (latest int64, err error) {
	entries, err := os.ReadDir(filepath.Join(archive, CheckpointsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	for _, entry := range entries {
		if number, err := strconv.ParseInt(entry.Name(), 10, 64); err == nil {
			latest = max(latest, number)
		}
	}
	return latest, nil
}

// WriteDraftCheckpoint writes all raw tables as tx sees them. A table that has not changed since the previous
// checkpoint becomes a hard link to its file there. After committing tx, the caller must call ConfirmCheckpoint.
func WriteDraftCheckpoint(ctx context.Context, db *sql.DB, tx *sql.Tx, archive string, number int64) error {
	name := CheckpointDir(number) + draftSuffix
	if err := os.RemoveAll(filepath.Join(archive, name)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(archive, name), 0o700); err != nil {
		return err
	}
	return eachTable(ctx, tx, func(table string) error {
		file := filepath.Join(name, table+".parquet")
		before, path := filepath.Join(archive, CheckpointDir(number-1), table+".parquet"), filepath.Join(archive, file)
		// Write the file if linking fails too, since some file systems have no hard links.
		if !fileMatchesTable(ctx, db, tx, before, table) || os.Link(before, path) != nil {
			if _, err := WriteParquet(ctx, tx, "FROM raw."+table, path); err != nil {
				return err
			}
		}
		return disk.Sync(archive, file)
	})
}

// minLinkBytes is the size below which writing a file again is cheaper than comparing it with its table.
const minLinkBytes = 16 << 10

// fileMatchesTable reports whether a file has exactly the rows of a table. It reads the file instead of trusting a
// record of it, so that a damaged file is never linked into the next checkpoint. The file is read outside tx, because a
// failed read would abort tx.
func fileMatchesTable(ctx context.Context, db *sql.DB, tx *sql.Tx, path, table string) bool {
	if disk.Used(path) < minLinkBytes {
		return false
	}
	const summary = `SELECT concat_ws(' ', count(*), sum(hash(t)), any_value(typeof(t))) FROM %s AS t`
	inFile, err := QueryStrings(ctx, db, fmt.Sprintf(summary, ReadParquet(path)))
	if err != nil {
		return false
	}
	inTable, err := QueryStrings(ctx, tx, fmt.Sprintf(summary, "raw."+table))
	return err == nil && slices.Equal(inFile, inTable)
}

// WriteParquet writes the result of a query to a file that only its owner can read, and returns the number of rows.
func WriteParquet(ctx context.Context, tx *sql.Tx, query, path string) (rows int64, err error) {
	if err := tx.QueryRowContext(ctx, "COPY (\n"+query+"\n) TO "+direct.Quote(path)+" (COMPRESSION zstd)").Scan(&rows); err != nil {
		return 0, err
	}
	return rows, os.Chmod(path, 0o600)
}

// RemoveOtherCheckpoints removes the checkpoints older than the confirmed one, and the drafts left by failed moves.
func RemoveOtherCheckpoints(archive string, confirmed int64) error {
	entries, err := os.ReadDir(filepath.Join(archive, CheckpointsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		name, isDraft := strings.CutSuffix(CheckpointsDir+"/"+entry.Name(), draftSuffix)
		if number, _ := strconv.ParseInt(filepath.Base(name), 10, 64); number > 0 && name == CheckpointDir(number) && (isDraft || number < confirmed) {
			if err := os.RemoveAll(filepath.Join(archive, CheckpointsDir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// ConfirmCheckpoint gives a draft its final name, which makes it the checkpoint that a new database starts from. It
// does nothing if the checkpoint is already confirmed, and fails if the checkpoint does not exist.
func ConfirmCheckpoint(archive string, number int64) error {
	path := filepath.Join(archive, CheckpointDir(number))
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	err := disk.Rename(filepath.Dir(path), filepath.Base(path)+draftSuffix, filepath.Base(path))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the archive is missing or older than the database: %s does not exist; mount the archive or put it back, or restore a backup into an empty folder", path)
	}
	return err
}

// restore fills an empty database from a checkpoint, and returns the checkpoint's format.
func restore(ctx context.Context, tx *sql.Tx, define func(ddl string) error, checkpoint string, tables []*schemas.Table, newest int) (format int, err error) {
	file := func(table string) string { return ReadParquet(filepath.Join(checkpoint, table+".parquet")) }
	if format, err = readFormat(ctx, tx, file("migrations"), newest); err != nil {
		return 0, err
	}
	if err := migrate(define, tables, 0, format); err != nil {
		return 0, err
	}
	return format, eachTable(ctx, tx, func(table string) error {
		_, err := tx.ExecContext(ctx, fmt.Sprintf("DELETE FROM raw.%s; INSERT INTO raw.%[1]s BY NAME FROM %s", table, file(table)))
		return err
	})
}

// reconcile checks that the database and the archive agree on the latest checkpoint. If a process ended between
// committing a move and confirming its checkpoint, reconcile confirms it. onDisk is the latest confirmed checkpoint in
// the archive.
func reconcile(ctx context.Context, tx *sql.Tx, archive string, onDisk int64) error {
	var taken int64
	if err := tx.QueryRowContext(ctx, `SELECT coalesce(max(number), 0) FROM raw.checkpoints`).Scan(&taken); err != nil || taken == onDisk {
		return err
	}
	if taken < onDisk {
		return fmt.Errorf("the database is older than the archive; %w", ErrDamaged)
	}
	return ConfirmCheckpoint(archive, taken)
}

func eachTable(ctx context.Context, tx *sql.Tx, visit func(string) error) error {
	return ForEachRow(ctx, tx, `SELECT table_name FROM duckdb_tables() WHERE schema_name = 'raw' ORDER BY table_name`, func(rows *sql.Rows) error {
		var table string
		if err := rows.Scan(&table); err != nil {
			return err
		}
		return visit(table)
	})
}
