// Package eventlog is a site's two JetStream streams: it makes, reads and trims them.
package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Options says how the streams are to be. A zero leaves what an existing stream has, as an operator may have set it.
type Options struct {
	Site     string
	Replicas int
	// BulkBytes is the size from which the bulk stream refuses messages.
	BulkBytes int64
}

// Log is safe for concurrent use.
type Log struct {
	conn    *nats.Conn
	js      jetstream.JetStream
	options Options
}

// New does not yet touch the streams.
func New(conn *nats.Conn, options Options) (*Log, error) {
	js, err := jetstream.New(conn)
	return &Log{conn, js, options}, err
}

// A Class is one of the two streams.
type Class string

// The classes.
const (
	Permanent Class = "permanent"
	Bulk      Class = "bulk"
)

// Classes lists both.
func Classes() []Class { return []Class{Permanent, Bulk} }

func (l *Log) name(class Class) string {
	name := "GPUDYNO_" + strings.ToUpper(string(class))
	if l.options.Site != schemas.DefaultSite {
		name += "_" + l.options.Site
	}
	return name
}

// Stream is a stream as it was when it was looked up.
type Stream struct {
	jetstream.StreamState
	ID store.Stream
	// MaxBytes is 0 without a limit.
	MaxBytes int64
	Replicas int

	handle jetstream.Stream
}

func describe(handle jetstream.Stream) Stream {
	info := handle.CachedInfo()
	return Stream{info.State, store.Stream{Name: info.Config.Name, CreatedNS: info.Created.UnixNano()}, max(info.Config.MaxBytes, 0), info.Config.Replicas, handle}
}

// Look looks up a stream.
func (l *Log) Look(ctx context.Context, class Class) (Stream, error) {
	if !l.conn.IsConnected() {
		return Stream{}, errors.New("NATS is away")
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	handle, err := l.js.Stream(ctx, l.name(class))
	if err != nil {
		return Stream{}, fmt.Errorf("look up stream %s: %w", l.name(class), err)
	}
	return describe(handle), nil
}

// Ensure looks up a stream, creating it or giving it the options as needed.
func (l *Log) Ensure(ctx context.Context, class Class) (Stream, error) {
	// Any other rule than DiscardNew loses what is not yet stored when the stream is full.
	config := jetstream.StreamConfig{Name: l.name(class), Subjects: []string{"gpudyno." + l.options.Site + "." + string(class) + ".>"}, Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew}
	apply := l.js.CreateStream
	found, err := l.Look(ctx, class)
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
	}
	// A limit below what the stream holds would drop its oldest messages. It is applied at a later start.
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

// Holds reports whether the stream is the one that a position was taken in. After a loss of power
// it may have lost its end, and given the same numbers to other messages.
func (s Stream) Holds(ctx context.Context, at store.Position) (bool, error) {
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

// EndsAt reports whether no message is left after one.
func (s Stream) EndsAt(ctx context.Context, sequence uint64) (bool, error) {
	if sequence >= s.LastSeq {
		return true, nil
	}
	_, err := s.handle.GetMsg(ctx, sequence+1, jetstream.WithGetMsgSubject(">"))
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, fmt.Errorf("read stream %s: %w", s.ID.Name, err)
	}
	return err != nil, nil
}

// Publish returns once the log has a message.
func (l *Log) Publish(ctx context.Context, subject string, message []byte) error {
	_, err := l.js.Publish(ctx, subject, message)
	return err
}
