// Package archive moves samples and timelines from the database to Parquet files, and ages them out.
//
// A move is one transaction beside ingest: it writes the rows that it sees to files, deletes them, and points the views at the
// files. With them it writes a checkpoint of all else, so that the archive stands for the log up to the positions that it saw.
package archive

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

// Archive is a folder of files with the database that lists them. One goroutine at a time may change it.
type Archive struct {
	DB        *sql.DB
	Dir, Site string
}

// State describes the latest checkpoint. Its Number is 0 before the first.
type State struct {
	Number int64
	Taken  time.Time
	// Outdated says that it keeps rows of a deleted run, or that a gap has made the log unfit to follow it.
	Outdated  bool
	Positions map[store.Stream]store.Position
}

// State reads it from the database.
func (a Archive) State(ctx context.Context) (State, error) {
	s := State{Positions: map[store.Stream]store.Position{}}
	var taken sql.NullTime
	err := a.DB.QueryRowContext(ctx, `SELECT coalesce(max(number), 0), max(taken),
		coalesce(max(deletions) < (SELECT count(*) FROM raw.deletions), false) OR coalesce(max(gaps), 0) < (SELECT count(*) FROM raw.gaps)
		FROM raw.checkpoints`).Scan(&s.Number, &taken, &s.Outdated)
	if s.Taken = taken.Time; err != nil {
		return s, err
	}
	return s, store.Each(ctx, a.DB, `FROM raw.archived_positions`, func(rows *sql.Rows) error {
		var at store.Position
		err := rows.Scan(&at.Stream.Name, &at.Stream.CreatedNS, &at.Sequence, &at.Arrived)
		s.Positions[at.Stream] = at
		return err
	})
}

// Confirm finishes a move that failed after its commit.
func (a Archive) Confirm(ctx context.Context) error {
	state, err := a.State(ctx)
	if err != nil || state.Number == 0 {
		return err
	}
	return store.ConfirmCheckpoint(a.Dir, state.Number)
}

// Contents lists the files that belong to the archive, the checkpoint's last.
func (a Archive) Contents(ctx context.Context) (paths []string, err error) {
	files, err := store.Files(ctx, a.DB)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		paths = append(paths, f.Path)
	}
	state, err := a.State(ctx)
	if err != nil || state.Number == 0 {
		return paths, err
	}
	tables, err := os.ReadDir(filepath.Join(a.Dir, store.Checkpoint(state.Number)))
	for _, table := range tables {
		paths = append(paths, filepath.Join(store.Checkpoint(state.Number), table.Name()))
	}
	return paths, err
}

// Sweep removes the files that no longer belong: those that aged out or were replaced, and those of a move that failed. It reports
// whether one that belongs is missing or damaged. A query that began before the last move may still want the former.
func (a Archive) Sweep(ctx context.Context) (missing bool, err error) {
	if err := a.Confirm(ctx); err != nil {
		return false, err
	}
	paths, err := a.Contents(ctx)
	if err != nil {
		return false, err
	}
	wanted := map[string]bool{}
	for _, path := range paths {
		wanted[path] = true
	}
	tops := []string{store.Checkpoints}
	for _, table := range store.ArchivedTables() {
		tops = append(tops, filepath.Dir(a.partition(table.Name, time.Time{})))
	}
	var folders []string
	for _, top := range tops {
		err := fs.WalkDir(os.DirFS(a.Dir), top, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir():
				folders = append(folders, path)
			case wanted[path]:
				delete(wanted, path)
			case strings.HasSuffix(path, ".parquet"):
				return os.Remove(filepath.Join(a.Dir, path))
			}
			return nil
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	for _, folder := range slices.Backward(folders) {
		_ = os.Remove(filepath.Join(a.Dir, folder)) // fails unless it is empty
	}
	files, err := store.Files(ctx, a.DB)
	return len(wanted) > 0 || slices.ContainsFunc(files, func(f store.File) bool { return !f.Whole(a.Dir) }), err
}

func (a Archive) partition(table string, day time.Time) string {
	return filepath.Join(table, "site="+a.Site, "day="+day.UTC().Format(time.DateOnly))
}
