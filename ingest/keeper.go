package ingest

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/archive"
	"github.com/gpudyno/gpudyno/ingest/internal/disk"
	"github.com/gpudyno/gpudyno/ingest/internal/eventlog"
	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

const (
	keepEvery = 5 * time.Second
	// A move is due at so many rows, or bytes of the log. DuckDB keeps what it has written in memory, so the rows bound that.
	// They are three minutes of 10,000 GPUs, and make a file of about 120 MB.
	moveRows  = 2_000_000
	moveBytes = 1 << 30
	// settleFor spaces the moves that nothing presses for, and is how long a query may go on reading files that a move has replaced.
	settleFor = time.Minute
	// leadsFor is how long a hub may be silent before the next takes its turn.
	leadsFor = 6 * keepEvery
)

// keeper moves rows to the archive when that is due, and trims the log behind them.
type keeper struct {
	*Pipeline
	me       eventlog.Hub
	limits   map[string]archive.Limit
	maxBytes int64
	// since is when the folder was first served.
	since time.Time
	// every is the longest that a row waits for its move, and patience how long a silent replica is waited for.
	every, patience time.Duration
	hubs            atomic.Pointer[[]eventlog.Hub]

	tried, swept time.Time
	failed       error
	// missing says that a file of the archive is gone.
	missing bool
	// leftRows did not show at the last move, and are written again by the next.
	leftRows int64
}

func newKeeper(p *Pipeline) (k *keeper, err error) {
	r := p.options.Retention
	k = &keeper{Pipeline: p, limits: r.limits(), every: cmp.Or(r.ArchiveAfter, 6*time.Hour), patience: cmp.Or(r.ReplicaPatience, day)}
	// Rows age out by the file, so a file must be short beside their age.
	for _, limit := range k.limits {
		k.every = min(k.every, cmp.Or(limit.Age, Forever)/4)
	}
	total, _, err := disk.Space(p.folder.dir)
	if k.maxBytes = cmp.Or(r.MaxBytes, total/2); err != nil {
		return nil, err
	}
	if k.me.Host, err = os.Hostname(); err != nil {
		return nil, err
	}
	if k.me.ID, err = p.folder.id(); err != nil {
		return nil, err
	}
	info, err := os.Stat(p.folder.path(idFile))
	if err != nil {
		return nil, err
	}
	k.since = info.ModTime()
	return k, nil
}

func (p *Pipeline) archive() archive.Archive {
	return archive.Archive{DB: p.DB(), Dir: p.folder.path(archiveDir), Site: p.folder.site}
}

func (p *Pipeline) holdArchive(ctx context.Context) (release func(), err error) {
	select {
	case p.upkeep <- struct{}{}:
		return func() { <-p.upkeep }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Leads reports whether it is this hub's turn to do what only one of several replicas should.
func (p *Pipeline) Leads() bool {
	hubs := p.replicas()
	first := slices.IndexFunc(hubs, func(h eventlog.Hub) bool { return h.Silent < leadsFor })
	return first < 0 || hubs[first].ID > p.keeper.me.ID
}

// replicas lists the other hubs by id.
func (p *Pipeline) replicas() []eventlog.Hub {
	if p.keeper == nil || p.keeper.hubs.Load() == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(*p.keeper.hubs.Load()), func(h eventlog.Hub) bool { return h.ID == p.keeper.me.ID })
}

func (k *keeper) work(ctx context.Context) {
	for going := true; going; going = sleep(ctx, min(keepEvery, k.every)) {
		// While ingest is in trouble, that is the cause to tell, and its replicas should take over.
		if k.Trouble() != nil {
			continue
		}
		if err := k.round(ctx); ctx.Err() == nil && !errors.Is(err, ErrUnavailable) {
			k.note(&k.health.upkeep, "archiving", err)
		}
	}
}

func (k *keeper) round(ctx context.Context) error {
	bulk, err := k.events.Look(ctx, eventlog.Bulk)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	select {
	case k.upkeep <- struct{}{}:
		defer func() { <-k.upkeep }()
	default:
		// A rebuild reads the log from the checkpoint on, which is as far as the others have been told.
		return k.meet(ctx)
	}
	tended := k.tend(ctx, bulk)
	state, err := k.archive().State(ctx)
	if err == nil {
		err = k.archive().Confirm(ctx)
	}
	if err != nil {
		return err
	}
	at := state.Positions[bulk.ID]
	k.me.CreatedNS, k.me.Sequence, k.me.Arrived = bulk.ID.CreatedNS, at.Sequence, at.Arrived
	if err := k.meet(ctx); err != nil {
		return err
	}
	if bulk, err = k.events.Look(ctx, eventlog.Bulk); err == nil {
		err = bulk.Trim(ctx, *k.hubs.Load())
	}
	return cmp.Or(tended, err)
}

func (k *keeper) meet(ctx context.Context) error {
	hubs, err := k.events.Meet(ctx, k.me, k.patience)
	if err == nil {
		k.hubs.Store(&hubs)
	}
	return err
}

// tend removes the files that are no longer needed, and moves rows if that is due.
func (k *keeper) tend(ctx context.Context, bulk eventlog.Stream) error {
	state, err := k.archive().State(ctx)
	if err != nil {
		return err
	}
	settle := min(settleFor, k.every)
	if k.failed != nil && time.Since(k.tried) < settle {
		return k.failed
	}
	// Where all else fills the folder, emptying the archive would not mend that.
	policy := archive.Policy{Tables: k.limits, Since: k.since, Bytes: max(1, k.maxBytes/4, k.maxBytes-k.folder.besideArchive(state.Number))}
	due, err := k.due(ctx, bulk, state, policy, time.Since(state.Taken) >= settle)
	if err != nil {
		return err
	}
	if due || time.Since(state.Taken) >= settle && time.Since(k.swept) >= settle {
		if k.missing, err = k.archive().Sweep(ctx); err != nil {
			return err
		}
		k.swept = time.Now()
	}
	if !due {
		return nil
	}
	if err := k.warnOfRoom(ctx, policy); err != nil {
		return err
	}
	r := k.run.Load()
	rows := r.bulkRows.Load()
	k.failed = k.archive().Move(ctx, policy)
	if k.tried = time.Now(); k.failed != nil {
		// Its files may be what fills the disk.
		_, err = k.archive().Sweep(ctx)
		return cmp.Or(k.failed, err)
	}
	k.missing = false
	r.bulkRows.Add(-rows)
	r.moved.Store(true)
	return k.DB().QueryRowContext(ctx, `SELECT (SELECT count(*) FROM raw.gpu_ops) + (SELECT count(*) FROM raw.host_ops)`).Scan(&k.leftRows)
}

// warnOfRoom tells of the files that will go for --max-disk alone.
func (k *keeper) warnOfRoom(ctx context.Context, policy archive.Policy) error {
	files, err := store.Files(ctx, k.DB())
	kept := len(policy.Keep(files, time.Now()))
	policy.Bytes = 0
	if early := len(policy.Keep(files, time.Now())) - kept; early > 0 {
		k.log.Warn("the archive's oldest files go before their age, to keep within --max-disk", "files", early)
	}
	return err
}

func (k *keeper) due(ctx context.Context, bulk eventlog.Stream, state archive.State, policy archive.Policy, settled bool) (bool, error) {
	r := k.run.Load()
	if r.failure() != nil || r.streams[eventlog.Bulk].id != bulk.ID {
		return false, nil
	}
	stored, archived := r.streams[eventlog.Bulk].stored.Load(), state.Positions[bulk.ID]
	if from := max(archived.Sequence, max(bulk.FirstSeq, 1)-1); stored > from {
		bytes := float64(bulk.Bytes) * float64(stored-from) / float64(max(bulk.Msgs, 1))
		if bytes >= float64(min(moveBytes, cmp.Or(bulk.MaxBytes, 4*moveBytes)/4)) || r.bulkRows.Load() >= max(moveRows, k.leftRows) {
			return true, nil
		}
	}
	if !settled {
		return false, nil
	}
	files, err := store.Files(ctx, k.DB())
	if err != nil {
		return false, err
	}
	// Where moves are frequent, what has aged can wait for the next.
	tooMany := len(policy.Keep(files, time.Now().Add(-k.every))) < len(files)
	if k.missing || state.Outdated || tooMany {
		return true, nil
	}
	return k.overdue(ctx, state)
}

// overdue reports whether a row has waited for too long.
func (k *keeper) overdue(ctx context.Context, state archive.State) (bool, error) {
	if time.Since(state.Taken) < k.every {
		return false, nil
	}
	for _, table := range store.ArchivedTables() {
		if table.Rollup {
			continue
		}
		query := fmt.Sprintf(`SELECT 1 FROM raw.%s WHERE arrived < %s LIMIT 1`, table.Name, store.Timestamp(time.Now().Add(-k.every)))
		if err := k.DB().QueryRowContext(ctx, query).Scan(new(int)); !errors.Is(err, sql.ErrNoRows) {
			return err == nil, err
		}
	}
	return false, nil
}
