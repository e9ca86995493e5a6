package ingest

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/archive"
	"github.com/gpudyno/gpudyno/ingest/internal/disk"
	"github.com/gpudyno/gpudyno/ingest/internal/eventlog"
	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/gpudyno/gpudyno/schemas"
)

// Status gives what can be learnt: a part that does not answer is left out, and named as the trouble.
func (p *Pipeline) Status(ctx context.Context) schemas.HubStatus {
	s := schemas.HubStatus{Site: p.folder.site, Streams: []schemas.StreamStatus{}, Tables: []schemas.TableStatus{}, Replicas: []schemas.Replica{}}
	err := cmp.Or(p.describeLog(ctx, &s), p.describeTables(ctx, &s), p.describeDisk(&s))
	p.health.mu.Lock()
	defer p.health.mu.Unlock()
	if err = cmp.Or(p.health.ingest, p.health.upkeep, err); err != nil {
		s.Trouble = err.Error()
	}
	s.Recoveries = p.health.recoveries
	return s
}

func positive(n int64) schemas.Opt[int64] { return schemas.Opt[int64]{V: n, Valid: n > 0} }

func (p *Pipeline) describeLog(ctx context.Context, s *schemas.HubStatus) (full error) {
	for _, class := range eventlog.Classes() {
		stream, err := p.events.Look(ctx, class)
		if err != nil {
			return err
		}
		after := func(sequence uint64) int64 { return min(max(0, int64(stream.LastSeq-sequence)), int64(stream.Msgs)) }
		status := schemas.StreamStatus{Name: stream.ID.Name, Replicas: int64(stream.Replicas), Messages: int64(stream.Msgs), Bytes: int64(stream.Bytes), LimitBytes: positive(stream.MaxBytes)}
		if read := p.run.Load().streams[class]; read != nil && read.id == stream.ID {
			status.Waiting = schemas.Some(after(read.stored.Load()))
		}
		if s.Streams = append(s.Streams, status); stream.MaxBytes > 0 && status.Bytes > stream.MaxBytes-leastLogBytes/4 {
			full = errors.New("stream " + status.Name + " is full, so collectors must wait; `serve` trims it once each hub that reads it has archived it")
		}
		if class == eventlog.Bulk {
			for _, hub := range p.replicas() {
				s.Replicas = append(s.Replicas, schemas.Replica{ID: hub.ID, Host: hub.Host, SilentS: hub.Silent.Seconds(), HeldMessages: after(hub.Sequence)})
			}
		}
	}
	return full
}

// A source's closing event counts its batches, so the highest number stored is as many as it is known to have made.
// Those that an unfinished import lacks are no loss, as it does not show.
const lossesSQL = `SELECT
	(SELECT coalesce(sum(dropped), 0) FROM main.sources WHERE status NOT IN ('duplicate', 'withdrawn', 'deleted')),
	(SELECT coalesce(sum(missing), 0) FROM (SELECT max(last) - sum(last - first + 1) AS missing FROM raw.ledger SEMI JOIN raw.sources USING (source_id) GROUP BY source_id)),
	(SELECT count(*) FROM raw.rejects), count(*), coalesce(sum(messages), 0) FROM raw.gaps`

func (p *Pipeline) describeTables(ctx context.Context, s *schemas.HubStatus) error {
	var l schemas.Losses
	// A collector can state any number.
	err := p.DB().QueryRowContext(ctx, "SELECT least(COLUMNS(*), 1e18)::BIGINT FROM ("+lossesSQL+")").Scan(&l.DroppedEvents, &l.MissingBatches, &l.RejectedMessages, &l.Gaps, &l.LostMessages)
	if err != nil {
		return err
	}
	s.Losses = &l
	for _, table := range store.ArchivedTables() {
		t, recent := schemas.TableStatus{Name: table.Name}, "raw."+table.Name
		if table.Rollup {
			recent = "(SELECT NULL::TIMESTAMP AS arrived LIMIT 0)"
		}
		var oldest sql.NullTime
		query := `SELECT any_value(n), coalesce(sum(rows), 0)::BIGINT, coalesce(sum(bytes), 0)::BIGINT, least(min(first_arrived), any_value(first))
			FROM (SELECT count(*) AS n, min(arrived) AS first FROM ` + recent + `) LEFT JOIN raw.archive ON table_name = $1`
		if err := p.DB().QueryRowContext(ctx, query, table.Name).Scan(&t.RecentRows, &t.ArchivedRows, &t.ArchivedBytes, &oldest); err != nil {
			return err
		}
		if oldest.Valid {
			t.Oldest = &oldest.Time
		}
		limit := p.policy().Tables[table.Name]
		t.KeepNS, t.KeepBytes = positive(limit.Age.Nanoseconds()), positive(limit.Bytes)
		s.Tables = append(s.Tables, t)
	}
	return nil
}

func (p *Pipeline) policy() archive.Policy {
	if p.keeper == nil {
		return archive.Policy{}
	}
	return archive.Policy{Tables: p.keeper.limits, Bytes: p.keeper.maxBytes}
}

func (p *Pipeline) describeDisk(s *schemas.HubStatus) (err error) {
	d, policy := &s.Disk, p.policy()
	d.DatabaseBytes, d.LogBytes, d.ArchiveBytes = p.folder.databaseBytes(), disk.Used(p.folder.path(logDir)), disk.Used(p.folder.path(archiveDir))
	if _, d.FreeBytes, err = disk.Space(p.folder.dir); err != nil {
		return err
	}
	room, recentBytes := d.FreeBytes, d.DatabaseBytes+d.LogBytes
	if d.LimitBytes = positive(policy.Bytes); d.LimitBytes.Valid {
		// The log is trimmed, so it does not grow.
		room, recentBytes = min(room, policy.Bytes-d.DatabaseBytes-d.LogBytes-d.ArchiveBytes), d.DatabaseBytes
	}
	var recentRows int64
	for _, t := range s.Tables {
		recentRows += t.RecentRows
	}
	tables := map[string]archive.Growth{}
	for _, t := range s.Tables {
		rowBytes := float64(recentBytes) / float64(max(recentRows, 1))
		if t.ArchivedRows > 0 {
			rowBytes = float64(t.ArchivedBytes) / float64(t.ArchivedRows)
		}
		if t.Oldest != nil {
			tables[t.Name] = archive.Growth{Bytes: rowBytes * float64(t.ArchivedRows+t.RecentRows), Span: time.Since(*t.Oldest)}
		}
	}
	if left, fills := policy.UntilFull(tables, room); fills {
		d.DaysUntilFull = schemas.Some(left.Hours() / 24)
	}
	return nil
}
