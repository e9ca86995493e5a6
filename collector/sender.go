package collector

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/internal/spool"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// Pauses between rounds of tries double, and are spread by half their length so that hosts do not return together.
	firstPause, longestPause = 250 * time.Millisecond, 8 * time.Second
	// choresEvery is how often a source tells the hub of new losses, and looks for what others have left.
	choresEvery = time.Minute
)

// outlet sends as one source.
type outlet struct {
	hub *client.Client
	id  uuid.UUID
}

// tell sends the source's account of itself, as the batch that it counts last.
func (o outlet) tell(ctx context.Context, about schemas.Source) error {
	message, err := schemas.Encode(o.id, about.Batches, []schemas.Source{about})
	if err != nil {
		return err
	}
	return o.hub.Publish(ctx, schemas.TableOf[schemas.Source](), message)
}

func (o outlet) send(ctx context.Context, r spool.Record) error {
	tables := schemas.Tables()
	at := slices.IndexFunc(tables, func(t *schemas.Table) bool { return t.Name == r.Table })
	if at < 0 {
		return fmt.Errorf("the table %q is of a newer gpudyno", r.Table)
	}
	return o.hub.Publish(ctx, tables[at], r.Message)
}

func openingOf(account spool.Account) schemas.Source {
	about := account.Source
	about.TS, about.State, about.Batches, about.RowCounts, about.Dropped, about.Flaw = account.Opened, schemas.SourceOpen, 1, "{}", 0, ""
	return about
}

func latestOf(account spool.Account) schemas.Source {
	counts, _ := json.Marshal(account.Rows) // a map of numbers always can be
	account.Source.RowCounts = schemas.JSON(counts)
	return account.Source
}

// clockOffset times the second of two calls, as the first may have had to connect or start a hub.
func clockOffset(ctx context.Context, hub *client.Client) (offset schemas.Opt[int64], err error) {
	for range 2 {
		asked := time.Now()
		info, err := hub.Info(ctx)
		if err != nil {
			return offset, err
		}
		offset = schemas.Some(asked.Add(time.Since(asked) / 2).Sub(info.Now).Nanoseconds())
	}
	return offset, nil
}

// sender is the goroutine that empties a source's queue.
type sender struct {
	*Source
	opening   schemas.Source
	announced bool
	adopted   time.Time
	// told is the count of dropped events that the hub was last given.
	told   int64
	toldAt time.Time
}

// greet compares clocks with the hub. A live source that cannot wait for it announces itself at once.
func (d *sender) greet(ctx context.Context) error {
	if d.patient() {
		if err := d.hub.Connect(ctx); err != nil {
			return err
		}
	}
	if !d.opening.ClockOffsetNS.Valid {
		offset, err := clockOffset(ctx, d.hub)
		if err != nil {
			return err
		}
		d.mu.Lock()
		d.opening.ClockOffsetNS, d.account.Source.ClockOffsetNS = offset, offset
		d.mu.Unlock()
	}
	if d.patient() {
		return nil
	}
	return d.announce(ctx)
}

func (d *sender) announce(ctx context.Context) (err error) {
	if d.options.Live && !d.announced {
		err = d.tell(ctx, d.opening)
		d.announced = err == nil
	}
	return err
}

// run tries until the closing event is sent. Once the source closes, a failure ends it, unless that would lose batches.
func (d *sender) run(ctx, adopting context.Context) {
	defer close(d.done)
	closing := d.closing
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := d.round(ctx, adopting)
		d.mu.Lock()
		fresh := d.err == nil
		if err == nil || fresh || ctx.Err() == nil {
			d.err = err
		}
		last := closing == nil && (d.queue.durable() || !d.options.Unattended)
		d.mu.Unlock()
		if err == nil || !d.patient() || ctx.Err() != nil || last {
			return
		}
		if fresh {
			pause = firstPause
			d.options.Logger.Warn(fmt.Sprintf("events wait for the hub: %v", err))
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-closing:
			closing = nil
		case <-ctx.Done():
			return
		}
	}
}

func (d *sender) round(ctx, adopting context.Context) error {
	d.mu.Lock()
	if d.waitingSince.IsZero() {
		d.waitingSince = time.Now()
	}
	d.mu.Unlock()
	if err := d.greet(ctx); err != nil {
		return err
	}
	for chores := time.Tick(choresEvery); ; {
		// What others have left is older, and goes first.
		if err := d.adopt(adopting); err != nil {
			return err
		}
		if err := d.announce(ctx); err != nil {
			return err
		}
		d.mu.Lock()
		d.tellOfLosses()
		r, sent := d.first()
		ended := d.ended()
		if d.waitingSince = time.Now(); sent == nil && !ended {
			d.waitingSince, d.err = time.Time{}, nil
		}
		d.mu.Unlock()
		switch {
		case sent != nil:
			if err := d.send(ctx, r); err != nil {
				return err
			}
			d.mu.Lock()
			sent()
			d.err = nil
			d.mu.Unlock()
		case ended:
			d.mu.Lock()
			closing := latestOf(d.account)
			d.mu.Unlock()
			if closing.Batches == 0 {
				return nil // it was aborted before it had said anything
			}
			return d.tell(ctx, closing)
		default:
			select {
			case <-d.work:
			case <-d.closing:
			case <-chores:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// adopt fails only for a hub that is away: what is wrong with others' batches must not hold up the source's own.
func (d *sender) adopt(ctx context.Context) error {
	if d.options.Spool.Dir == "" || time.Since(d.adopted) < choresEvery || ctx.Err() != nil {
		return nil
	}
	_, err := d.options.Spool.adopt(ctx, d.hub, d.opening, d.options.Logger)
	if err != nil && ctx.Err() == nil {
		if err := d.hub.Connect(ctx); errors.Is(err, client.ErrAway) {
			return err
		}
		d.mu.Lock()
		d.warn("adopt", "what earlier collectors left stays in the spool: "+err.Error())
		d.mu.Unlock()
	}
	d.adopted = time.Now()
	return nil
}

// tellOfLosses queues a live source's event again if it has dropped more. It needs mu.
func (d *sender) tellOfLosses() {
	about := d.account.Source
	if about.State != schemas.SourceOpen || about.Dropped == d.told || time.Since(d.toldAt) < choresEvery {
		return
	}
	about = latestOf(d.account)
	about.Batches++
	if publish(d.Source, []schemas.Source{about}) == nil {
		d.told, d.toldAt = about.Dropped, time.Now()
	}
}
