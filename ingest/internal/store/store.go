// Package store keeps the tables in a DuckDB file. Everything in the file can be rebuilt from the archive and the log.
//
// Events are appended to tables in the schema raw. Users query views of the same names, which join each raw table to
// raw.shown, the list of visible sources. sql/0001_bookkeeping.sql describes raw.shown and the other internal tables.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"embed"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/gpudyno/gpudyno/ingest/internal/disk"
	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
)

//go:embed sql
var files embed.FS

// script returns the text of an embedded SQL file.
func script(name string) string {
	text, err := files.ReadFile("sql/" + name)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// settings apply to every connection, including users' queries. DuckDB's file cache is off because the operating system
// already caches the archive's files. async_threads is 0 because, with separate threads for writing, DuckDB 2.0 can
// deadlock when a COPY fails halfway.
const settings = `
	SET GLOBAL TimeZone = 'UTC';
	SET async_threads = 0;
	SET autoinstall_known_extensions = false;
	SET autoload_known_extensions = false;
	SET enable_external_file_cache = false;
	SET max_temp_directory_size = '%dB';
	SET allowed_directories = [%s, %s];
	SET enable_external_access = false;
	SET lock_configuration = true`

// Options configures a Store.
type Options struct {
	// Scratch and Archive are the only folders that SQL statements can access.
	Scratch, Archive string
	// MemoryBytes limits DuckDB's memory. Zero keeps DuckDB's default.
	MemoryBytes int64
	// ManualVacuum makes DuckDB merge small row groups only when Vacuum is called. Otherwise DuckDB merges them during
	// commits, which can delay a fleet's samples by a second or more.
	ManualVacuum bool
	// DiskFull makes the store write as little as it can. All changes stay in the WAL. The bulk rows of deleted runs
	// are left for the next move to remove, because deleting them would take WAL space for each row.
	DiskFull bool
	// OneThread starts DuckDB with one thread instead of one for each core, and without direct.RareOptimizers.
	OneThread bool
	// CheckView decides which saved views work. Without it, none does.
	CheckView ViewCheck
}

// Flushing the WAL into the database file takes at least minFileBytes however few rows there are, and a flush that
// fails uses up the remaining disk space. So with less than LowSpaceBytes free, Close flushes only if that is sure
// to gain space.
const (
	LowSpaceBytes = 16 << 20
	minFileBytes  = 3 << 20
)

// Store is an open database and its single writer. Only one goroutine may call its methods; others query through a
// Pool.
type Store struct {
	db        *sql.DB
	connector driver.Connector
	path      string
	// lowSpace and diskFull describe the disk at the time when the store was opened.
	lowSpace, diskFull bool
	checkView          ViewCheck

	writer    *connection
	appenders map[*schemas.Table]*appender
	progress
	txn     *transaction
	rejects rejectTotals
}

// Open opens the database at path, and migrates it to the current format. A new database is first filled from the
// archive's checkpoint, if there is one.
func Open(ctx context.Context, path string, options Options) (*Store, error) {
	s := &Store{path: path, diskFull: options.DiskFull, checkView: options.CheckView, appenders: map[*schemas.Table]*appender{}}
	if err := s.open(ctx, path, options); err != nil {
		return nil, errors.Join(fmt.Errorf("open database %q: %w", path, err), s.Close())
	}
	return s, nil
}

// ErrDamaged matches the error for a database that can only be fixed by rebuilding it.
var ErrDamaged = errors.New("if it is damaged, `gpudyno rebuild` renames it and rebuilds the tables from the log and the archive")

func (s *Store) open(ctx context.Context, path string, options Options) (err error) {
	_, free, err := disk.Space(filepath.Dir(path))
	if err != nil {
		return err
	}
	if s.connector, err = duckdb.NewConnector(path, nil); disk.IsFull(err) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w; %w", err, ErrDamaged)
	}
	s.db = sql.OpenDB(s.connector)
	if err := disk.MakePrivate(path); err != nil {
		return err
	}
	// Queries may spill to at most half of the free space, so that ingest does not run out.
	setUp := fmt.Sprintf(settings, free/2, direct.Quote(options.Scratch), direct.Quote(options.Archive))
	if options.MemoryBytes > 0 {
		setUp = fmt.Sprintf("SET memory_limit = '%dB'; %s", options.MemoryBytes, setUp)
	}
	if options.ManualVacuum {
		setUp = "SET max_vacuum_tasks = 0; SET allowed_configs = ['max_vacuum_tasks'];" + setUp
	} else {
		// Outside a serving hub, a report may change these.
		setUp = "SET allowed_configs = ['threads', 'disabled_optimizers'];" + setUp
	}
	if options.OneThread {
		setUp = "SET threads = 1; SET disabled_optimizers = " + direct.Quote(direct.RareOptimizers) + ";" + setUp
	}
	if s.lowSpace = free < LowSpaceBytes || s.diskFull; s.lowSpace {
		setUp = "PRAGMA disable_checkpoint_on_shutdown;" + setUp
	}
	if s.diskFull {
		setUp = "SET wal_autocheckpoint = '1TB';" + setUp
	}
	if _, err := s.db.ExecContext(ctx, setUp); err != nil {
		return err
	}
	if err := prepare(ctx, s.db, options.Archive, schemas.Tables(), schemas.Version); err != nil {
		return err
	}
	if s.writer, err = connect(path); err != nil {
		return err
	}
	if err := s.restoreOwnViews(ctx); err != nil {
		return err
	}
	return s.loadProgress(ctx)
}

// Ping returns an error if DuckDB has invalidated the database, which an idle writer would not otherwise notice.
func (s *Store) Ping() error {
	_, err := s.writer.exec("SELECT count(*) FROM raw.migrations")
	return err
}

// FlushWAL writes all committed changes from the WAL into the database file. DuckDB calls this a checkpoint, but in
// this package that word means the archive's checkpoint.
func (s *Store) FlushWAL() error {
	_, err := s.writer.exec("CHECKPOINT")
	return err
}

// Vacuum merges the small row groups of a store opened with ManualVacuum, which is quick while the store has few rows.
// Call it right after a commit, because DuckDB does nothing if the WAL has no new changes. Vacuum reports whether it
// ran; a commit on another connection can prevent that.
func (s *Store) Vacuum() (ran bool, err error) {
	if _, err := s.writer.exec("RESET max_vacuum_tasks"); err != nil {
		return false, err
	}
	flushErr := s.FlushWAL()
	_, err = s.writer.exec("SET max_vacuum_tasks = 0")
	return flushErr == nil, err
}

// Close discards the open transaction, and closes the database.
func (s *Store) Close() error {
	for _, a := range s.appenders {
		a.destroy()
	}
	if s.writer != nil {
		s.writer.close()
	}
	if s.db == nil {
		return nil
	}
	if wal := disk.Used(s.path + ".wal"); s.lowSpace && !s.diskFull && wal > minFileBytes {
		if _, free, err := disk.Space(s.path); err == nil && free > wal {
			_, _ = s.db.ExecContext(context.Background(), "CHECKPOINT") // on failure, the WAL still has every commit
		}
	}
	return s.db.Close()
}
