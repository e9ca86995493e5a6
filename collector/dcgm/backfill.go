package dcgm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	dayMS = 24 * 60 * 60 * 1000
	// pagePoints is the size that a page aims for. It is a twenty-fifth of what Prometheus allows a query by default.
	pagePoints = 2_000_000
	// A page starts at firstPageSteps, and doubles toward pagePoints. Prometheus refuses more than 11,000 steps. While pages
	// are empty, the size of the fleet is unknown, and they grow only to emptyPageSteps.
	firstPageSteps, emptyPageSteps, maxPageSteps = 10, 60, 10_000
	// commitEvery is how much work an interruption can cost. Each commit adds a source for each host.
	commitEvery = time.Minute
)

// Backfill imports the history of a Prometheus server. It commits as it goes, and records which times it has fetched, so
// that a later Backfill of the same server fetches only the others.
type Backfill struct {
	// URL may hold a user and password. Token is sent as a bearer token.
	URL, Token string
	// Match holds label matchers that select some of the GPUs, such as cluster="a".
	Match    string
	From, To time.Time
	// Step is the time between the samples that are stored. It is a whole number of seconds.
	Step time.Duration
	// Run is the label of the run. By default it is made from the server's host name.
	Run, Host string
	// Progress, if set, is told how much of the time is done.
	Progress func(name string, done, total int64)
}

// Backfilled is the outcome of a Backfill. The Receipt counts the rows of all its commits.
type Backfilled struct {
	// Name is the URL without its credentials.
	Name string
	schemas.Receipt
	Warnings, Notes []string
}

// backfill is a Backfill in progress. Its times are Unix milliseconds, and multiples of the step.
type backfill struct {
	Backfill
	server *server
	rows   Import
	result Backfilled
	// log identifies the server and the selection among the hub's stored logs.
	log    string
	stepMS int64
	// steps is the size of the next page, and mostSteps is below any size that the server has refused.
	steps, mostSteps int64
	// interval is the spacing of the last page's readings. It is longer than the step if Prometheus scrapes less often.
	interval time.Duration
	// The times from uncommitted up to next are fetched, and not yet committed.
	uncommitted, next int64
	committedAt       time.Time
	hasReadings       bool
	hasDefaultRun     bool
}

// Import runs the backfill. After an error, the result counts what was committed.
func (options Backfill) Import(ctx context.Context, hub *client.Client) (Backfilled, error) {
	prometheus, err := newServer(options.URL, options.Token)
	if err != nil {
		return Backfilled{}, err
	}
	b := &backfill{
		Backfill: options, server: prometheus, rows: Import{Hub: hub, Path: prometheus.name, Host: options.Host},
		result: Backfilled{Name: prometheus.name}, stepMS: options.Step.Milliseconds(), interval: options.Step,
		steps: firstPageSteps, mostSteps: maxPageSteps, committedAt: time.Now(), hasDefaultRun: options.Run == "",
	}
	b.Match = strings.Trim(b.Match, "{} ")
	b.Run = cmp.Or(b.Run, "prometheus-"+prometheus.base.Hostname())
	b.log = fmt.Sprintf("%x", sha256.Sum256([]byte(prometheus.base.Scheme+prometheus.base.Host+prometheus.base.Path+"\n"+b.Match)))
	err = b.run(ctx)
	collector.AbortAll(ctx, b.rows.TakeSources(b.Run))
	b.result.Warnings, b.result.Notes = b.rows.Warnings(), append(b.result.Notes, b.rows.Notes()...)
	if err != nil && b.result.RowCounts["gpu_samples"] > 0 {
		err = fmt.Errorf("%w; the times before %s are stored, and the same command continues from there", err, formatMS(b.uncommitted))
	}
	if err != nil {
		err = fmt.Errorf("import %s: %w", prometheus.name, err)
	}
	return b.result, err
}

func formatMS(unixMS int64) string {
	return time.UnixMilli(unixMS).UTC().Format(time.DateTime) + " UTC"
}

func (b *backfill) run(ctx context.Context) error {
	logs, err := b.rows.Hub.StoredLogs(ctx, HistoryKind)
	if err != nil {
		return err
	}
	logs = slices.DeleteFunc(logs, func(l schemas.StoredLog) bool { return l.Log != b.log })
	slices.SortFunc(logs, func(a, b schemas.StoredLog) int { return cmp.Compare(a.First, b.First) })
	b.next = b.roundUp(b.From.UnixMilli())
	first, last := b.next, b.To.UnixMilli()
	for _, fetched := range logs {
		from, to := fetched.First/1000, fetched.Last/1000
		if to < b.next || from > last {
			continue
		}
		if b.result.Status == "" {
			b.result.Status, b.result.Run = schemas.SourceDuplicate, fetched.Run
			b.result.Notes = []string{"times that an earlier import fetched are skipped; they are in run " + fetched.Run}
		}
		b.hasReadings = true
		if err := b.fetchUntil(ctx, from-1, first); err != nil {
			return err
		}
		b.next = b.roundUp(to + 1)
	}
	if err := b.fetchUntil(ctx, last, first); err != nil || b.hasReadings {
		return err
	}
	if b.rows.unusable > 0 {
		return fmt.Errorf("no series can be used; %w", b.rows.firstUnusable)
	}
	return fmt.Errorf("it has no readings of dcgm-exporter, such as DCGM_FI_DEV_GPU_UTIL{%s}, from %s to %s", b.Match, formatMS(first), formatMS(last))
}

func (b *backfill) roundUp(unixMS int64) int64 { return (unixMS + b.stepMS - 1) / b.stepMS * b.stepMS }

// fetchUntil fetches and commits the times from b.next to last. first is the start of the whole backfill.
func (b *backfill) fetchUntil(ctx context.Context, last, first int64) error {
	for b.uncommitted = b.next; b.next <= last; {
		// Asking the index about each day skips the months that Prometheus no longer has, without a heavy query.
		dayEnd := min(last, (b.next/dayMS+1)*dayMS-1)
		found, err := b.server.hasSeries(ctx, b.Match, b.next-b.stepMS, dayEnd)
		if err != nil {
			return errors.Join(err, b.commitAfterFailure(ctx))
		}
		if !found {
			b.next, b.steps = b.roundUp(dayEnd+1), min(firstPageSteps, b.mostSteps)
		}
		for b.next <= dayEnd {
			page, end, err := b.fetchPage(ctx, dayEnd)
			if err != nil {
				return errors.Join(err, b.commitAfterFailure(ctx))
			}
			if err := b.rows.Add(ctx, page); err != nil {
				return err
			}
			b.next, b.interval, b.hasReadings = end+b.stepMS, page.interval, b.hasReadings || page.points > 0
			if b.Progress != nil {
				b.Progress(b.server.name, b.next-first, b.To.UnixMilli()-first)
			}
			if time.Since(b.committedAt) >= commitEvery {
				if err := b.commit(ctx); err != nil {
					return err
				}
			}
		}
	}
	return b.commit(ctx)
}

// fetchPage fetches from b.next on, at most up to last, and returns the time of the page's last step.
func (b *backfill) fetchPage(ctx context.Context, last int64) (page *History, end int64, err error) {
	for {
		steps := min(b.steps, (last-b.next)/b.stepMS+1)
		end = b.next + (steps-1)*b.stepMS
		page, err = b.server.queryRange(ctx, b.Match, b.next, end, b.Step, b.interval)
		switch {
		case errors.Is(err, errTooMuch) && steps > 1:
			b.steps, b.mostSteps = steps/2, steps/2
			continue
		case errors.Is(err, errTooMuch):
			return nil, 0, fmt.Errorf("%w, even for a single step; import some of the GPUs at a time with --match", err)
		case err != nil:
			return nil, 0, err
		case page.points == 0:
			b.steps = min(2*b.steps, emptyPageSteps, b.mostSteps)
		default:
			b.steps = max(1, min(2*b.steps, pagePoints*steps/int64(page.points), b.mostSteps))
		}
		return page, end, nil
	}
}

// commitAfterFailure keeps the pages that were fetched before Prometheus failed or the user interrupted.
func (b *backfill) commitAfterFailure(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitEvery)
	defer cancel()
	return b.commit(ctx)
}

// commit makes the fetched rows visible, together with a source that records their times.
func (b *backfill) commit(ctx context.Context) error {
	if !b.hasReadings || b.next == b.uncommitted {
		return nil
	}
	run := b.Run
	if b.rows.Added == 0 && b.rows.EarlierRuns != nil && b.hasDefaultRun {
		run = b.rows.EarlierRuns[0] // instead of a new, empty run
	}
	metadata, _ := json.Marshal(schemas.LogMetadata{Log: b.log, First: 1000 * b.uncommitted, Last: 1000 * (b.next - b.stepMS)}) // always marshals
	record, err := collector.Open(ctx, b.rows.Hub, schemas.Source{
		Kind: HistoryKind, Run: run, Path: b.server.name, ContentRows: schemas.Some[int64](0), Metadata: schemas.JSON(metadata),
	}, collector.Options{})
	if err != nil {
		return err
	}
	sources := append([]*collector.Source{record}, b.rows.TakeSources(b.Run)...)
	defer collector.AbortAll(ctx, sources)
	receipts, err := collector.CloseAll(ctx, sources[:1], sources[1:]...)
	if err != nil {
		return err
	}
	b.result.Receipt = receipts[0]
	b.result.RowCounts = b.rows.RowCounts()
	b.uncommitted, b.committedAt = b.next, time.Now()
	return nil
}
