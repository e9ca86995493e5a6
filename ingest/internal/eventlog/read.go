package eventlog

import (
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

const (
	// pulledBytes bounds the messages of a stream that wait to be decoded.
	pulledBytes = 8 << 20
	// lookEvery is how long a reader goes without a message before it asks whether that is right.
	lookEvery = 2 * time.Second
	// answerWithin outlasts a busy server. An election takes longer, and is tried again.
	answerWithin = 5 * time.Second
)

// Message is one of the log's.
type Message struct {
	At      store.Position
	Subject string
	Data    []byte
	// Behind is set when more messages wait in its stream.
	Behind bool
}

// Decode checks a message against its subject too, since subjects are what NATS grants or denies.
// The publisher is what follows the table there.
func Decode(subject string, data []byte) (batch schemas.Batch, publisher string, err error) {
	if batch, err = schemas.Decode(data); err != nil {
		return batch, "", err
	}
	parts := append(strings.SplitN(subject, ".", 5), "", "", "", "")
	if batch.Table.Subject(parts[1]) != strings.Join(parts[:4], ".") {
		return batch, "", fmt.Errorf("it holds %s, which do not belong on its subject", batch.Table.Name)
	}
	return batch, parts[4], nil
}

// Reader reads one stream in order.
type Reader struct {
	log        *Log
	class      Class
	stream     Stream
	messages   jetstream.MessagesContext
	last       uint64
	reconnects uint64
}

// Read begins after a message of the stream. The position lives in the database alone, beside the rows, so NATS keeps none.
func (l *Log) Read(ctx context.Context, class Class, stream Stream, after uint64) (*Reader, error) {
	r := &Reader{log: l, class: class, stream: stream, last: after, reconnects: l.conn.Stats().Reconnects}
	consumer, err := stream.handle.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1, AckPolicy: jetstream.AckNonePolicy,
		MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
	})
	if err == nil {
		// A message larger than a pull would never be delivered.
		r.messages, err = consumer.Messages(jetstream.PullMaxBytes(max(pulledBytes, 4*int(l.conn.MaxPayload()))))
	}
	if err != nil {
		return nil, fmt.Errorf("read stream %s: %w", stream.ID.Name, err)
	}
	return r, nil
}

// Stop ends Each.
func (r *Reader) Stop() { r.messages.Stop() }

// Each hands on every message, until handle returns false or there is any doubt that the next is
// the next. A new Reader then takes up from the stored position.
func (r *Reader) Each(ctx context.Context, handle func(Message) bool) error {
	for delivered, overdue := uint64(0), false; ; {
		message, err := r.messages.Next(jetstream.NextMaxWait(lookEvery))
		if errors.Is(err, nats.ErrTimeout) {
			now, err := r.log.Look(ctx, r.class)
			switch {
			case err != nil:
				return err
			case now.ID != r.stream.ID || overdue:
				return fmt.Errorf("stream %s has stopped delivering", now.ID.Name)
			}
			overdue = now.LastSeq != r.last
			continue
		}
		var meta *jetstream.MsgMetadata
		if err == nil {
			meta, err = message.Metadata()
		}
		if err != nil {
			return fmt.Errorf("read stream %s: %w", r.stream.ID.Name, err)
		}
		if delivered++; meta.Sequence.Consumer != delivered || r.log.conn.Stats().Reconnects != r.reconnects {
			return fmt.Errorf("the delivery of stream %s was interrupted", r.stream.ID.Name)
		}
		// A server of a cluster that lags may start earlier than it was asked to.
		if overdue = false; meta.Sequence.Stream <= r.last {
			continue
		}
		r.last = meta.Sequence.Stream
		if !handle(Message{store.Position{Stream: r.stream.ID, Sequence: r.last, Arrived: meta.Timestamp}, message.Subject(), message.Data(), meta.NumPending > 0}) {
			return nil
		}
	}
}
