package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gpudyno/gpudyno/ingest/internal/disk"
	"github.com/gpudyno/gpudyno/schemas"
)

// A checkpoint is a copy of the database, a Parquet file a table, taken as its rows of samples and timelines
// move to the archive. With the archive's other files it stands for the log up to the positions in it.
const (
	// Checkpoints is their folder in the archive. Readers of Hive tables pass over such a name.
	Checkpoints = "_checkpoints"
	// draft ends the name of a checkpoint until the transaction that took it has committed.
	draft = ".draft"
)

// Checkpoint is the folder of one, within the archive. They are numbered from 1.
func Checkpoint(number int64) string { return fmt.Sprintf("%s/%06d", Checkpoints, number) }

func latestCheckpoint(archive string) (latest int64, err error) {
	entries, err := os.ReadDir(filepath.Join(archive, Checkpoints))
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

// DraftCheckpoint writes what tx sees. Once tx has committed, ConfirmCheckpoint follows.
func DraftCheckpoint(ctx context.Context, tx *sql.Tx, archive string, number int64) error {
	name := Checkpoint(number) + draft
	if err := os.MkdirAll(filepath.Join(archive, name), 0o700); err != nil {
		return err
	}
	return eachTable(ctx, tx, func(table string) error {
		file := filepath.Join(name, table+".parquet")
		if _, err := tx.ExecContext(ctx, "COPY raw."+table+" TO "+Quote(filepath.Join(archive, file))+" (COMPRESSION zstd)"); err != nil {
			return err
		}
		return disk.Sync(archive, file)
	})
}

// ConfirmCheckpoint makes a draft the checkpoint that new tables start from, unless it is already.
func ConfirmCheckpoint(archive string, number int64) error {
	path := filepath.Join(archive, Checkpoint(number))
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return disk.Rename(filepath.Dir(path), filepath.Base(path)+draft, filepath.Base(path))
}

// restore fills an empty database, and returns the format that it then has.
func restore(ctx context.Context, tx *sql.Tx, checkpoint string, tables []*schemas.Table, newest int) (format int, err error) {
	file := func(table string) string { return ReadParquet(filepath.Join(checkpoint, table+".parquet")) }
	if format, err = formatIn(ctx, tx, file("migrations"), newest); err != nil {
		return 0, err
	}
	if err := migrate(ctx, tx, tables, 0, format); err != nil {
		return 0, err
	}
	return format, eachTable(ctx, tx, func(table string) error {
		_, err := tx.ExecContext(ctx, fmt.Sprintf("DELETE FROM raw.%s; INSERT INTO raw.%[1]s BY NAME FROM %s", table, file(table)))
		return err
	})
}

// reconcile makes sure that database and archive belong together, and returns their checkpoint.
func reconcile(ctx context.Context, tx *sql.Tx, archive string, onDisk int64) (taken int64, err error) {
	if err := tx.QueryRowContext(ctx, `SELECT coalesce(max(number), 0) FROM raw.checkpoints`).Scan(&taken); err != nil || taken == onDisk {
		return taken, err
	}
	if taken < onDisk {
		return 0, fmt.Errorf("it is older than the archive beside it; %w", ErrDamaged)
	}
	if err := ConfirmCheckpoint(archive, taken); err != nil {
		return 0, fmt.Errorf("its archive is missing, or older than it: %w; mount the archive, or restore a backup into an empty folder", err)
	}
	return taken, nil
}

func eachTable(ctx context.Context, tx *sql.Tx, visit func(string) error) error {
	return Each(ctx, tx, `SELECT table_name FROM duckdb_tables() WHERE schema_name = 'raw' ORDER BY table_name`, func(rows *sql.Rows) error {
		var table string
		if err := rows.Scan(&table); err != nil {
			return err
		}
		return visit(table)
	})
}
