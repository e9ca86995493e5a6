package main

import (
	"context"
	"errors"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/outputs"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

// exportFlags holds the flags of `gpudyno export`.
type exportFlags struct {
	request schemas.ExportRequest
	setting schemas.Setting
	format  string
	force   bool
}

func (a *app) exportCommand() *cobra.Command {
	var flags exportFlags
	command := &cobra.Command{
		Use:   "export FILE",
		Short: "Write a run, table or query as a Chrome trace, pprof, Parquet, CSV, Arrow, DuckDB or T4",
		Long: "Write a run, a table or a query's result to FILE, or to standard output if FILE is -.\n" +
			"FILE's suffix chooses the format: .json (a Chrome trace, which Perfetto opens), .parquet, .csv, .arrow, .duckdb,\n" +
			".pprof or .pb.gz (a run's time by call stack, for `go tool pprof`), or .t4.json (a run's tuning trials).\n" +
			"Add .gz to compress the file.\n" +
			"A Parquet, CSV or Arrow file holds one table, so without --table or --query, FILE is a folder with a file for each table.",
		Example: "  gpudyno export timeline.json.gz --run baseline\n  gpudyno export gpu.pprof --run baseline --steady\n" +
			"  gpudyno export ops.parquet --run baseline --table gpu_ops\n" +
			"  gpudyno export best.csv --query 'SELECT kernel, min(time_ms) FROM trials GROUP BY kernel'\n  gpudyno export everything.duckdb",
		Args: cobra.ExactArgs(1),
		RunE: a.connected(func(ctx context.Context, hub *client.Client, args []string) error {
			return a.export(ctx, hub, flags, args[0])
		}),
	}
	set := command.Flags()
	set.StringVar(&flags.request.Run, "run", "", "export the run of this `name` (default: the latest for a Chrome trace or pprof, and else all)")
	set.StringVar(&flags.request.Table, "table", "", "export the table of this `name`")
	set.StringVar(&flags.request.SQL, "query", "", "export the result of this read-only `SQL`")
	set.StringVar(&flags.format, "format", "", "the file's `format`, whatever its suffix: chrome, pprof, parquet, csv, arrow, duckdb or t4")
	set.StringVar(&flags.setting.Kernel, "kernel", "", "`name` of the kernel (default: the only one in the run; used only for T4)")
	settingFlags(set, &flags.setting, "the only one in the run; used only for T4")
	set.BoolVar(&flags.request.Steady, "steady", false, "leave out start-up, and whatever follows the program's main loop (only for pprof)")
	set.BoolVar(&flags.force, "force", false, "replace FILE if it exists")
	command.MarkFlagsMutuallyExclusive("query", "run")
	command.MarkFlagsMutuallyExclusive("query", "table")
	return command
}

func (a *app) export(ctx context.Context, hub *client.Client, flags exportFlags, path string) error {
	format, gzipped := outputs.ExportFormat(flags.format, path)
	request := flags.request
	request.Format = format
	if flags.setting.String() != "" {
		request.Setting = &flags.setting
	}
	switch {
	case format == "":
		return errUsage("end the file's name in .json, .pprof, .parquet, .csv, .arrow, .duckdb or .t4.json, or give --format chrome, pprof, parquet, csv, arrow, duckdb or t4")
	case outputs.NeedsFolder(request) && (path == "-" || gzipped):
		return errUsage("standard output or a .gz file can hold only one table in this format; add --table or --query")
	case request.Run == "" && (format == schemas.ExportChrome || format == schemas.ExportPprof):
		var scope schemas.Scope
		if err := analytics.SelectLatestRun(ctx, hub.SQL, &scope); err != nil {
			return err
		}
		if scope.Runs == nil {
			return errors.New("no run has GPU ops; record one with `gpudyno run`, or import a trace")
		}
		request.Run = scope.Runs[0]
	}
	if path == "-" {
		return hub.Export(ctx, request, a.stdout)
	}
	return a.output(path, flags.force).Export(ctx, hub, request, gzipped)
}
