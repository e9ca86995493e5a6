package ingest

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/archive"
	"github.com/gpudyno/gpudyno/ingest/internal/eventlog"
	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

// ArchivedTable tells code that keeps a copy of a table where the table's visible rows are.
type ArchivedTable struct {
	Name string
	// Recent is a query for the rows that are in the database. If Rollup is set, it computes them.
	Recent string
	Rollup bool
	// Files has the other rows, oldest first.
	Files []ArchiveFile
}

// ArchiveFile is a file of the archive. It may be missing, and is deleted soon after a move has replaced it.
type ArchiveFile struct {
	// Version differs between files, and changes whenever a file's visible rows do.
	Version string
	Bytes   int64
	// LastArrived is when its newest row arrived. Telemetry is set if it has rows of agents.
	LastArrived time.Time
	Telemetry   bool

	path string
}

// ArchivedTables describes the tables whose rows move to the archive, as a transaction of DB sees them.
func (p *Pipeline) ArchivedTables(ctx context.Context, tx *sql.Tx) (tables []ArchivedTable, err error) {
	files, err := archive.VisibleFiles(ctx, tx)
	byTable := map[string][]ArchiveFile{}
	for _, f := range files {
		byTable[f.Table] = append(byTable[f.Table], ArchiveFile{f.Version, f.Bytes, f.Last, f.HasTelemetry(), filepath.Join(p.folder.path(archiveDir), f.Path)})
	}
	for _, table := range store.ArchivedTables() {
		tables = append(tables, ArchivedTable{table.Name, table.Query, table.Rollup, byTable[table.Name]})
	}
	return tables, err
}

// ReadArchive returns a query for the visible rows in some of a table's files, with the columns of Recent.
func (t ArchivedTable) ReadArchive(files []ArchiveFile) string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.path
	}
	return "(FROM (" + t.Recent + ") LIMIT 0) UNION ALL BY NAME (" + store.VisibleRows(paths) + ")"
}

// Identity says which hub this is, and where its data comes from.
type Identity struct {
	Hub, Host string
	// Log identifies the event log, which replicas share.
	Log int64
	// ReadLogs lists every log that the tables have rows from. For a restored backup, that includes the original's.
	ReadLogs []int64
	// Lost counts the messages that left a log before this hub had stored them.
	Lost int64
}

// Identity returns the identity of a serving hub.
func (p *Pipeline) Identity(ctx context.Context) (Identity, error) {
	if p.archiver == nil {
		return Identity{}, errors.New("no hub serves the data folder")
	}
	stream, err := p.events.Lookup(ctx, eventlog.Permanent)
	if err != nil {
		return Identity{}, err
	}
	self := Identity{Hub: p.archiver.self.ID, Host: p.archiver.self.Host, Log: stream.ID.CreatedNS, ReadLogs: []int64{stream.ID.CreatedNS}}
	positions, err := store.Positions(ctx, p.DB(), "raw.positions")
	for read := range positions {
		self.ReadLogs = append(self.ReadLogs, read.CreatedNS)
	}
	return self, errors.Join(err, p.DB().QueryRowContext(ctx, "SELECT coalesce(sum(messages), 0)::BIGINT FROM raw.gaps").Scan(&self.Lost))
}
