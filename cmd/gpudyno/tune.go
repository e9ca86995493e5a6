package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/bench"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/tuner"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func (a *app) tuneCommand() *cobra.Command {
	var s search
	h := newHarness(20*time.Millisecond, 0.01)
	var replay, objective string
	command := &cobra.Command{
		Use:   "tune SPEC | tune --replay CACHE",
		Short: "Search for a kernel's fastest configuration, starting from what history knows",
		Long: "Search for a kernel's fastest configuration. SPEC is a YAML or T1 file, or a preset:\n" + strings.Join(spec.Presets(), ", ") + ".\n" +
			"Each output is checked. The search starts from what any GPU has found for this kernel, and measures nothing\n" +
			"twice: Ctrl-C keeps every trial, and the same command resumes. `gpudyno best` prints the winner again, also as a C header.",
		Example: "  gpudyno tune matmul\n  gpudyno tune saxpy.yaml --strategy grid\n  gpudyno tune --replay cache.json --max-evals 20",
		Args:    cobra.MaximumNArgs(1),
	}
	flags := command.Flags()
	flags.StringVar(&replay, "replay", "", "tune against this Kernel Tuner cache `file` in place of a GPU")
	flags.StringVar(&s.Strategy, "strategy", tuner.Strategies()[0], "`name` of the search: "+strings.Join(tuner.Strategies(), ", "))
	flags.StringVar(&objective, "objective", string(tuner.ObjectiveTime), "the `quantity` to have least of: time or energy")
	flags.IntVar(&s.MaxEvals, "max-evals", 100, "most configurations to evaluate, failed ones too")
	flags.DurationVar(&s.MaxTime, "max-time", time.Minute, "start no trial on a GPU after this time; 0 is no limit")
	flags.Float64Var(&s.Converge, "converge", 0.01, "stop once 50 trials have gained less than this `fraction`; 0 never does, nor does grid")
	flags.Uint64Var(&s.Seed, "seed", 1, "seed of the random choices")
	flags.BoolVar(&s.noHistory, "no-history", false, "start cold, and reuse nothing; the trials are stored all the same")
	flags.StringVar(&s.run, "run", "", "`name` of the run to add the trials to (default: a new run)")
	flags.AddFlagSet(h.flags)
	h.flags.VisitAll(func(flag *pflag.Flag) { command.MarkFlagsMutuallyExclusive("replay", flag.Name) })
	command.RunE = a.connected(func(ctx context.Context, hub *client.Client, args []string) (err error) {
		s.Objective = tuner.Objective(strings.ToLower(objective))
		h.Energy = h.Energy || s.Objective == tuner.ObjectiveEnergy
		switch s.Strategy = strings.ToLower(s.Strategy); {
		case (replay == "") == (len(args) == 0):
			return errUsage("give either a SPEC or --replay CACHE")
		case !slices.Contains(tuner.Strategies(), s.Strategy):
			return errUsage("--strategy must be one of " + strings.Join(tuner.Strategies(), ", "))
		case s.Objective != tuner.ObjectiveTime && (s.Objective != tuner.ObjectiveEnergy || replay != ""):
			return errUsage("--objective must be time, or on a GPU energy")
		case s.MaxEvals < 1 || s.MaxTime < 0 || !(s.Converge >= 0 && s.Converge < 1):
			return errUsage("--max-evals must be 1 or more, --max-time not negative, and --converge a fraction such as 0.01")
		case replay != "":
			err = a.replayFile(&s, replay)
		default:
			var kernel *bench.Kernel
			if kernel, err = a.openKernel(ctx, h, args[0]); err == nil {
				defer kernel.Close()
				err = s.onGPU(kernel, args[0])
			}
		}
		if err != nil {
			return err
		}
		result, err := a.tune(ctx, hub, &s)
		if err != nil {
			return err
		}
		return printResult(a, result, result.Trials, func(p *page) { p.tuned(result) })
	})
	return a.spooling(command)
}

func (a *app) replayFile(s *search, path string) error {
	file, err := a.open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return a.replay(s, file, displayName(path))
}
