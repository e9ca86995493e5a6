package archive

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

// A file is deleted only if a move has retired it, or started to write it and then failed. A file is never deleted
// just because it is absent from the archive's list: it may belong to someone else, or the list may be wrong.

// journalFile lists the files that the current move has started to write, one on each line.
const journalFile = store.CheckpointsDir + "/writing.txt"

func (a Archive) addToJournal(path string) error {
	if err := os.MkdirAll(filepath.Join(a.Dir, store.CheckpointsDir), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(a.Dir, journalFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(path + "\n")
	return errors.Join(err, file.Close())
}

// recordRetired adds the move's retired files to raw.retired, and removes the entries of files that have since been
// deleted.
func (m *moveTxn) recordRetired() {
	absent := func(path string) bool {
		_, err := os.Lstat(filepath.Join(m.Dir, path))
		return errors.Is(err, fs.ErrNotExist)
	}
	for _, path := range m.queryStrings(`SELECT path FROM raw.retired WHERE NOT away`) {
		if absent(path) {
			m.exec(`DELETE FROM raw.retired WHERE path = $1`, path)
		}
	}
	for _, f := range m.retired {
		m.exec(`INSERT INTO raw.retired VALUES ($1, $2)`, f.Path, absent(f.Path))
	}
}

// ClearLeftovers confirms the latest checkpoint, and then deletes the older checkpoints and any files that a failed
// move wrote. It is safe while queries run, because no query reads those files.
func (a Archive) ClearLeftovers(ctx context.Context) error {
	state, err := a.State(ctx)
	if err == nil && state.Number > 0 {
		err = store.ConfirmCheckpoint(a.Dir, state.Number)
	}
	if err != nil {
		return err
	}
	if err := store.RemoveOtherCheckpoints(a.Dir, state.Number); err != nil {
		return err
	}
	started, err := os.ReadFile(filepath.Join(a.Dir, journalFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	listed, err := store.QueryStrings(ctx, a.DB, `SELECT path FROM raw.archive`)
	if err != nil {
		return err
	}
	// Check the suffix, because a full disk may have truncated the last line.
	unfinished := slices.DeleteFunc(strings.Fields(string(started)), func(path string) bool {
		return !strings.HasSuffix(path, ".parquet") || slices.Contains(listed, path)
	})
	if err := a.deleteFiles(unfinished); err != nil {
		return err
	}
	return os.Remove(filepath.Join(a.Dir, journalFile))
}

// Sweep calls ClearLeftovers, and deletes the retired files. A query that started before the last move fails if it
// still needs a retired file.
func (a Archive) Sweep(ctx context.Context) error {
	if err := a.ClearLeftovers(ctx); err != nil {
		return err
	}
	retired, err := store.QueryStrings(ctx, a.DB, `SELECT path FROM raw.retired ANTI JOIN raw.archive USING (path)`)
	if err != nil {
		return err
	}
	return a.deleteFiles(retired)
}

// DeleteFilesOfDeletedRuns deletes the files that hold only deleted runs, without waiting for a move to retire them. It
// frees space for a move on a full disk.
func (a Archive) DeleteFilesOfDeletedRuns(ctx context.Context) error {
	deleted, err := deletedRuns(ctx, a.DB)
	if err != nil {
		return err
	}
	files, err := store.Files(ctx, a.DB)
	if err != nil {
		return err
	}
	var paths []string
	for _, f := range files {
		if deleted.coversFile(f) {
			paths = append(paths, f.Path)
		}
	}
	if err := a.deleteFiles(paths); err != nil {
		return err
	}
	return a.RefreshViews(ctx)
}

func (a Archive) deleteFiles(paths []string) error {
	for _, path := range paths {
		// Never delete outside the archive. The paths may come from a restored backup, which anyone could have written.
		if !filepath.IsLocal(path) {
			continue
		}
		path = filepath.Join(a.Dir, path)
		if err := os.Remove(path); err == nil {
			_ = syscall.Rmdir(filepath.Dir(path)) // fails unless the folder is empty
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
