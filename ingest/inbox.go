package ingest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/eventlog"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/nats-io/nats.go/jetstream"
)

// The inbox is a third stream of the log. It holds the requests of Prometheus's remote write from the moment that they
// are acknowledged until their series have been joined into rows, and those rows are in the other streams.

var (
	// ErrNoInbox says that the site has never received remote write.
	ErrNoInbox = errors.New("the log has no inbox")
	// ErrInboxReplaced says that an Inbox's position is no longer valid.
	ErrInboxReplaced = errors.New("the log's inbox was replaced, or has lost messages")
)

// withPublisher adds a token's id to a subject, as the token's own client would.
func withPublisher(subject, publisher string) string {
	return strings.TrimSuffix(subject+"."+publisher, ".")
}

func (p *Pipeline) inboxSubject() string {
	return "gpudyno." + p.folder.site + "." + string(eventlog.Inbox) + ".write"
}

// AddToInbox stores a message, and creates the inbox if need be. Every error is ErrUnavailable.
func (p *Pipeline) AddToInbox(ctx context.Context, publisher string, message []byte) error {
	err := p.SpaceError()
	if err == nil && !p.hasInbox.Load() {
		_, err = p.events.Ensure(ctx, eventlog.Inbox)
	}
	if err == nil {
		err = p.events.Publish(ctx, withPublisher(p.inboxSubject(), publisher), message)
	}
	if p.hasInbox.Store(err == nil); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}

// PublishFor appends a message from schemas.Encode to the log, on behalf of a token.
func (p *Pipeline) PublishFor(ctx context.Context, table *schemas.Table, publisher string, message []byte) error {
	return p.events.Publish(ctx, withPublisher(table.Subject(p.folder.site), publisher), message)
}

// InboxMessage is a message that AddToInbox stored.
type InboxMessage struct {
	Sequence  uint64
	Arrived   time.Time
	Publisher string
	Data      []byte
}

// Inbox reads the inbox from its oldest message on. Its other methods may run at the same time as Read.
type Inbox struct {
	pipeline *Pipeline
	opened   eventlog.Stream
	lastRead uint64
}

// OpenInbox returns the site's inbox, or ErrNoInbox.
func (p *Pipeline) OpenInbox(ctx context.Context) (*Inbox, error) {
	stream, err := p.events.Lookup(ctx, eventlog.Inbox)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, ErrNoInbox
	}
	return &Inbox{pipeline: p, opened: stream}, err
}

// Oldest returns when the oldest message arrived, or false if the inbox was empty when it was opened.
func (in *Inbox) Oldest() (time.Time, bool) { return in.opened.FirstTime, in.opened.Msgs > 0 }

// Read sends each message to out, until ctx ends or reading fails. The next call continues where this one stopped.
func (in *Inbox) Read(ctx context.Context, out chan<- InboxMessage) error {
	events := in.pipeline.events
	stream, err := events.Lookup(ctx, eventlog.Inbox)
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && (stream.ID != in.opened.ID || stream.LastSeq < in.lastRead) {
		return ErrInboxReplaced
	} else if err != nil {
		return err
	}
	reader, err := events.Read(ctx, eventlog.Inbox, stream, max(in.lastRead+1, stream.FirstSeq)-1)
	if err != nil {
		return err
	}
	defer reader.Stop()
	defer context.AfterFunc(ctx, reader.Stop)()
	return reader.Each(ctx, func(m eventlog.Message) bool {
		publisher := strings.TrimPrefix(strings.TrimPrefix(m.Subject, in.pipeline.inboxSubject()), ".")
		select {
		case out <- InboxMessage{m.Position.Sequence, m.Position.Arrived, publisher, m.Data}:
			in.lastRead = m.Position.Sequence
			return true
		case <-ctx.Done():
			return false
		}
	})
}

// EndsAt reports whether the inbox is known to have no message after a sequence number.
func (in *Inbox) EndsAt(ctx context.Context, sequence uint64) bool {
	stream, err := in.pipeline.events.Lookup(ctx, eventlog.Inbox)
	return err == nil && stream.LastSeq <= sequence
}

// Trim removes the messages before a sequence number.
func (in *Inbox) Trim(ctx context.Context, before uint64) error {
	return in.opened.RemoveBefore(ctx, before)
}
