// Package alerts runs the rules on a hub at a regular interval. It decides when a finding opens, changes
// or closes, stores each change as an event, and posts it to a webhook.
package alerts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/schemas"
)

// Options configures the periodic check. With the zero Options, no check runs.
type Options struct {
	// Interval is the time from the end of one check to the start of the next.
	Interval time.Duration
	// Window is how far back the fleet's rules look.
	Window time.Duration
	// Thresholds overrides the rules' default thresholds, by name.
	Thresholds map[string]float64
	// Webhook, if set, is the URL that changes are posted to. It may contain a secret.
	Webhook string
	// WebhookPriority is the lowest priority that is posted.
	WebhookPriority schemas.Priority
}

// Validate checks the options. Its errors name the flags of `serve`, and never include the webhook's URL.
func (o Options) Validate() error {
	target, err := url.Parse(o.Webhook)
	switch {
	case o.Interval < 0 || o.Interval > o.Window:
		return errors.New("--check-every must be between 0 and --check-window; otherwise the rules would miss what happens between checks")
	case !o.WebhookPriority.Valid():
		return errors.New("--webhook-priority must be low, medium, high or critical")
	case o.Webhook != "" && (err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https"):
		return errors.New("the webhook is not a URL such as https://chat.example/hooks/…")
	case o.Webhook != "" && o.Interval == 0:
		return errors.New("with --check-every 0 there is nothing to post to the webhook")
	}
	return analytics.ValidateThresholds(o.Thresholds)
}

// checker runs the rules, and stores the changes to their findings.
type checker struct {
	Options
	pipeline  *ingest.Pipeline
	publisher *client.Client
	log       *slog.Logger
	debouncer debouncer
	jobs      analytics.JobWatcher
	waste     analytics.WasteWatcher
	webhook   *webhook // nil if there is none
}

// Start runs the checks in the background. They read the pipeline's tables, and publish their changes
// through publisher. Call stop before closing either of the two.
func Start(options Options, pipeline *ingest.Pipeline, publisher *client.Client, log *slog.Logger) (stop func()) {
	c := checker{Options: options, pipeline: pipeline, publisher: publisher, log: log}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	if c.Webhook != "" {
		c.webhook = newWebhook(c.Webhook, c.WebhookPriority, c.log)
		running.Go(func() { c.webhook.run(ctx) })
	}
	if c.Interval > 0 {
		running.Go(func() { c.run(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// run also waits before the first check. After the hub has been down, that gives the agents time to
// reconnect before they are reported as silent.
func (c *checker) run(ctx context.Context) {
	lastWarning := ""
	for sleep(ctx, c.Interval) {
		if !c.pipeline.IsLeader() {
			// Among replicas, only the leader checks.
			c.debouncer, c.jobs, c.waste = debouncer{}, analytics.JobWatcher{}, analytics.WasteWatcher{}
		} else if err := c.check(ctx); err == nil {
			lastWarning = ""
		} else if ctx.Err() == nil && err.Error() != lastWarning {
			lastWarning = err.Error()
			c.log.Warn("check for findings: " + lastWarning)
		}
	}
}

// sleep waits for the given time, and returns false if ctx ends first.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *checker) check(ctx context.Context) error {
	// The tables are the only record of what is open, so first ingest all that earlier checks or other hubs published.
	if err := c.pipeline.Sync(ctx); err != nil {
		return err
	}
	open, err := analytics.StoredFindings(ctx, c.pipeline.DB(), time.Time{})
	if err != nil {
		return err
	}
	// If some rules fail, found still has the findings of the others.
	found, ruleErr := analytics.EvaluateAlerts(ctx, c.pipeline.DB(), c.Window, c.Thresholds)
	slowed, watchErr := c.jobs.Check(ctx, c.pipeline.DB(), c.Thresholds, open)
	wasteful, wasteErr := c.waste.Check(ctx, c.pipeline.DB(), c.Thresholds)
	found, ruleErr = slices.Concat(found, slowed, wasteful), errors.Join(ruleErr, watchErr, wasteErr)
	changes := c.debouncer.compare(open, found, ruleErr == nil, time.Now().UTC())
	if c.webhook != nil {
		changes = deferExcessWaste(changes)
	}
	if len(changes) == 0 {
		return ruleErr
	}
	alerts := make([]schemas.Alert, len(changes))
	for i := range changes {
		alerts[i] = changes[i].Alert
	}
	// The stored findings remember which jobs have been reported, also across a restart.
	repeats, err := c.waste.Repeats(ctx, c.pipeline.DB(), alerts, c.WebhookPriority)
	if err != nil {
		return err
	}
	if err := c.store(ctx, alerts); err != nil {
		return fmt.Errorf("store findings: %w", err)
	}
	if c.webhook != nil {
		// A change to nothing but a finding's list of GPUs is not worth a post, and a job's waste is posted once.
		c.webhook.enqueue(slices.DeleteFunc(changes, func(ch change) bool { return ch.onlyGPUs || repeats(ch.Alert) }))
	}
	return ruleErr
}

// deferExcessWaste drops the findings on wasteful jobs that would not fit into a post, as at the first start on a large
// cluster. Later checks open them. A job is posted only once, so its owner would otherwise never be named.
func deferExcessWaste(changes []change) []change {
	room := maxPostedFindings / 2
	return slices.DeleteFunc(changes, func(ch change) bool {
		if ch.oldPriority != "" || !analytics.IsJobWaste(ch.Alert) {
			return false
		}
		room--
		return room < 0
	})
}

func (c *checker) store(ctx context.Context, alerts []schemas.Alert) error {
	source, err := collector.Open(ctx, c.publisher, schemas.Source{Kind: "findings"}, collector.Options{})
	if err != nil {
		return err
	}
	if err := collector.Publish(ctx, source, alerts...); err != nil {
		return cmp.Or(err, source.Abort(ctx))
	}
	_, err = source.Close(ctx)
	return err
}
