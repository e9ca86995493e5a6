// Package eventlog creates, reads and trims the event log, which consists of two JetStream streams for each site,
// and a third if the site receives remote write.
package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Options configures the streams. A zero value leaves an existing stream's setting alone, since an operator may have
// chosen it.
type Options struct {
	Site     string
	Replicas int
	// BulkBytes is the size at which the bulk stream refuses messages.
	BulkBytes int64
}

// Log gives access to one site's streams. It is safe for concurrent use.
type Log struct {
	conn    *nats.Conn
	js      jetstream.JetStream
	options Options
}

// New returns a Log. It does not create the streams; Ensure does.
func New(conn *nats.Conn, options Options) (*Log, error) {
	js, err := jetstream.New(conn)
	return &Log{conn, js, options}, err
}

// Class identifies one of a site's streams.
type Class string

// The bulk stream holds samples, processes and timelines, and is trimmed as they are archived. The permanent stream
// holds all other events, which are few and do not expire. The inbox holds requests of remote write, until they have
// become events.
const (
	Permanent Class = "permanent"
	Bulk      Class = "bulk"
	Inbox     Class = "inbox"
)

// inboxBytes is the size at which the inbox refuses messages. It is several minutes of the series of 10,000 GPUs.
const inboxBytes = 256 << 20

// Classes returns the classes that hold events.
func Classes() []Class { return []Class{Permanent, Bulk} }

func (l *Log) name(class Class) string {
	name := "GPUDYNO_" + strings.ToUpper(string(class))
	if l.options.Site != schemas.DefaultSite {
		name += "_" + l.options.Site
	}
	return name
}

// Stream is the state of a stream at the time when it was looked up.
type Stream struct {
	jetstream.StreamState
	ID store.Stream
	// MaxBytes is the stream's size limit, or 0 if it has none.
	MaxBytes int64
	Replicas int

	handle jetstream.Stream
}

func describe(handle jetstream.Stream) Stream {
	info := handle.CachedInfo()
	return Stream{info.State, store.Stream{Name: info.Config.Name, CreatedNS: info.Created.UnixNano()}, max(info.Config.MaxBytes, 0), info.Config.Replicas, handle}
}

// Lookup returns the current state of a stream.
func (l *Log) Lookup(ctx context.Context, class Class) (Stream, error) {
	if !l.conn.IsConnected() {
		return Stream{}, errors.New("not connected to NATS")
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	handle, err := l.js.Stream(ctx, l.name(class))
	if err != nil {
		return Stream{}, fmt.Errorf("look up stream %s: %w", l.name(class), err)
	}
	return describe(handle), nil
}

// duplicateWindow is the shortest that JetStream allows. Ingest detects repeated batches itself, and at each start the
// server reads all the messages within this window.
const duplicateWindow = 100 * time.Millisecond

// Ensure looks up a stream. It creates the stream if it is missing, and updates it if it differs from the Log's
// options.
func (l *Log) Ensure(ctx context.Context, class Class) (Stream, error) {
	// With any policy but DiscardNew, a full stream would drop messages that are not stored yet.
	config := jetstream.StreamConfig{
		Name: l.name(class), Subjects: []string{"gpudyno." + l.options.Site + "." + string(class) + ".>"}, Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew,
		Duplicates: duplicateWindow,
	}
	apply := l.js.CreateStream
	found, err := l.Lookup(ctx, class)
	switch {
	case err == nil:
		config, apply = found.handle.CachedInfo().Config, l.js.UpdateStream
	case errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return found, fmt.Errorf("%w; NATS must run with JetStream (nats-server -js)", err)
	case !errors.Is(err, jetstream.ErrStreamNotFound):
		return found, err
	}
	before := config
	if config.Replicas = cmp.Or(l.options.Replicas, config.Replicas); class == Bulk {
		config.MaxBytes = cmp.Or(l.options.BulkBytes, config.MaxBytes)
	} else if class == Inbox && err != nil {
		// A new inbox is as safe as the samples that it becomes.
		bulk, err := l.Lookup(ctx, Bulk)
		if err != nil {
			return found, err
		}
		config.MaxBytes, config.Replicas = inboxBytes, bulk.Replicas
	}
	// A limit below the stream's current size would drop its oldest messages, so leave such a limit for a later start.
	if config.MaxBytes != before.MaxBytes && config.MaxBytes < int64(found.Bytes) {
		config.MaxBytes = before.MaxBytes
	}
	if err == nil && config.Replicas == before.Replicas && config.MaxBytes == before.MaxBytes {
		return found, nil
	}
	handle, err := apply(ctx, config)
	if err != nil {
		return Stream{}, fmt.Errorf("set up stream %s: %w", config.Name, err)
	}
	return describe(handle), nil
}

// MatchesPosition reports whether a saved position is still valid in the stream. After a power cut, JetStream can lose
// its latest messages and reuse their sequence numbers. So if the message at the position still exists, its timestamp
// must match too.
func (s Stream) MatchesPosition(ctx context.Context, at store.Position) (bool, error) {
	if at.Stream != s.ID || at.Sequence > s.LastSeq {
		return false, nil
	}
	if at.Sequence < max(s.FirstSeq, 1) {
		return true, nil
	}
	message, err := s.handle.GetMsg(ctx, at.Sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("read stream %s: %w", s.ID.Name, err)
	}
	return message.Time.UnixMicro() == at.Arrived.UnixMicro(), nil
}

// IsEmptyAfter reports whether the stream has no message after a sequence number. That can be true below LastSeq, if
// the later messages were deleted.
func (s Stream) IsEmptyAfter(ctx context.Context, sequence uint64) (bool, error) {
	if sequence >= s.LastSeq {
		return true, nil
	}
	_, err := s.handle.GetMsg(ctx, sequence+1, jetstream.WithGetMsgSubject(">"))
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, fmt.Errorf("read stream %s: %w", s.ID.Name, err)
	}
	return err != nil, nil
}

// Publish adds a message to the log, and waits for the acknowledgement.
func (l *Log) Publish(ctx context.Context, subject string, message []byte) error {
	_, err := l.js.Publish(ctx, subject, message)
	return err
}
