package archive

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

// VersionedFile is a file of the archive with a text that changes whenever its visible rows do.
type VersionedFile struct {
	store.File
	Version string
}

// VisibleFiles lists the files that may have visible rows, oldest first, whether or not they are intact.
func VisibleFiles(ctx context.Context, tx *sql.Tx) (visible []VersionedFile, err error) {
	files, err := store.Files(ctx, tx)
	if err != nil {
		return nil, err
	}
	deleted, err := deletedRuns(ctx, tx)
	if err != nil {
		return nil, err
	}
	// Only the sources of runs stop being visible, and they never return, so their number tells each state from the others.
	runs, err := store.QueryStrings(ctx, tx, `SELECT run_id::VARCHAR FROM raw.members
		WHERE run_id IS NOT NULL AND (run_id IN (FROM raw.deleted) OR source_id IN (FROM raw.expired))`)
	hiddenOf := map[string]int{}
	for _, run := range runs {
		hiddenOf[run]++
	}
	for _, f := range files {
		hidden := 0
		if f.ContentsUnknown {
			hidden = len(runs)
		}
		for _, run := range f.Runs {
			hidden += hiddenOf[run]
		}
		if !deleted.coversFile(f) {
			visible = append(visible, VersionedFile{f, fmt.Sprint(f.Path, f.Rows, f.Bytes, f.First.UnixMicro(), f.Last.UnixMicro(), hidden)})
		}
	}
	return visible, err
}
