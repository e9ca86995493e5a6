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
	// These limit one request for messages. At most two requests' messages wait to be decoded. With only a limit on
	// bytes, the client would make room for a million messages, which every garbage collection would then scan.
	maxPullBytes    = 8 << 20
	maxPullMessages = 8192
	// A fleet sends many small messages, and waking a chain of goroutines for each costs more than storing it. So a reader
	// that has caught up rests for restInterval, if it has read restAfterMessages within as much time.
	restInterval      = 200 * time.Millisecond
	restAfterMessages = 100
	// embeddedPullMessages is few, because a server goes on delivering during a rest until the request is used up. Within one
	// process, more requests cost little. They have no limit on bytes, with which the server would end each by a notice
	// that the client has no room for.
	embeddedPullMessages = 32
	// stallCheckInterval is how long a reader waits for a message before it checks whether delivery has stalled.
	stallCheckInterval = 2 * time.Second
	// requestTimeout is long enough for a busy server to reply. A leader election takes longer, so requests during an
	// election fail and are retried.
	requestTimeout = 5 * time.Second
)

// Message is a message read from the log.
type Message struct {
	Position store.Position
	Subject  string
	Data     []byte
	// HasMore is set if more messages are waiting in the stream.
	HasMore bool
}

// Decode decodes a message, and checks that its table matches its subject. That check matters because NATS grants
// permissions by subject. The subject is gpudyno.SITE.CLASS.TABLE, optionally followed by the publisher, which is the
// id of the sender's token.
func Decode(subject string, data []byte) (batch schemas.Batch, publisher string, err error) {
	if batch, err = schemas.Decode(data); err != nil {
		return batch, "", err
	}
	parts := append(strings.SplitN(subject, ".", 5), "", "", "", "")
	if batch.Table.Subject(parts[1]) != strings.Join(parts[:4], ".") {
		return batch, "", fmt.Errorf("the message holds rows of %s, but its subject is for another table", batch.Table.Name)
	}
	// An external NATS may have permissions that list what an agent may not publish, and that predate these tables.
	isOwn := batch.Table == schemas.TableOf[schemas.OwnDefinition]() || batch.Table == schemas.TableOf[schemas.OwnRow]()
	if publisher = parts[4]; isOwn && publisher != "" && !strings.HasPrefix(publisher, schemas.AdminPublisherPrefix) {
		return batch, "", fmt.Errorf("only an admin's token may publish %s", batch.Table.Name)
	}
	return batch, publisher, nil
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

// Read returns a Reader that starts after the given sequence number. The JetStream consumer is temporary and uses no
// acknowledgements, because the position is kept only in the database, where it is committed with the rows.
func (l *Log) Read(ctx context.Context, class Class, stream Stream, after uint64) (*Reader, error) {
	r := &Reader{log: l, class: class, stream: stream, last: after, reconnects: l.conn.Stats().Reconnects}
	// A message larger than the limit on bytes would never be delivered.
	var limit jetstream.PullMessagesOpt = jetstream.PullMaxMessagesWithBytesLimit(maxPullMessages, max(maxPullBytes, 4*int(l.conn.MaxPayload())))
	if l.conn.Opts.InProcessServer != nil {
		limit = jetstream.PullMaxMessages(embeddedPullMessages)
	}
	consumer, err := stream.handle.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1, AckPolicy: jetstream.AckNonePolicy,
		MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
	})
	if err == nil {
		r.messages, err = consumer.Messages(limit)
	}
	if err != nil {
		return nil, fmt.Errorf("read stream %s: %w", stream.ID.Name, err)
	}
	return r, nil
}

// Stop makes Each return.
func (r *Reader) Stop() { r.messages.Stop() }

// Each calls handle for each message in order, until handle returns false. It returns an error as soon as a message
// might have been skipped, as after a reconnection, or if delivery stalls. The caller should then start a new Reader
// from its committed position.
func (r *Reader) Each(ctx context.Context, handle func(Message) bool) error {
	var recent pace
	for delivered, overdue := uint64(0), false; ; {
		message, err := r.messages.Next(jetstream.NextMaxWait(stallCheckInterval))
		if errors.Is(err, nats.ErrTimeout) {
			now, err := r.log.Lookup(ctx, r.class)
			switch {
			case err != nil:
				return err
			case now.ID != r.stream.ID || overdue:
				return fmt.Errorf("stream %s has stopped delivering", now.ID.Name)
			}
			// If the stream has newer messages and the next wait times out too, delivery has stalled.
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
		// A cluster server that lags behind may start at an earlier message than was asked for.
		if overdue = false; meta.Sequence.Stream <= r.last {
			continue
		}
		r.last = meta.Sequence.Stream
		if !handle(Message{store.Position{Stream: r.stream.ID, Sequence: r.last, Arrived: meta.Timestamp}, message.Subject(), message.Data(), meta.NumPending > 0}) {
			return nil
		}
		if recent.shouldRest(time.Now(), meta.NumPending == 0) {
			time.Sleep(restInterval)
		}
	}
}

// pace counts the messages that a reader has read since a time.
type pace struct {
	since    time.Time
	messages int
}

// shouldRest counts a message, and reports whether the reader should rest after it.
func (p *pace) shouldRest(now time.Time, caughtUp bool) bool {
	if now.Sub(p.since) > restInterval {
		*p = pace{since: now}
	}
	p.messages++
	return caughtUp && p.messages >= restAfterMessages
}
