package main

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/internal/terminal"
	"github.com/gpudyno/gpudyno/internal/tuning"
	"github.com/gpudyno/gpudyno/tuner"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func (a *app) tuneCommand() *cobra.Command {
	var search tuning.Search
	options := newKernelFlags(tuning.TrialSampling())
	var objective string
	var replays []string
	var sizes sizeList
	command := &cobra.Command{
		Use:   "tune SPEC | tune --replay CACHE",
		Short: "Search for a kernel's fastest configuration, starting from past results",
		Long: "Search for a kernel's fastest configuration, checking the output of each one.\n" +
			"SPEC is a YAML or T1 file, or one of the presets: " + strings.Join(spec.Presets(), ", ") + ".\n" +
			"The search starts from this kernel's past trials on any GPU. Every trial is stored at once, so after Ctrl-C\n" +
			"the same command resumes. `gpudyno best` prints the winner again, also as a dispatch table for C++ or Python.",
		Example: "  gpudyno tune matmul\n  gpudyno tune saxpy.yaml --strategy grid\n  gpudyno tune matmul --sizes 'M=16;M=128;M=1024'\n" +
			"  gpudyno tune --replay cache.json --max-evals 20",
		Args: cobra.MaximumNArgs(1),
	}
	flags := command.Flags()
	flags.StringArrayVar(&replays, "replay", nil, "take the times from this Kernel Tuner cache `file` instead of a GPU; repeat it to search several in turn")
	flags.Var(&sizes, "sizes", "tune at each size in this `list`, such as 'M=16;M=128,N=512', each starting from those before; limits apply to each")
	flags.StringVar(&search.Strategy, "strategy", tuner.Strategies()[0], "`name` of the search strategy: "+strings.Join(tuner.Strategies(), ", "))
	flags.StringVar(&objective, "objective", string(tuner.ObjectiveTime), "`quantity` to minimize: time or energy")
	flags.IntVar(&search.MaxEvals, "max-evals", 100, "maximum number of configurations to try, including those that fail")
	flags.DurationVar(&search.MaxTime, "max-time", time.Minute, "start no new trial after this time; 0 means no limit, and a replay has none")
	flags.Float64Var(&search.Converge, "converge", 0.01, "stop once 50 trials improve the best by less than this `fraction`; 0 turns this off, and grid ignores it")
	flags.Uint64Var(&search.Seed, "seed", 1, "seed for the strategy's random choices")
	flags.BoolVar(&search.NoHistory, "no-history", false, "ignore past trials; the new trials are still stored")
	flags.StringVar(&search.Run, "run", "", "`name` of the run to add the trials to (default: a new run)")
	flags.AddFlagSet(options.set)
	options.set.VisitAll(func(flag *pflag.Flag) { command.MarkFlagsMutuallyExclusive("replay", flag.Name) })
	command.MarkFlagsMutuallyExclusive("replay", "sizes")
	command.RunE = a.connected(func(ctx context.Context, hub *client.Client, args []string) error {
		search.Strategy, search.Objective = strings.ToLower(search.Strategy), tuner.Objective(strings.ToLower(objective))
		options.Energy = options.Energy || search.Objective == tuner.ObjectiveEnergy
		switch {
		case (len(replays) == 0) == (len(args) == 0):
			return errUsage("give either a SPEC or --replay CACHE")
		case !slices.Contains(tuner.Strategies(), search.Strategy):
			return errUsage("--strategy must be one of " + strings.Join(tuner.Strategies(), ", "))
		case search.Objective != tuner.ObjectiveTime && (search.Objective != tuner.ObjectiveEnergy || len(replays) > 0):
			return errUsage("--objective must be time or energy, and must be time with --replay")
		case search.MaxEvals < 1 || search.MaxTime < 0 || !(search.Converge >= 0 && search.Converge < 1):
			return errUsage("--max-evals must be 1 or more, --max-time cannot be negative, and --converge must be a fraction such as 0.01")
		}
		targets := a.replayTargets(replays)
		if len(args) > 0 {
			var err error
			if targets, err = a.kernelTargets(ctx, options, args[0], sizes); err != nil {
				return err
			}
		}
		if len(sizes) > 0 || len(replays) > 1 {
			return a.tuneEach(ctx, hub, search, targets)
		}
		summary, err := a.tuneTarget(ctx, hub, &search, targets[0])
		if err != nil {
			return err
		}
		return render.Search(a.stdout, a.format, summary)
	})
	return a.withSpoolFlags(command)
}

// replay makes the search use a recording, and logs the recording's warnings.
func (a *app) replay(search *tuning.Search, file io.Reader, path string) error {
	warnings, err := search.UseRecording(file, path)
	for _, warning := range warnings {
		a.log.Warn(warning)
	}
	return err
}

// tune runs and stores a search. A search on a GPU shows its progress; a replay is too quick for that.
func (a *app) tune(ctx context.Context, hub *client.Client, search *tuning.Search) (tuning.Summary, error) {
	if len(search.Devices) > 0 {
		maxTrials := min(search.MaxEvals, search.Space.Len())
		progress := terminal.NewSearchProgress(a.stderr, a.log, maxTrials, search.Objective == tuner.ObjectiveEnergy)
		search.OnTrial, search.OnFinish = progress.Trial, progress.Clear
	}
	result, err := a.store(hub).Tune(ctx, search)
	if err != nil {
		return tuning.Summary{}, err
	}
	return tuning.Summarize(ctx, search, result)
}
