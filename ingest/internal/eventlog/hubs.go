package eventlog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
	"github.com/nats-io/nats.go/jetstream"
)

// Hub is a hub's entry in the site's registry. The registry is a NATS key-value bucket, in which the hubs that read the
// same streams tell each other how much of the log they have archived.
type Hub struct {
	ID   string `json:"-"`
	Host string `json:"host"`
	// CreatedNS, Sequence and Arrived are the position in the bulk stream up to which the hub has archived every
	// message.
	CreatedNS int64     `json:"created_ns"`
	Sequence  uint64    `json:"sequence"`
	Arrived   time.Time `json:"arrived"`
	// SilentFor is the time between this hub's last heartbeat and the caller's, measured on the NATS server's clock.
	SilentFor time.Duration `json:"-"`
}

// Heartbeat writes the caller's entry to the registry, and returns all the hubs in it, sorted by id. It removes the
// hubs that have sent no heartbeat for longer than timeout.
func (l *Log) Heartbeat(ctx context.Context, self Hub, timeout time.Duration) ([]Hub, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	hubs, err := l.heartbeat(ctx, self, timeout)
	if err != nil {
		return nil, fmt.Errorf("register with the other hubs: %w", err)
	}
	slices.SortFunc(hubs, func(a, b Hub) int { return cmp.Compare(a.ID, b.ID) })
	return hubs, nil
}

func (l *Log) heartbeat(ctx context.Context, self Hub, timeout time.Duration) (hubs []Hub, err error) {
	registry, err := l.js.KeyValue(ctx, l.bucket())
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		var bulk Stream
		if bulk, err = l.Lookup(ctx, Bulk); err == nil {
			registry, err = l.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: l.bucket(), Replicas: bulk.Replicas})
		}
	}
	if err != nil {
		return nil, err
	}
	value, err := json.Marshal(self)
	if err != nil {
		return nil, err
	}
	if _, err := registry.Put(ctx, self.ID, value); err != nil {
		return nil, err
	}
	watcher, err := registry.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return nil, err
	}
	defer watcher.Stop() //nolint:errcheck // the watcher also stops when ctx ends
	entries := map[string]jetstream.KeyValueEntry{}
	for {
		entry, open := <-watcher.Updates()
		if !open || entry == nil && entries[self.ID] == nil {
			return nil, errors.New("the list of hubs could not be read completely")
		}
		// A nil entry marks the end of the existing keys.
		if entry == nil {
			break
		}
		entries[entry.Key()] = entry
	}
	for id, entry := range entries {
		hub := Hub{ID: id, SilentFor: max(0, entries[self.ID].Created().Sub(entry.Created()))}
		// An entry may not be a hub at all. Any publisher can make NATS write an acknowledgement into the bucket, by
		// giving a key's subject as its reply subject.
		isHub := json.Unmarshal(entry.Value(), &hub) == nil && hub.Host != ""
		if id == self.ID || isHub && hub.SilentFor <= timeout {
			hubs = append(hubs, hub)
		} else if err := registry.Delete(ctx, id, jetstream.LastRevision(entry.Revision())); err != nil {
			return nil, err
		}
	}
	return hubs, nil
}

// HasOtherHubs reports whether the registry lists any hub other than the one with the given id.
func (l *Log) HasOtherHubs(ctx context.Context, id string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var ids []string
	registry, err := l.js.KeyValue(ctx, l.bucket())
	if err == nil {
		ids, err = registry.Keys(ctx)
	}
	if err != nil && !errors.Is(err, jetstream.ErrBucketNotFound) && !errors.Is(err, jetstream.ErrNoKeysFound) {
		return false, fmt.Errorf("list the other hubs: %w", err)
	}
	return slices.ContainsFunc(ids, func(other string) bool { return other != id }), nil
}

func (l *Log) bucket() string { return "gpudyno_hubs_" + l.options.Site }

// Trim removes the messages that all of the given hubs have archived. It removes nothing if any hub's position is not
// valid in this stream. hubs must not be empty.
func (s Stream) Trim(ctx context.Context, hubs []Hub) error {
	upTo := slices.MinFunc(hubs, func(a, b Hub) int { return cmp.Compare(a.Sequence, b.Sequence) }).Sequence
	if s.Msgs == 0 || upTo < s.FirstSeq {
		return nil
	}
	for _, hub := range hubs {
		at := store.Position{Stream: store.Stream{Name: s.ID.Name, CreatedNS: hub.CreatedNS}, Sequence: hub.Sequence, Arrived: hub.Arrived}
		if matches, err := s.MatchesPosition(ctx, at); err != nil || !matches {
			return err
		}
	}
	return s.RemoveBefore(ctx, upTo+1)
}

// RemoveBefore removes the messages before a sequence number, which must be more than 1.
func (s Stream) RemoveBefore(ctx context.Context, sequence uint64) error {
	if err := s.handle.Purge(ctx, jetstream.WithPurgeSequence(sequence)); err != nil {
		return fmt.Errorf("trim stream %s: %w", s.ID.Name, err)
	}
	return nil
}
