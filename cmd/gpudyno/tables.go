package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/collector/owntable"
	"github.com/gpudyno/gpudyno/internal/inputs"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func (a *app) tablesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "tables",
		Short: "List your own tables and views, or delete some",
		Long: "List the tables that `gpudyno import FILE --table NAME` made, and the views that `gpudyno sql --save NAME` made.\n" +
			"`gpudyno sql 'SHOW TABLES'` lists them together with gpudyno's tables.",
		Args: cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, hub *client.Client, _ []string) error {
			tables, err := hub.OwnTables(ctx)
			if err != nil {
				return err
			}
			return render.OwnTables(a.stdout, a.format, tables)
		}),
	}
	command.AddCommand(&cobra.Command{
		Use:   "delete NAME...",
		Short: "Delete your own tables and views permanently",
		Args:  cobra.MinimumNArgs(1),
		RunE: a.connected(func(ctx context.Context, hub *client.Client, names []string) error {
			deleted, err := owntable.Delete(ctx, hub, names...)
			if err != nil {
				return err
			}
			a.warnOfBrokenViews(ctx, hub)
			return render.DeletedTables(a.stdout, a.format, deleted)
		}),
	})
	return command
}

// tableFile matches the paths that a user may have meant to import as a table.
var tableFile = regexp.MustCompile(`(?i)\.(csv|tsv|jsonl|parquet)(\.gz)?$`)

// tableFlags are the flags of import that apply to a user's own table.
type tableFlags struct {
	name, dates, decimals string
	text                  []string
	set                   *pflag.FlagSet
}

func (f *tableFlags) declare(command *cobra.Command) {
	set := command.Flags()
	f.set = set
	set.StringVar(&f.name, "table", "", "store a CSV, JSON or Parquet file as your own table of this `name`, in place of any earlier one")
	set.StringSliceVar(&f.text, "text", nil, "`columns` of the table that stay text, even if they look like numbers or dates")
	set.StringVar(&f.dates, "date-order", "", "`order` of a date such as 01/02/2026 in the table: dmy or mdy (default: as the file's other dates show)")
	set.StringVar(&f.decimals, "decimal-mark", "", "decimal `mark` of the table's numbers: point or comma (default: as the file's other numbers show)")
	for _, other := range []string{"run", "host", "kernel", "gpu", "size", "since", "from", "to", "step", "match"} {
		command.MarkFlagsMutuallyExclusive("table", other)
	}
}

// given reports whether the import is of a table.
func (f tableFlags) given() bool {
	return slices.ContainsFunc([]string{"table", "text", "date-order", "decimal-mark"}, f.set.Changed)
}

func (a *app) importTable(ctx context.Context, hub *client.Client, paths []string, f tableFlags, shared importer.Options) error {
	options := owntable.Options{
		Header: shared.Columns, Zone: shared.Zone, Text: f.text,
		Dates: owntable.DateOrder(strings.ToLower(f.dates)), Decimals: owntable.DecimalMark(strings.ToLower(f.decimals)),
	}
	switch {
	case f.name == "":
		return errUsage("name the table, as in --table teams")
	case len(paths) > 1:
		return errUsage("--table takes one file")
	case !slices.Contains([]owntable.DateOrder{"", owntable.DayFirst, owntable.MonthFirst}, options.Dates):
		return errUsage("--date-order must be dmy or mdy")
	case !slices.Contains([]owntable.DecimalMark{"", owntable.DecimalPoint, owntable.DecimalComma}, options.Decimals):
		return errUsage("--decimal-mark must be point or comma")
	}
	file, err := a.open(paths[0])
	if err != nil {
		return err
	}
	defer file.Close()
	path := inputs.DisplayName(paths[0])
	table, err := owntable.Read(file, options)
	if err != nil {
		return fmt.Errorf("import %s: %w", path, err)
	}
	saved, err := table.Save(ctx, hub, f.name, path)
	if err != nil {
		return err
	}
	for _, warning := range table.Warnings {
		a.log.Warn(path + ": " + warning)
	}
	for _, note := range table.Notes {
		a.log.Info(path + ": " + note)
	}
	a.warnOfBrokenViews(ctx, hub)
	return render.SavedTable(a.stdout, a.format, saved)
}

func (a *app) saveView(ctx context.Context, hub *client.Client, name, query string) error {
	saved, err := owntable.SaveView(ctx, hub, name, query)
	if err != nil {
		return err
	}
	a.warnOfBrokenViews(ctx, hub)
	return render.SavedTable(a.stdout, a.format, saved)
}

// warnOfBrokenViews names the views that do not work after a change.
func (a *app) warnOfBrokenViews(ctx context.Context, hub *client.Client) {
	tables, err := hub.OwnTables(ctx)
	if err != nil {
		a.log.Warn("the change is made, but the views could not be checked: " + err.Error())
	}
	for _, t := range tables {
		if t.Kind == schemas.OwnKindView && len(t.Columns) == 0 {
			a.log.Warn("view " + t.Name + " does not work: " + t.Problem)
		}
	}
}
