package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/tracer"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

// runFlags holds the flags of `gpudyno run`.
type runFlags struct {
	tracer.Options
	reportPath string
	full       bool
}

func (a *app) runCommand() *cobra.Command {
	flags := runFlags{Options: tracer.Options{Logger: a.log}}
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARGUMENT...]",
		Short: "Trace an unmodified CUDA program, and report where it loses time",
		Long: "Trace an unmodified CUDA program and its child processes, and report where it loses time.\n" +
			"The program's input, output, signals and exit status pass through. If tracing fails, gpudyno warns and the program still runs.",
		Example: "  gpudyno run -- python train.py\n  gpudyno run --skip 60s --for 20s -- torchrun --nproc-per-node 8 train.py\n" +
			"  srun gpudyno run --watch -- python train.py",
		RunE: func(command *cobra.Command, args []string) error {
			flags.Command, flags.CacheDir, flags.Spool = args, tracerCacheDir(), a.spool
			if err := flags.Validate(); err != nil {
				return usageError{err}
			}
			return a.runTraced(command, flags)
		},
	}
	set := command.Flags()
	set.SetInterspersed(false)
	set.StringVar(&flags.Run, "run", "", "`name` of the run (default: the job's id, or the program's name and the time)")
	set.DurationVar(&flags.Skip, "skip", 0, "start recording this long after the program starts")
	set.DurationVar(&flags.For, "for", 0, "record for this long, then report, and leave the program running")
	set.DurationVar(&flags.Every, "every", 0, "repeat the --for window with this period, and report when the program ends")
	set.BoolVar(&flags.Watch, "watch", false, "trace a few steps now and then, so that a whole job costs under 1%")
	set.DurationVar(&flags.Interval, "interval", 500*time.Millisecond, "time between samples of clocks and power")
	set.BoolVar(&flags.NoStacks, "no-stacks", false, "record no call stacks, and so no source text")
	set.StringVar(&flags.reportPath, "report", "", "write the report to this `file`, and leave stdout to the program")
	set.BoolVar(&flags.full, "full", false, "print the full report instead of the summary")
	return a.withSpoolFlags(command)
}

// tracerCacheDir returns the folder that caches the tracer's compiled library, or "" if the user has no cache folder.
func tracerCacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "gpudyno", "tracer")
}

// runTraced returns the program's tracer.ExitStatus, with which main exits.
func (a *app) runTraced(command *cobra.Command, flags runFlags) error {
	withHub := func(use func(*client.Client) error) error {
		return a.connected(func(_ context.Context, hub *client.Client, _ []string) error { return use(hub) })(command, nil)
	}
	printReport := func(report schemas.Report) error { return a.printRunReport(report, flags) }
	flags.IdlePriority = true
	err := tracer.Run(command.Context(), flags.Options, withHub, printReport)
	if status, ok := errors.AsType[tracer.ExitStatus](err); ok && status.StartErr != nil {
		fmt.Fprintln(a.stderr, "gpudyno:", render.EscapeControls(status.StartErr.Error(), ""))
	}
	return err
}

// printRunReport prints the report to stdout, or to the file of --report.
func (a *app) printRunReport(report schemas.Report, flags runFlags) (err error) {
	to := *a
	if flags.reportPath != "" {
		file, failed := os.Create(flags.reportPath)
		if failed != nil {
			return fmt.Errorf("%w; `gpudyno analyze --steady --run %s` prints it", failed, report.Runs[0].Run)
		}
		defer func() { err = cmp.Or(err, file.Close()) }()
		to.stdout = file
	}
	if a.format != render.FormatTable {
		a.warnIfIncomplete(report.Notes)
	}
	return render.Print(to.stdout, to.format, report, report.Devices, func(p *render.Page) { p.Report(report, flags.full) })
}
