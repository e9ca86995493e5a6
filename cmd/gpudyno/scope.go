package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

// scopeFlags are the flags that narrow a report to a window of time, a host or a device.
type scopeFlags struct {
	since, skip, length    time.Duration
	from, to, host, device string
	steady                 bool
}

func (f *scopeFlags) declare(command *cobra.Command) {
	set := command.Flags()
	set.Var((*days)(&f.since), "since", "use the window that ends now and is this long, such as 15m or 30d")
	set.StringVar(&f.from, "from", "", "start of the window: a `time` such as '2026-03-01 14:00:05' (local, unless it has a zone), or Unix nanoseconds")
	set.StringVar(&f.to, "to", "", "end of the window, a `time` as for --from")
	set.DurationVar(&f.skip, "skip", 0, "start the window this long after the first GPU op, such as 2s to skip a warm-up")
	set.DurationVar(&f.length, "for", 0, "end the window this long after the first GPU op, or after --skip")
	set.BoolVar(&f.steady, "steady", false, "use only the steady state: leave out start-up, and whatever follows the program's main loop")
	set.StringVar(&f.host, "host", "", "use only the host of this `name`")
	set.StringVar(&f.device, "device", "", "use only the GPU with this device `number`")
	for _, absolute := range []string{"from", "to"} {
		command.MarkFlagsMutuallyExclusive("since", absolute, "skip", "steady")
		command.MarkFlagsMutuallyExclusive("since", absolute, "for", "steady")
	}
}

// parse returns the scope of the flags, without its runs and without --since. completeScope adds those.
func (f scopeFlags) parse() (schemas.Scope, error) {
	scope := schemas.Scope{Host: f.host, Steady: f.steady, SkipNS: f.skip.Nanoseconds(), ForNS: f.length.Nanoseconds()}
	if min(f.since, f.skip, f.length) < 0 {
		return scope, errUsage("--since, --skip and --for must be positive durations, such as 15m")
	}
	if f.device != "" {
		number, err := strconv.ParseInt(f.device, 10, 32)
		if err != nil {
			return scope, errUsage("--device must be a number, as in the report's DEVICE column")
		}
		scope.Device = schemas.Some(int32(number))
	}
	var fromErr, toErr error
	scope.From, fromErr = parseTime("--from", f.from)
	scope.To, toErr = parseTime("--to", f.to)
	return scope, cmp.Or(fromErr, toErr)
}

// completeScope imports paths, and sets the scope's runs, and its window if since is positive.
func (a *app) completeScope(ctx context.Context, hub *client.Client, scope *schemas.Scope, paths []string, run string, since time.Duration) (err error) {
	if scope.Runs, err = a.importer(hub).RunsToAnalyze(ctx, paths, run); err != nil || since <= 0 {
		return err
	}
	// Samples are timed by the hub's clock, which may differ from this host's.
	info, err := hub.Info(ctx)
	if err != nil {
		return err
	}
	scope.From, scope.To = info.Now.Add(-since), info.Now
	return nil
}

// parseTime returns the zero time for an empty text. flag is for the error message.
func parseTime(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ns, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.Unix(0, ns), nil
	}
	if t, ok := parseClockTime(text, time.Local); ok {
		return t, nil
	}
	return time.Time{}, errUsage(fmt.Sprintf("%s %q is not a time such as '2026-03-01 14:00:05'; for one relative to the run, use --skip and --for", flag, text))
}

// parseClockTime reads a time, which is in the given zone unless it names its own. A date stands for the start of that day.
func parseClockTime(text string, zone *time.Location) (t time.Time, ok bool) {
	normalized := strings.NewReplacer("T", " ", "/", "-").Replace(strings.ToUpper(strings.TrimSpace(text)))
	if date, err := time.Parse(time.DateOnly, normalized); err == nil {
		return schemas.StartOfDay(date.Year(), date.Month(), date.Day(), zone), true
	}
	for _, layout := range []string{time.DateTime + "Z07:00", time.DateTime + "Z07", time.DateTime, "2006-01-02 15:04Z07:00", "2006-01-02 15:04"} {
		if t, err := time.ParseInLocation(layout, normalized, zone); err == nil {
			return t, true
		}
	}
	return t, false
}
