package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

func (a *app) analyzeCommand() *cobra.Command {
	var run string
	var since time.Duration
	command := &cobra.Command{
		Use:   "analyze [PATH...]",
		Short: "Report how busy each GPU was, and what ran on it",
		Long: "Report how busy each GPU was, and what ran on it. Paths are imported first.\n" +
			"With no path, --run or --since, the report is of the run whose GPU ops arrived last.",
		Example: "  gpudyno analyze trace.json.gz\n  gpudyno analyze --run baseline --format json",
		RunE: a.connected(func(ctx context.Context, hub *client.Client, paths []string) error {
			if since < 0 {
				return errUsage("--since must be a positive duration, such as 15m")
			}
			files, err := a.importAll(ctx, hub, paths, importer.Options{Run: run})
			if err != nil {
				return err
			}
			var scope schemas.Scope
			for _, file := range files {
				scope.Runs = append(scope.Runs, file.Run)
			}
			if run != "" {
				scope.Runs = []string{run}
			}
			if since > 0 {
				scope.To = time.Now()
				scope.From = scope.To.Add(-since)
			}
			report, err := hub.Report(ctx, scope)
			if err != nil {
				return err
			}
			for _, run := range report.Runs {
				if !run.Complete {
					a.log.Warn("run " + run.Run + " is not complete: one of its sources is still sending, died, lacks batches or was cut off")
				}
			}
			return printResult(a, report, report.Devices, func(p *page) { p.report(report) })
		}),
	}
	command.Flags().StringVar(&run, "run", "", "`name` of the run to report on, and to import the paths into")
	command.Flags().DurationVar(&since, "since", 0, "report on this last stretch of time, such as 15m; it becomes the span")
	return command
}

// nameWidth keeps the kernel table within the page.
const nameWidth = 64

func (p *page) report(report schemas.Report) {
	if len(report.Devices) == 0 {
		p.line("No GPU ops to report on.")
		if len(report.Runs) == 0 {
			p.line("Bring some in with `gpudyno analyze trace.json` or `gpudyno bench matmul`.")
		}
		return
	}
	for _, run := range report.Runs {
		p.devices(run.Run, slices.DeleteFunc(slices.Clone(report.Devices), func(d schemas.DeviceTime) bool { return d.Run != run.Run }))
	}
	if len(report.Kernels) > 0 {
		rows := [][]string{{"TOP KERNELS", "CALLS", "TOTAL", "MEDIAN", "SHARE"}}
		for _, k := range report.Kernels {
			rows = append(rows, []string{shorten(k.Name, nameWidth), strconv.FormatInt(k.Calls, 10), nanoseconds(k.TotalNS), nanoseconds(k.MedianNS), figure(k.SharePct, "%")})
		}
		p.table("lrrrr", rows...)
		p.line("")
	}
	if len(report.Findings) == 0 {
		p.line("No findings.")
	}
	for _, finding := range report.Findings {
		p.line(fmt.Sprintf("%s (%s)", finding.Rule, finding.Priority))
		p.paragraph("  ", finding.Evidence)
		p.paragraph("  ", finding.Action)
	}
}

func (p *page) devices(run string, devices []schemas.DeviceTime) {
	p.line("Run " + run)
	rows := [][]string{{"DEVICE", "OPS", "SPAN", "BUSY", "UTILIZATION", "MOVED", "BANDWIDTH"}}
	for _, d := range devices {
		name := strconv.Itoa(int(d.Device))
		if d.Name != nil {
			name += " " + *d.Name
		}
		if d.Rank.Valid {
			name += fmt.Sprintf(", rank %d", d.Rank.V)
		}
		if d.Host != nil {
			name += " on " + *d.Host
		}
		rows = append(rows, []string{name, strconv.FormatInt(d.Ops, 10), nanoseconds(d.SpanNS), nanoseconds(d.BusyNS),
			figure(d.UtilizationPct, "%"), size(d.Bytes), figure(d.BandwidthGBPerS, " GB/s")})
	}
	if len(devices) == 0 {
		p.line("No GPU ops.")
	} else {
		p.table("lrrrrrr", rows...)
	}
	p.line("")
}
