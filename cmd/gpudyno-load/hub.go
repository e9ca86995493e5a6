package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/schemas"
)

// tallyWindow is the time range of one checksum query. It keeps each query within a hub's SQL timeout.
const tallyWindow = 5 * time.Minute

// hub is the target for a gpudyno hub. It sends through the same collector and client code as an agent.
type hub struct {
	options
	// id distinguishes the sources of this load test from those of earlier tests.
	id uuid.UUID
	// ownSources is the SQL condition for those sources.
	ownSources string
	reader     *client.Client
	pending    *pendingBatches
}

func newHub(o options) (h *hub, err error) {
	h = &hub{options: o, id: uuid.New(), pending: &pendingBatches{taken: map[string][]time.Time{}}}
	h.ownSources = fmt.Sprintf("(metadata->>'load_id') = '%s'", h.id)
	h.reader, err = h.client()
	return h, err
}

func (h *hub) client() (*client.Client, error) {
	options := client.FromEnvironment()
	options.URL, options.Patience = h.hub, stallTimeout
	return client.New(options)
}

type hubConnection struct {
	host    string
	client  *client.Client
	source  *collector.Source
	pending *pendingBatches
}

func (h *hub) connect(ctx context.Context, from *host) (connection, error) {
	c, err := h.client()
	if err != nil {
		return nil, err
	}
	metadata := fmt.Sprintf(`{"interval_ns": %d, "synthetic": true, "seed": %d, "load_id": "%s"}`, h.interval, h.seed, h.id)
	source, err := collector.Open(ctx, c, schemas.Source{Kind: "agent", Host: from.name, Metadata: schemas.JSON(metadata)}, collector.Options{Live: true})
	if err != nil {
		c.Close()
		return nil, err
	}
	return hubConnection{from.name, c, source, h.pending}, collector.Publish(ctx, source, from.devices()...)
}

func (l hubConnection) send(ctx context.Context, b *batch) error {
	l.pending.add(l.host, b.samples[len(b.samples)-1].TS)
	if err := collector.Publish(ctx, l.source, b.samples...); err != nil {
		return err
	}
	return collector.Publish(ctx, l.source, b.processes...)
}

func (l hubConnection) close(ctx context.Context) error {
	defer l.client.Close()
	_, err := l.source.Close(ctx)
	return err
}

// waitUntilStored waits until every batch is in the tables. It fails if no batch arrives for longer than stallTimeout.
func (h *hub) waitUntilStored(ctx context.Context) error {
	for before, progressed := 0, time.Now(); ; {
		_, err := h.pending.poll(ctx, h.reader)
		left, _ := h.pending.waiting()
		if left == 0 {
			return nil
		}
		if left != before {
			before, progressed = left, time.Now()
		}
		if time.Since(progressed) > stallTimeout {
			return errors.Join(fmt.Errorf("%d batches are lost, or cannot be queried after %s", left, stallTimeout), err)
		}
		if !sleep(ctx, cmp.Or(h.poll, time.Second)) {
			return ctx.Err()
		}
	}
}

func (h *hub) verify(ctx context.Context, s sent, out io.Writer) error {
	check := func(table *schemas.Table, want tally) error {
		got, err := h.stored(ctx, table, s.from, s.to)
		if err != nil {
			return fmt.Errorf("count %s: %w", table.Name, err)
		}
		fmt.Fprintf(out, "%s: sent %d rows, checksum %d; stored %d rows, checksum %d\n", table.Name, want.rows, want.checksum, got.rows, got.checksum)
		if got != want {
			return fmt.Errorf("%s does not hold what was sent", table.Name)
		}
		return nil
	}
	return errors.Join(check(schemas.TableOf[schemas.GPUSample](), s.samples), check(schemas.TableOf[schemas.GPUProcess](), s.processes))
}

// stored computes the tally of the rows that this load test has in a table.
func (h *hub) stored(ctx context.Context, table *schemas.Table, from, to time.Time) (total tally, err error) {
	for ; !from.After(to); from = from.Add(tallyWindow) {
		result, err := h.reader.SQL(ctx, schemas.Query{SQL: fmt.Sprintf(
			"%s WHERE ts >= make_timestamp(%d) AND ts < make_timestamp(%d) AND source_id IN (SELECT source_id FROM sources WHERE %s)",
			tallySQL(table), from.UnixMicro(), from.Add(tallyWindow).UnixMicro(), h.ownSources)})
		if err != nil {
			return total, err
		}
		var part tally
		for i, field := range []*int64{&part.rows, &part.numbers, &part.checksum} {
			if *field, err = strconv.ParseInt(result.Rows[0][i].String(), 10, 64); err != nil {
				return total, err
			}
		}
		total.add(part)
	}
	return total, nil
}
