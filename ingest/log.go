package ingest

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// queuedBatches bounds the decoded batches that wait for the writer. A full queue stops the readers.
	queuedBatches = 8
	// pulledBytes bounds the messages of a stream that wait to be decoded.
	pulledBytes = 8 << 20
)

// delivery is one message of the log.
type delivery struct {
	at    store.Position
	batch schemas.Batch
	// invalid says why the message cannot be stored.
	invalid error
	// behind is set when more messages wait in its stream.
	behind bool
	// failed is set, alone, when the stream cannot be read any more.
	failed error
}

// follow creates the streams that are missing, and reads each from the stored position on,
// until running ends.
func (p *Pipeline) follow(ctx, running context.Context) (<-chan delivery, error) {
	deliveries := make(chan delivery, queuedBatches)
	for _, class := range []struct{ name, subjects string }{
		{"GPUDYNO_PERMANENT", "gpudyno.*.permanent.>"},
		{"GPUDYNO_BULK", "gpudyno.*.bulk.>"},
	} {
		// An existing stream keeps its configuration, which an operator may have given replicas or limits.
		stream, err := p.js.Stream(ctx, class.name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = p.js.CreateStream(ctx, jetstream.StreamConfig{
				Name: class.name, Subjects: []string{class.subjects}, Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew,
			})
		}
		if err != nil {
			return nil, fmt.Errorf("open stream %s: %w; NATS must run with JetStream (nats-server -js)", class.name, err)
		}
		id := identify(stream.CachedInfo())
		if err := p.resume(ctx, id, stream.CachedInfo().State); err != nil {
			return nil, err
		}
		// The position lives in the database alone, beside the rows, so the consumer keeps no state.
		consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: p.store.Sequence(id) + 1,
		})
		if err != nil {
			return nil, fmt.Errorf("read stream %s: %w", class.name, err)
		}
		messages, err := consumer.Messages(jetstream.PullMaxBytes(pulledBytes))
		if err != nil {
			return nil, fmt.Errorf("read stream %s: %w", class.name, err)
		}
		context.AfterFunc(running, messages.Stop)
		p.streams = append(p.streams, id)
		p.workers.Go(func() {
			for {
				d := receive(id, messages)
				select {
				case deliveries <- d:
				case <-running.Done():
					return
				}
			}
		})
	}
	return deliveries, nil
}

func identify(info *jetstream.StreamInfo) store.Stream {
	return store.Stream{Name: info.Config.Name, CreatedNS: info.Created.UnixNano()}
}

// resume mends a stored position that lies outside the stream, which a consumer would pass over
// in silence, and keeps a record of it.
func (p *Pipeline) resume(ctx context.Context, id store.Stream, state jetstream.StreamState) error {
	var problem string
	switch stored := p.store.Sequence(id); {
	case stored > state.LastSeq:
		problem = fmt.Sprintf("the log ends at %d, before the stored position %d, so it is read again", state.LastSeq, stored)
	case stored+1 < state.FirstSeq:
		problem = fmt.Sprintf("messages %d to %d left the log before they were stored", stored+1, state.FirstSeq-1)
	default:
		return nil
	}
	if err := p.reject(store.Position{Stream: id, Sequence: max(state.FirstSeq, 1) - 1, Arrived: state.LastTime}, problem); err != nil {
		return err
	}
	return p.store.Commit(ctx)
}

func (p *Pipeline) reject(at store.Position, reason string) error {
	p.log.Warn("ingest: "+reason, "stream", at.Stream.Name, "sequence", at.Sequence)
	return p.store.Reject(at, reason)
}

func receive(stream store.Stream, messages jetstream.MessagesContext) delivery {
	message, err := messages.Next()
	if err != nil {
		return delivery{failed: fmt.Errorf("read stream %s: %w", stream.Name, err)}
	}
	meta, err := message.Metadata()
	if err != nil {
		return delivery{failed: fmt.Errorf("read stream %s: %w", stream.Name, err)}
	}
	d := delivery{at: store.Position{Stream: stream, Sequence: meta.Sequence.Stream, Arrived: meta.Timestamp}, behind: meta.NumPending > 0}
	d.batch, d.invalid = schemas.Decode(message.Data())
	if parts := strings.SplitN(message.Subject(), ".", 5); len(parts) == 5 {
		d.at.Publisher = parts[4]
	}
	return d
}
