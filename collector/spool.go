package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/internal/spool"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	defaultSpoolBytes = 1 << 30
	// goneAfter is when a killed agent that nothing has replaced is no longer missed.
	goneAfter = 7 * 24 * time.Hour
)

// ErrSpooled says that a source's events are safe on disk, and not yet known to be stored.
var ErrSpooled = errors.New("the events are spooled")

// Spool is a folder in which batches wait for their hub. Any number of processes can share one. Each
// source that uses it also sends what ended processes have left there for the same destination.
type Spool struct {
	// Dir is the folder. Empty means no spool.
	Dir string
	// Size bounds the folder, in bytes. Zero means 1 GiB.
	Size int64
	// Destination keeps the batches of different hubs apart. Empty is the client's URL.
	Destination string
}

func (p Spool) of(hub *client.Client) Spool {
	if p.Dir != "" {
		p.Size, p.Destination = cmp.Or(p.Size, defaultSpoolBytes), cmp.Or(p.Destination, hub.URL())
	}
	return p
}

// Spooled is a source in a spool.
type Spooled struct {
	Destination string `json:"destination"`
	Kind        string `json:"kind"`
	Run         string `json:"run"`
	// State is "running", "ended", "killed", "damaged", or "newer" for the format of a later version.
	State string `json:"state"`
	// Events counts those that are not known to have been sent.
	Events int64  `json:"events"`
	Bytes  int64  `json:"bytes"`
	Path   string `json:"path"`
}

// List gives the sources of every destination, oldest first, and then the damaged files that were set aside.
func (p Spool) List() ([]Spooled, error) {
	entries, err := spool.List(p.Dir)
	list := []Spooled{}
	for _, entry := range entries {
		item := Spooled{State: "newer", Path: entry.Path, Bytes: spool.Size(entry.Path)}
		if !entry.Newer {
			account, waiting, inUse := entry.Inspect()
			item.Destination, item.Kind, item.Run, item.Events = account.Destination, account.Source.Kind, account.Source.Run, waiting
			switch {
			case inUse:
				item.State = "running"
			case account.Opened.IsZero():
				item.State = "damaged"
			case killed(account.Source):
				item.State = "killed"
			default:
				item.State = "ended"
			}
		}
		list = append(list, item)
	}
	aside := filepath.Join(p.Dir, spool.DamagedDir)
	if bytes := spool.Size(aside); bytes > 0 {
		list = append(list, Spooled{State: "damaged", Path: aside, Bytes: bytes})
	}
	return list, err
}

// Send delivers what ended processes have left for the hub, and waits until that is stored. The log may be nil.
func (p Spool) Send(ctx context.Context, hub *client.Client, log *slog.Logger) error {
	offset, err := clockOffset(ctx, hub)
	if err != nil {
		return err
	}
	last, err := p.of(hub).adopt(ctx, hub, schemas.Source{ClockOffsetNS: offset}, cmp.Or(log, slog.New(slog.DiscardHandler)))
	if err == nil && last != uuid.Nil {
		_, err = hub.Receipt(ctx, last)
	}
	return err
}

// adopt sends the folders that nobody holds, oldest first. heir is the source that does it.
func (p Spool) adopt(ctx context.Context, hub *client.Client, heir schemas.Source, log *slog.Logger) (last uuid.UUID, err error) {
	entries, err := spool.List(p.Dir)
	for _, entry := range entries {
		if entry.Newer || !entry.For(p.Destination) {
			continue
		}
		folder, account, failed := entry.Adopt()
		if errors.Is(failed, spool.ErrInUse) {
			continue
		}
		if failed == nil {
			o := orphan{outlet: outlet{hub, entry.ID}, folder: folder, account: account}
			failed = o.settle(ctx, heir)
			if o.events > 0 {
				log.Info(fmt.Sprintf("sent %d events that an earlier %s left in the spool", o.events, cmp.Or(account.Source.Kind, "collector")))
			}
			if last = entry.ID; o.lost > 0 {
				log.Warn(p.damage(o.lost))
			}
			if account.Opened.IsZero() && failed == nil {
				log.Warn(fmt.Sprintf("source %s cannot be closed, as its account is damaged; that is kept in %s", entry.ID, filepath.Join(p.Dir, spool.DamagedDir)))
			}
		}
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("send %s: %w", entry.Path, failed))
			if hub.Connect(ctx) != nil || ctx.Err() != nil {
				break
			}
		}
	}
	return last, err
}

// orphan is a source whose process has gone.
type orphan struct {
	outlet
	folder       *spool.Folder
	account      spool.Account
	events, lost int64
}

func killed(about schemas.Source) bool {
	return about.State != schemas.SourceClosed && about.State != schemas.SourceAborted
}

// settle sends the source, and removes its folder or leaves it for later.
func (o *orphan) settle(ctx context.Context, heir schemas.Source) error {
	about, known := &o.account.Source, !o.account.Opened.IsZero()
	if !about.ClockOffsetNS.Valid {
		about.ClockOffsetNS = heir.ClockOffsetNS
	}
	err := o.drain(ctx, known)
	if err == nil && (!known || about.Batches == 0) {
		return o.folder.Remove()
	}
	if err == nil && !o.missed(heir) {
		if err = o.tell(ctx, o.closing()); err == nil {
			return o.folder.Remove()
		}
	}
	if known {
		err = errors.Join(err, o.folder.Save(o.account))
	}
	return errors.Join(err, o.folder.Release())
}

func (o *orphan) drain(ctx context.Context, known bool) error {
	if o.account.Live {
		if err := o.tell(ctx, openingOf(o.account)); err != nil {
			return err
		}
	}
	for {
		r, lost := o.folder.First()
		o.lost += lost
		if o.account.Source.Dropped += lost; r == nil {
			return nil
		}
		// A kill can come between a record and the account of it.
		if known && r.Number > o.account.Source.Batches {
			count(&o.account, *r)
		}
		if err := o.send(ctx, *r); err != nil {
			return err
		}
		o.events += r.Rows
		o.folder.Sent()
	}
}

// missed reports whether the source is a killed agent that has no successor. The hub takes a closed
// agent for one that was stopped on purpose, and would no longer call its host silent.
func (o *orphan) missed(heir schemas.Source) bool {
	about := o.account.Source
	return killed(about) && about.Kind == "agent" && (heir.Kind != about.Kind || heir.Host != about.Host) && time.Since(about.TS) < goneAfter
}

// closing is the event that the process left, or would have. A killed source that was not live is withdrawn.
func (o *orphan) closing() schemas.Source {
	about := latestOf(o.account)
	if killed(about) {
		about.Batches, about.Flaw, about.State = about.Batches+1, "killed", schemas.SourceAborted
		if o.account.Live {
			about.State = schemas.SourceClosed
		}
	}
	return about
}
