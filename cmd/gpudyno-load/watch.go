package main

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/schemas"
)

// chartSQL is a dashboard's time series of the whole fleet.
const chartSQL = `SELECT time_bucket(INTERVAL 10 SECONDS, ts) AS at, avg(util_pct) AS util_pct, avg(power_w) AS power_w, max(temperature_c) AS temperature_c
FROM gpu_samples WHERE ts >= make_timestamp(%d) GROUP BY ALL ORDER BY 1`

const chartWindow = 5 * time.Minute

// unseen holds the times of the batches that no query has returned yet.
type unseen struct {
	mu    sync.Mutex
	taken map[string][]time.Time // by host, oldest first
	// delays are from taking a batch to the end of the first query that returned it.
	delays []time.Duration
}

func (u *unseen) add(host string, taken time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.taken[host] = append(u.taken[host], taken)
}

func (u *unseen) waiting() (batches int, oldest time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	oldest = time.Now()
	for _, times := range u.taken {
		if batches += len(times); len(times) > 0 && times[0].Before(oldest) {
			oldest = times[0]
		}
	}
	return batches, oldest
}

// look asks for each host's latest sample, and returns how many hosts had a new one. A host
// sends in order, so its earlier samples are there too.
func (u *unseen) look(ctx context.Context, c *client.Client) (hosts int, err error) {
	_, oldest := u.waiting()
	result, err := c.SQL(ctx, schemas.Query{SQL: fmt.Sprintf(
		"SELECT host, epoch_us(max(ts)) FROM gpu_samples WHERE ts >= make_timestamp(%d) GROUP BY host", oldest.UnixMicro())})
	answered := time.Now()
	if err != nil {
		return 0, err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, row := range result.Rows {
		latest, err := strconv.ParseInt(row[1].String(), 10, 64)
		if err != nil {
			return 0, err
		}
		host := row[0].String()
		for times := u.taken[host]; len(times) > 0 && times[0].UnixMicro() <= latest; times = times[1:] {
			u.delays, u.taken[host] = append(u.delays, answered.Sub(times[0])), times[1:]
		}
	}
	return len(result.Rows), nil
}

// panel is a question that is asked again and again.
type panel struct {
	name  string
	every time.Duration
	ask   func(context.Context) (rows int, err error)

	took         []time.Duration
	rows, errors int
	lastError    error
}

// run lets a question that is under way finish, so that a slow one is counted.
func (p *panel) run(ctx context.Context) {
	for ticks := time.Tick(p.every); ; {
		began := time.Now()
		if rows, err := p.ask(context.WithoutCancel(ctx)); err != nil {
			p.errors, p.lastError = p.errors+1, err
		} else {
			p.took, p.rows = append(p.took, time.Since(began)), max(p.rows, rows)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func (h *hub) watch(ctx context.Context) func(io.Writer) {
	h.unseen.mu.Lock()
	h.unseen.delays = nil // those of a backfill
	h.unseen.mu.Unlock()
	var panels []*panel
	if h.poll > 0 {
		panels = append(panels, &panel{name: "poll", every: h.poll, ask: func(ctx context.Context) (int, error) { return h.unseen.look(ctx, h.reader) }})
	}
	if h.dashboard > 0 {
		panels = append(panels, &panel{name: "dashboard, top", every: h.dashboard, ask: func(ctx context.Context) (int, error) {
			gpus, err := h.reader.GPUs(ctx, "")
			return len(gpus), err
		}}, &panel{name: "dashboard, chart", every: h.dashboard, ask: func(ctx context.Context) (int, error) {
			result, err := h.reader.SQL(ctx, schemas.Query{SQL: fmt.Sprintf(chartSQL, time.Now().Add(-chartWindow).UnixMicro())})
			return len(result.Rows), err
		}})
	}
	var running sync.WaitGroup
	for _, p := range panels {
		running.Go(func() { p.run(ctx) })
	}
	running.Wait()
	return func(out io.Writer) {
		if h.poll > 0 {
			fmt.Fprintf(out, "sample to queryable: %s batches; too high by up to %s and a poll's own time\n", spread(h.unseen.delays), h.poll)
		}
		for _, p := range panels {
			fmt.Fprintf(out, "%s, every %s: %s; up to %d rows; %d errors\n", p.name, p.every, spread(p.took), p.rows, p.errors)
			if p.lastError != nil {
				fmt.Fprintf(out, "  the last: %v\n", p.lastError)
			}
		}
	}
}
