package ingest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/ingest/internal/archive"
	"github.com/gpudyno/gpudyno/ingest/internal/disk"
	"github.com/gpudyno/gpudyno/ingest/internal/eventlog"
	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

const (
	// Garbage in the log is worth a move once it is at least one in garbageDivisor of the messages since the last move.
	garbageDivisor = 10
	// minTrimBytes is the size below which the permanent stream is not trimmed.
	minTrimBytes = 256 << 10
	// A rebuilt database takes up to about databaseFactor times the size of its checkpoint, and up to walFactor times
	// that size while it is being filled.
	databaseFactor = 4
	walFactor      = 20
)

// ReclaimSpace frees the disk space taken by deleted runs, duplicate imports and killed imports. It is for a folder
// that no hub serves; in a hub, the archiver does this. An unfinished import counts as killed if it has sent nothing
// since before killedBefore. If killedBefore is zero, none does.
func (p *Pipeline) ReclaimSpace(ctx context.Context, killedBefore time.Time) error {
	unlock, err := p.lockArchiveAndSync(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	state, err := p.archive().State(ctx)
	if err != nil {
		return err
	}
	if killedBefore, err = p.killedImportCutoff(ctx, killedBefore, 0); err != nil {
		return err
	}
	shouldReclaim, err := p.hasGarbage(ctx, state, killedBefore)
	if err != nil {
		return err
	}
	if !shouldReclaim {
		if _, err := os.Stat(p.archive().Dir); state.Number == 0 && errors.Is(err, fs.ErrNotExist) {
			return nil // no move has ever begun, so there is nothing to sweep
		}
		return p.sweepIfIdle(ctx)
	}
	if err := p.reclaim(ctx, archive.Policy{AbandonImportsBefore: killedBefore}); err != nil {
		return err
	}
	return p.shrinkDatabase(ctx, 0)
}

// hasGarbage reports whether the folder holds enough data that will never be visible to be worth reclaiming.
func (p *Pipeline) hasGarbage(ctx context.Context, state archive.State, killedBefore time.Time) (bool, error) {
	garbage, err := p.archive().FindGarbage(ctx, state, killedBefore)
	if err != nil || garbage.Rows {
		return garbage.Rows, err
	}
	if lost, err := p.unfinishableImports(ctx, uuid.Nil); err != nil || len(lost) > 0 {
		return len(lost) > 0, err
	}
	in := p.ingester.Load()
	if in.skippedRows.Load() {
		return true, nil
	}
	var recent int64
	for _, read := range in.streams {
		recent += int64(read.stored.Load() - state.Positions[read.id].Sequence)
	}
	return garbage.Messages > 0 && garbage.Messages*garbageDivisor >= recent, nil
}

// move moves rows to the archive, and logs what the move removed. The caller must hold archiveLock.
func (p *Pipeline) move(ctx context.Context, policy archive.Policy) error {
	a := p.archive()
	// A store that was opened for a full disk gets no new measurements. Hold storeMu during the move, so that the store
	// is not replaced by one that does.
	if p.storeMu.Lock(); p.storeForFullDisk {
		a.NoNewRows = true
		defer p.storeMu.Unlock()
	} else {
		p.storeMu.Unlock()
	}
	report, err := a.Move(ctx, policy)
	if err != nil {
		// Delete the failed move's files now, since they may be what filled the disk.
		return errors.Join(err, p.archive().ClearLeftovers(ctx))
	}
	for _, line := range report.Dropped {
		p.log.Info(line)
	}
	// Only a hub logs deleted runs. Without a hub, the command that deleted them has already told the user.
	if p.archiver != nil {
		for _, line := range report.Deleted {
			p.log.Info(line)
		}
	}
	return nil
}

// idle reports whether no query is running.
func (p *Pipeline) idle() bool { return p.DB().Stats().InUse == 0 }

// sweepIfIdle deletes the files that moves have replaced, unless a running query might still read them. On a full disk
// it deletes them regardless.
func (p *Pipeline) sweepIfIdle(ctx context.Context) error {
	if !p.idle() && !p.diskIsFull() {
		return nil
	}
	return p.archive().Sweep(ctx)
}

// reclaim moves all visible rows to the archive, deletes the replaced files, and trims the log. The caller must hold
// archiveLock.
func (p *Pipeline) reclaim(ctx context.Context, policy archive.Policy) error {
	if p.ingester.Load().deferring {
		if err := p.abandonImports(ctx, uuid.Nil); err != nil {
			return err
		}
		// A new ingester skips the deferred messages of deleted runs and abandoned imports. That advances the position,
		// so those messages can be trimmed from the log.
		if err := p.restartAndSync(ctx); err != nil {
			return err
		}
	}
	if p.diskIsFull() {
		if err := p.folder.reserve().Release(); err != nil {
			return err
		}
	}
	err := p.move(ctx, policy)
	if disk.IsFull(err) {
		if err = p.freeSpaceForMove(ctx, err); err == nil {
			err = p.move(ctx, policy)
		}
	}
	if err != nil {
		return errors.Join(err, p.folder.reserve().Adjust())
	}
	p.ingester.Load().skippedRows.Store(false)
	if err := p.sweepIfIdle(ctx); err != nil {
		return err
	}
	state, err := p.archive().State(ctx)
	if err != nil {
		return err
	}
	return p.trimOwnLog(ctx, state.Positions)
}

// freeSpaceForMove is called when a move has failed on a full disk. It frees, before the move, the space that is
// normally freed after it. That includes trimming the log, so until a move succeeds the database holds the only copy of
// its rows. Rebuild handles that case by archiving the rows first.
func (p *Pipeline) freeSpaceForMove(ctx context.Context, failure error) error {
	if err := p.checkDisk(failure); err != nil {
		return err
	}
	if err := p.restartAndSync(ctx); err != nil {
		return err
	}
	if err := p.folder.reserve().Release(); err != nil {
		return err
	}
	if err := p.archive().DeleteFilesOfDeletedRuns(ctx); err != nil {
		return err
	}
	stored, err := store.Positions(ctx, p.DB(), "raw.positions ORDER BY commit")
	if err != nil {
		return err
	}
	return p.trimOwnLog(ctx, stored)
}

// ownsLog reports whether the log is embedded, and no other hub reads it.
func (p *Pipeline) ownsLog(ctx context.Context) (bool, error) {
	if p.broker == nil {
		return false, nil
	}
	id, err := p.folder.readID()
	if err != nil {
		return false, err
	}
	shared, err := p.events.HasOtherHubs(ctx, id)
	return !shared, err
}

// trimOwnLog trims both streams up to the given positions. It leaves an external or shared log alone, because the hubs'
// archivers trim that.
func (p *Pipeline) trimOwnLog(ctx context.Context, upTo map[store.Stream]store.Position) error {
	if own, err := p.ownsLog(ctx); err != nil || !own {
		return err
	}
	for _, class := range eventlog.Classes() {
		stream, err := p.events.Lookup(ctx, class)
		if err != nil {
			return err
		}
		if class == eventlog.Permanent && stream.Bytes < minTrimBytes {
			continue
		}
		at := upTo[stream.ID]
		if err := stream.Trim(ctx, []eventlog.Hub{{CreatedNS: stream.ID.CreatedNS, Sequence: at.Sequence, Arrived: at.Arrived}}); err != nil {
			return err
		}
	}
	return nil
}

// shrinkDatabase replaces the database with a rebuilt one, if that would save more than minSaving bytes. DuckDB reuses
// the free blocks in its file, but never returns them to the file system. The caller must hold archiveLock, and must
// have just called reclaim.
func (p *Pipeline) shrinkDatabase(ctx context.Context, minSaving int64) error {
	state, err := p.archive().State(ctx)
	if err != nil {
		return err
	}
	checkpoint := p.folder.checkpointBytes(state.Number)
	// Swapping the databases interrupts running queries, which is justified only if the folder has no space.
	maySwap := func() bool { return p.idle() || p.SpaceError() != nil }
	_, free, err := disk.Space(p.folder.dir)
	switch size := p.folder.databaseBytes(); {
	case err != nil || size <= databaseFactor*checkpoint+minSaving || !maySwap():
	case free > store.LowSpaceBytes+walFactor*checkpoint:
		err = p.rebuild(ctx, maySwap)
	case free+size > walFactor*checkpoint:
		err = p.dropDatabase(ctx)
	}
	if p.diskIsFull() {
		// Space may have been freed, so do not wait for diskRetryDelay before trying to write again.
		p.space.mu.Lock()
		p.space.failedAt = time.Time{}
		p.space.mu.Unlock()
		if err := p.checkDisk(nil); err != nil {
			return err
		}
	}
	if in := p.ingester.Load(); in.ended() || in.deferring != p.mustDefer() {
		err = errors.Join(err, p.restartAndSync(ctx))
	}
	if err != nil {
		return fmt.Errorf("shrink the database: %w", err)
	}
	return p.folder.reserve().Adjust()
}

// dropDatabase deletes the database. It is for a disk with no space to build a second one beside it. The next ingester
// starts a new database from the checkpoint that the preceding move wrote.
func (p *Pipeline) dropDatabase(ctx context.Context) error {
	if err := p.archive().ConfirmCheckpoint(ctx); err != nil {
		return err
	}
	p.storeMu.Lock()
	defer p.storeMu.Unlock()
	p.ingester.Load().stop()
	if err := p.closeStore(); err != nil {
		return err
	}
	return p.folder.removeDatabase(databaseFile)
}
