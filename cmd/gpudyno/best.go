package main

import (
	"context"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/internal/tuning"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

func (a *app) bestCommand() *cobra.Command {
	var setting schemas.Setting
	var objective, formatName, specPath string
	var all bool
	command := &cobra.Command{
		Use:   "best KERNEL",
		Short: "Print the best known configuration of a kernel for a GPU and size",
		Long: "Print a kernel's best stored configuration for a GPU model and problem size.\n" +
			"Without an exact match, the nearest GPU and size are used, and the output says so. Needs no GPU.\n" +
			"With --all, print a dispatch table: the best configuration for each GPU model and size that was tuned.",
		Example: "  gpudyno best matmul --gpu h100 --size 4096,4096,4096\n  gpudyno best matmul --format flags\n" +
			"  gpudyno best saxpy --spec saxpy.yaml --format cpp > saxpy_tuned.hpp",
		Args: cobra.ExactArgs(1),
		RunE: a.connected(func(ctx context.Context, hub *client.Client, args []string) error {
			setting.Kernel, a.format = args[0], render.Format(strings.ToLower(formatName))
			all = all || specPath != "" || a.format == render.FormatCPP || a.format == render.FormatPython
			switch {
			case !slices.Contains(render.BestFormats(), a.format):
				return errUsage("--format must be table, json, csv, cpp, python, flags or header")
			case objective != "time" && objective != "energy":
				return errUsage("--objective must be time or energy")
			case all && (a.format == render.FormatFlags || a.format == render.FormatHeader):
				return errUsage("--format " + string(a.format) + " holds one configuration; with --all or --spec, use table, json, csv, cpp or python")
			case all:
				return a.printDispatchTable(ctx, hub, setting, objective, specPath)
			}
			best, err := hub.Best(ctx, setting, objective)
			if err != nil {
				return err
			}
			return render.Best(a.stdout, a.log, a.format, best)
		}),
	}
	flags := command.Flags()
	settingFlags(flags, &setting, "the one tuned last; with --all, each one")
	flags.BoolVar(&all, "all", false, "print a dispatch table by GPU model and size; --spec and the formats cpp and python imply this")
	flags.StringVar(&specPath, "spec", "", "the kernel's spec `file` or preset, which gives each entry its grid and block")
	flags.StringVar(&objective, "objective", "time", "`quantity` to minimize: time or energy")
	flags.StringVar(&formatName, "format", string(render.FormatTable), "output `format`: table, json, csv, cpp, python, flags (for a compiler) or header (macros)")
	return command
}

func (a *app) printDispatchTable(ctx context.Context, hub *client.Client, filter schemas.Setting, objective, specPath string) error {
	winners, err := hub.Winners(ctx, filter, objective)
	if err != nil {
		return err
	}
	table, err := tuning.NewDispatchTable(winners, specPath)
	if err != nil {
		return err
	}
	if specPath == "" {
		a.log.Info("the table has no grid and block; for those, give the kernel's --spec")
	}
	return render.DispatchTable(a.stdout, a.log, a.format, table)
}
