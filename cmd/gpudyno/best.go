package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

// The formats that only best has.
const (
	formatFlags  format = "flags"
	formatHeader format = "header"
)

func bestFormats() []format {
	return []format{formatTable, formatJSON, formatCSV, formatFlags, formatHeader}
}

func (a *app) bestCommand() *cobra.Command {
	var setting schemas.Setting
	var objective, shape string
	command := &cobra.Command{
		Use:   "best KERNEL",
		Short: "Print the best known configuration of a kernel for a GPU and size",
		Long: "Print the best configuration that the history has of a kernel for a GPU model and problem size.\n" +
			"Without an exact match it is that of the nearest, and marked so. It needs no GPU.",
		Example: "  gpudyno best matmul --gpu h100 --size 4096,4096,4096\n  gpudyno best matmul --format header > tuned.h",
		Args:    cobra.ExactArgs(1),
		RunE: a.connected(func(ctx context.Context, hub *client.Client, args []string) error {
			if a.format = format(strings.ToLower(shape)); !slices.Contains(bestFormats(), a.format) {
				return errUsage("--format must be table, json, csv, flags or header")
			}
			if objective != "time" && objective != "energy" {
				return errUsage("--objective must be time or energy")
			}
			setting.Kernel = args[0]
			best, err := hub.Best(ctx, setting, objective)
			if err != nil {
				return err
			}
			return a.printBest(best)
		}),
	}
	flags := command.Flags()
	settingFlags(flags, &setting, "the latest tuned")
	flags.StringVar(&objective, "objective", "time", "the `quantity` to have least of: time or energy")
	flags.StringVar(&shape, "format", string(formatTable), "the `format`: table, json, csv, flags (for a compiler) or header (for C)")
	return command
}

func (a *app) printBest(best schemas.Best) error {
	if a.format != formatFlags && a.format != formatHeader {
		return printResult(a, best, []schemas.Best{best}, func(p *page) { p.best(best) })
	}
	macros, doubts := macrosOf(best.Config)
	for _, note := range best.Notes {
		a.log.Info(note)
	}
	for _, doubt := range doubts {
		a.log.Warn(doubt)
	}
	return printPage(a.stdout, func(p *page) {
		if a.format == formatFlags {
			p.compilerFlags(macros)
			return
		}
		p.cHeader(slices.Concat([]string{"From gpudyno best: " + best.String() + ", " + evidence(best)}, best.Notes, doubts), macros)
	})
}

func (p *page) best(best schemas.Best) {
	p.line(best.String())
	rows := [][]string{{"best", evidence(best)}, {"config", best.Config.String()}}
	for _, note := range best.Notes {
		rows = append(rows, []string{"note", note})
	}
	p.table("ll", rows...)
}

// evidence gives the figures of a configuration, and where they come from.
func evidence(best schemas.Best) string {
	unit := "trial"
	if best.Retimed {
		unit = "final timing"
	}
	if best.Trials != 1 {
		unit += "s"
	}
	return fmt.Sprintf("%s, from %d %s (%s)", timeAndEnergy(best.TimeMS, best.EnergyJ), best.Trials, unit, best.Method)
}
