package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/gate"
	"github.com/gpudyno/gpudyno/internal/inputs"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

// analyzeFlags holds the flags of `gpudyno analyze`.
type analyzeFlags struct {
	scope                           scopeFlags
	run, rulesDir, failOn, htmlPath string
	thresholds                      assignments
	fixes                           []string
	full, force                     bool
}

func (a *app) analyzeCommand() *cobra.Command {
	flags := analyzeFlags{thresholds: assignments{}}
	command := &cobra.Command{
		Use:   "analyze [PATH...]",
		Short: "Find where a run or a fleet loses GPU time, and what a fix would save",
		Long: "Find where a run loses GPU time, and what a fix would save.\n" +
			"With PATHs, the files are imported first, and the report is on them. With --run, it is on a stored run.\n" +
			"With only a window, such as --since 24h, it is on the fleet: GPUs that are allocated but idle, throttling and faults.\n" +
			"With none of these, it is on the run that was recorded or imported last.",
		Example: "  gpudyno analyze trace.json.gz\n  gpudyno analyze ranks/ --skip 2s --html report.html\n" +
			"  gpudyno analyze --run nightly --fail-on high --set stall_ns=5e5\n  gpudyno analyze --run nightly --fix input_stall,host_sync\n  gpudyno analyze --since 24h",
		PreRun: func(_ *cobra.Command, paths []string) { a.importsFiles = len(paths) > 0 },
		RunE: a.connected(func(ctx context.Context, hub *client.Client, paths []string) error {
			return a.analyze(ctx, hub, paths, flags)
		}),
	}
	set := command.Flags()
	set.StringVar(&flags.run, "run", "", "`name` of the run to report on; any PATHs are imported into it")
	set.BoolVar(&flags.full, "full", false, "print all findings, devices, steps, copies and operators, and more kernels")
	set.StringSliceVar(&flags.fixes, "fix", nil, "predict what the fixes of these `rules` save together, such as input_stall,host_sync")
	set.Var(flags.thresholds, "set", "change a threshold of the rules, as `name=value`; give an unknown name to get the list")
	set.StringVar(&flags.rulesDir, "rules", "", "also run your own rules, the .sql files in this `folder`")
	set.StringVar(&flags.failOn, "fail-on", "", "exit with status 3 if a finding has this `priority` or a higher one: low, medium, high or critical")
	set.StringVar(&flags.htmlPath, "html", "", "also write the report to this `file`, as one HTML page that works offline")
	set.BoolVar(&flags.force, "force", false, "replace the file of --html if it exists")
	flags.scope.declare(command)
	return command
}

func (a *app) analyze(ctx context.Context, hub *client.Client, paths []string, flags analyzeFlags) error {
	failOn := schemas.Priority(strings.ToLower(flags.failOn))
	if failOn != "" && !failOn.Valid() {
		return errUsage("--fail-on must be low, medium, high or critical")
	}
	request, err := flags.request()
	if err != nil {
		return err
	}
	if err := a.completeScope(ctx, hub, &request.Scope, paths, flags.run, flags.scope.since); err != nil {
		return err
	}
	if len(paths) > 0 {
		runtime.GC() // reusing the import's memory is cheaper than getting more
	}
	report, err := hub.Report(ctx, request)
	if err != nil {
		return err
	}
	var ambiguous error
	if len(paths) == 0 {
		ambiguous = gate.AmbiguousRun(report.Later, flags.run, "")
	}
	if ambiguous != nil {
		a.log.Warn(ambiguous.Error())
	}
	if flags.htmlPath != "" {
		writeHTML := func(out io.Writer) error { return hub.ReportHTML(ctx, request, out) }
		if err := a.output(flags.htmlPath, flags.force).Save(0o666, writeHTML); err != nil {
			return err
		}
	}
	if a.format != render.FormatTable { // the text has its own warning
		a.warnIfIncomplete(report.Notes)
	}
	if err := render.Report(a.stdout, a.format, report, request.Scope, flags.full); err != nil || failOn == "" {
		return err
	}
	return gate.CheckFindings(report, failOn, ambiguous)
}

func (f analyzeFlags) request() (request schemas.ReportRequest, err error) {
	if request.Scope, err = f.scope.parse(); err != nil {
		return request, err
	}
	if request.Thresholds, err = parseThresholds(f.thresholds); err == nil && f.rulesDir != "" {
		request.Rules, err = inputs.ReadRules(f.rulesDir)
	}
	if err != nil {
		return request, err
	}
	if request.Fixes, err = analytics.ResolveFixes(f.fixes, request.Rules); err != nil {
		return request, usageError{fmt.Errorf("--fix: %w", err)}
	}
	return request, nil
}

// warnIfIncomplete logs the notes which say that a trace lacks records.
func (a *app) warnIfIncomplete(notes []schemas.Note) {
	for _, note := range notes {
		if note.Incomplete {
			a.log.Warn("the trace looks incomplete. " + note.Text)
		}
	}
}
