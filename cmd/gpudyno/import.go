package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	_ "time/tzdata" // for --timezone on a host without a zone database

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/spf13/cobra"
)

func (a *app) importCommand() *cobra.Command {
	var options importer.Options
	var zone string
	var history backfillFlags
	var table tableFlags
	command := &cobra.Command{
		Use:   "import PATH|URL...",
		Short: "Import profiler traces, GPU logs, jobs and tuning results from other tools, or a table of your own",
		Long:  importHelp(),
		Example: "  gpudyno import trace.json.gz\n  gpudyno import ranks/ --run baseline\n" +
			"  gpudyno import smi.csv --host node7 --timezone Europe/Berlin\n" +
			"  gpudyno import http://prometheus:9090 --since 90d\n" +
			"  gpudyno import teams.csv --table teams\n" +
			"  gpudyno import results.json --kernel gemm --gpu 'NVIDIA H200' --size 4096,4096,4096",
		Args:   cobra.MinimumNArgs(1),
		PreRun: func(*cobra.Command, []string) { a.importsFiles = true },
		RunE: a.connected(func(ctx context.Context, hub *client.Client, paths []string) (err error) {
			if options.Zone, err = importer.ParseZone(zone); err != nil {
				return errUsage("--timezone " + err.Error())
			}
			if table.given() {
				return a.importTable(ctx, hub, paths, table, options)
			}
			from := a.importer(hub)
			if from.Backfill, err = history.parse(paths); err != nil {
				return err
			}
			results, err := from.Import(ctx, paths, options)
			if importer.IsUnknownFormat(err) && slices.ContainsFunc(paths, tableFile.MatchString) {
				err = fmt.Errorf("%w; for a table of your own, add --table NAME", err)
			}
			if len(results) == 0 {
				return err
			}
			return errors.Join(err, render.Imports(a.stdout, a.format, results))
		}),
	}
	flags := command.Flags()
	flags.StringVar(&options.Run, "run", "", "`name` of the run to add the files to (default: a new run for each path)")
	flags.StringVar(&options.Host, "host", "", "`name` of the host that the files were recorded on")
	flags.StringSliceVar(&options.Columns, "columns", nil, "`fields` of a GPU log that has no header, named as in nvidia-smi --query-gpu or in dmon's header, or those of sacct --format, or the columns of a table that has no header")
	flags.StringVar(&zone, "timezone", "Local", "time `zone` of the times in a GPU log, in sacct's output or in a table, such as UTC, Europe/Berlin or +02:00")
	flags.StringVar(&options.Setting.Kernel, "kernel", "", "`name` of the kernel that tuning results are for")
	flags.StringVar(&options.Setting.DeviceName, "gpu", "", "GPU `model` of a trace or of tuning results, in full as nvidia-smi -L prints it")
	flags.Var(sizeFlag{&options.Setting.ProblemSize}, "size", "problem size that tuning results are for, such as 4096,4096")
	history.declare(command)
	table.declare(command)
	return command
}

func importHelp() string {
	help := "Import files in these formats. The format is detected from the content, which may be gzipped.\n\n"
	for _, format := range importer.Formats() {
		help += "  " + format.Description + "\n"
	}
	return help + "\nA folder, such as one with a trace from each rank of a job, becomes one run. The path - is standard input.\n" +
		"A trace that was not recorded together with the others in its run gets a run of its own, such as NAME#2.\n" +
		"Importing the same content again changes nothing, and a longer or trimmed copy of a log or cache adds only its new rows.\n\n" +
		"A URL is that of a Prometheus server, whose history of dcgm-exporter is imported. The same command continues an\n" +
		"interrupted import. Put a user and password in the URL, or a bearer token in GPUDYNO_PROMETHEUS_TOKEN.\n\n" +
		"With --table, any CSV, JSON or Parquet file becomes a table of your own, which SQL can join with the others."
}
