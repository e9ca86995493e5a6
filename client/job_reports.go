package client

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// Jobs lists jobs, with how much each used its GPUs.
func (c *Client) Jobs(ctx context.Context, list schemas.JobListRequest) ([]schemas.JobSummary, error) {
	query := jobQuery(list.JobFilter)
	query.Set("limit", strconv.Itoa(list.Limit))
	query.Set("waste", strconv.FormatBool(list.Waste))
	return call[[]schemas.JobSummary](ctx, c, request{path: "jobs", query: query})
}

// Job reports on one job.
func (c *Client) Job(ctx context.Context, job schemas.JobReportRequest) (schemas.JobReport, error) {
	query := jobQuery(job.JobFilter)
	query.Set("points", strconv.Itoa(job.Points))
	for name, value := range job.Thresholds {
		query.Add("set", fmt.Sprint(name, "=", value))
	}
	return call[schemas.JobReport](ctx, c, request{path: "job", query: query})
}

func jobQuery(f schemas.JobFilter) url.Values {
	query := url.Values{"id": {f.ID}, "user": {f.User}, "account": {f.Account}, "partition": {f.Partition}, "state": {f.State}, "host": {f.Host}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	for name, t := range map[string]time.Time{"from": f.From, "to": f.To} {
		if !t.IsZero() {
			query.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	return query
}
