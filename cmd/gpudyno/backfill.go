package main

import (
	"cmp"
	"os"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/collector/dcgm"
	"github.com/spf13/cobra"
)

const (
	// defaultHistory is as long as a hub keeps the minutes of its own agents.
	defaultHistory = 400 * 24 * time.Hour
	// scrapeDelay is how long a scrape may take. Prometheus may not yet have the readings of a later time.
	scrapeDelay = 15 * time.Second
)

// backfillFlags are the flags of import that apply to a Prometheus URL.
type backfillFlags struct {
	since, step     time.Duration
	from, to, match string
}

func (f *backfillFlags) declare(command *cobra.Command) {
	set := command.Flags()
	set.Var((*days)(&f.since), "since", "how much of Prometheus's history to import, such as 90d (default 400d)")
	set.StringVar(&f.from, "from", "", "start of the history: a `time` such as '2026-03-01 14:00:05' (local, unless it has a zone)")
	set.StringVar(&f.to, "to", "", "end of the history, a `time` as for --from (default now)")
	set.DurationVar(&f.step, "step", 0, "time between the samples taken from Prometheus, from 1s to 1m (default 1m)")
	set.StringVar(&f.match, "match", "", "label `matchers` that select some of Prometheus's GPUs, such as 'cluster=\"a\"'")
	command.MarkFlagsMutuallyExclusive("since", "from")
	command.MarkFlagsMutuallyExclusive("since", "to")
}

func (f backfillFlags) parse(paths []string) (b dcgm.Backfill, err error) {
	b = dcgm.Backfill{Token: os.Getenv("GPUDYNO_PROMETHEUS_TOKEN"), Match: f.match, Step: cmp.Or(f.step, time.Minute)}
	switch {
	case f != (backfillFlags{}) && !slices.ContainsFunc(paths, dcgm.IsURL):
		return b, errUsage("--since, --from, --to, --step and --match are for a Prometheus URL, such as http://prometheus:9090; a file is imported whole")
	case b.Step < time.Second || b.Step > time.Minute || b.Step%time.Second != 0:
		return b, errUsage("--step must be a whole number of seconds, from 1s to 1m")
	}
	if b.From, err = parseTime("--from", f.from); err != nil {
		return b, err
	}
	if b.To, err = parseTime("--to", f.to); err != nil {
		return b, err
	}
	if latest := time.Now().Add(-scrapeDelay); b.To.IsZero() || b.To.After(latest) {
		b.To = latest
	}
	if b.From.IsZero() {
		b.From = b.To.Add(-cmp.Or(f.since, defaultHistory))
	}
	if !b.From.Before(b.To) || b.From.Unix() < 0 {
		return b, errUsage("the history must start after 1970 and in the past, and end after it starts")
	}
	return b, nil
}
