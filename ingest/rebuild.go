package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/gpudyno/gpudyno/ingest/internal/archive"
	"github.com/gpudyno/gpudyno/ingest/internal/disk"
	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

var errLacking = errors.New("the log and the archive lack some of what the tables hold")

// Rebuild makes new tables from the archive and the log, while the old ones go on with ingest and queries. The new
// ones take their place once they hold every batch that those do. What the log has lost goes by way of the archive.
func (p *Pipeline) Rebuild(ctx context.Context) error {
	release, err := p.holdArchive(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := p.Sync(ctx); err != nil {
		return err
	}
	if err = p.rebuild(ctx); errors.Is(err, errLacking) {
		if err = p.archive().Move(ctx, archive.Policy{}); err == nil {
			err = p.rebuild(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("rebuild: %w; the old tables are kept", errors.Join(err, p.folder.remove(rebuiltFile)))
	}
	return p.Sync(ctx)
}

func (p *Pipeline) rebuild(ctx context.Context) error {
	if err := errors.Join(p.folder.remove(rebuiltFile), p.archive().Confirm(ctx)); err != nil {
		return err
	}
	fresh, err := p.openDatabase(ctx, rebuiltFile)
	if err != nil {
		return err
	}
	if err := p.catchUp(ctx, fresh); err != nil {
		return errors.Join(err, fresh.Close())
	}
	// The supervisor starts the next run, on whichever database is there once this lets go.
	p.writer.Lock()
	defer p.writer.Unlock()
	if err := errors.Join(p.overtake(ctx, fresh), fresh.Close()); err != nil {
		return err
	}
	if err := errors.Join(p.closeStore(), os.RemoveAll(p.folder.path(databaseFile+walSuffix))); err != nil {
		return err
	}
	return disk.Rename(p.folder.dir, rebuiltFile, databaseFile)
}

// overtake stops ingest into the old tables, and brings the new ones at least as far.
func (p *Pipeline) overtake(ctx context.Context, fresh *store.Store) error {
	r := p.run.Load()
	if r.stop(); p.store == nil || r.broken {
		return ErrUnavailable
	}
	if err := p.catchUp(ctx, fresh); err != nil {
		return err
	}
	if !fresh.Covers(p.store) {
		return errLacking
	}
	return fresh.Compact()
}

func (p *Pipeline) catchUp(ctx context.Context, fresh *store.Store) error {
	// All that it could warn of, the old tables' run has.
	r := newRun(ctx, p.events, fresh, slog.New(slog.DiscardHandler), p.checkBroker)
	err := r.sync(ctx)
	if r.stop(); r.broken {
		return r.err
	}
	return err
}
