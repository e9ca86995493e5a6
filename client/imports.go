package client

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// StoredLogs lists the earlier imports of one kind of growing file, such as "smi", oldest first. A token of the role
// agent sees only the imports of its own runs.
func (c *Client) StoredLogs(ctx context.Context, kind string) ([]schemas.StoredLog, error) {
	return call[[]schemas.StoredLog](ctx, c, request{path: "logs", query: url.Values{"kind": {kind}}})
}

// LogRows returns one page of the identities of a log's stored samples, so that an importer can skip those samples.
func (c *Client) LogRows(ctx context.Context, page schemas.LogRowsRequest) (schemas.LogRows, error) {
	return call[schemas.LogRows](ctx, c, request{path: "logs/rows", query: url.Values{
		"log": {page.Log}, "from": {strconv.FormatInt(page.From, 10)}, "to": {strconv.FormatInt(page.To, 10)},
		"limit": {strconv.Itoa(page.Limit)}, "basic": {strconv.FormatBool(page.Basic)},
	}})
}

// LogTrials returns the identities of the stored trials of a tuner's file, so that an importer can skip those trials.
func (c *Client) LogTrials(ctx context.Context, log string) ([]schemas.LoggedTrial, error) {
	return call[[]schemas.LoggedTrial](ctx, c, request{path: "logs/trials", query: url.Values{"log": {log}}})
}

// SampleSpans returns the stretches between two times in which GPUs have samples from Prometheus, ordered by GPU and
// start, so that an importer can skip those times.
func (c *Client) SampleSpans(ctx context.Context, from, to time.Time) ([]schemas.SampleSpan, error) {
	return call[[]schemas.SampleSpan](ctx, c, request{path: "logs/spans", query: url.Values{
		"from": {strconv.FormatInt(from.UnixNano(), 10)}, "to": {strconv.FormatInt(to.UnixNano(), 10)},
	}})
}

// ProcessSpans returns the stretches in which GPUs have rows from imported logs of processes, in order of time.
func (c *Client) ProcessSpans(ctx context.Context) ([]schemas.SampleSpan, error) {
	return call[[]schemas.SampleSpan](ctx, c, request{path: "logs/spans", query: url.Values{"processes": {"true"}}})
}

// PolledTime returns the time for which the hub has a Slurm cluster's jobs from polls.
func (c *Client) PolledTime(ctx context.Context, cluster string) (schemas.PolledTime, error) {
	return call[schemas.PolledTime](ctx, c, request{path: "last-poll", query: url.Values{"cluster": {cluster}}})
}
