package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/inputs"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/internal/terminal"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

func (a *app) sqlCommand() *cobra.Command {
	var path, view string
	var query schemas.Query
	var savesView bool
	command := &cobra.Command{
		Use:   "sql [QUERY]",
		Short: "Run read-only SQL on the tables",
		Long: "Run one read-only DuckDB statement, given as the argument, in a file, or on standard input.\n" +
			"On a terminal and without a query, open a prompt with line editing and history.",
		Example: "  gpudyno sql 'SHOW TABLES'\n  gpudyno sql 'DESCRIBE gpu_ops'\n" +
			"  gpudyno sql 'SELECT run, count(*) FROM gpu_ops GROUP BY run'\n  gpudyno sql --file question.sql --format csv\n" +
			"  gpudyno sql --save failed_jobs \"FROM jobs WHERE state = 'FAILED'\"",
		Args:   cobra.MaximumNArgs(1),
		PreRun: func(command *cobra.Command, _ []string) { savesView = command.Flags().Changed("save") },
		RunE: a.connected(func(ctx context.Context, hub *client.Client, args []string) (err error) {
			switch inArgument := len(args) == 1 && args[0] != "-"; {
			case inArgument && path != "":
				return errUsage("give a query or --file, not both")
			case inArgument:
				query.SQL = args[0]
			case len(args) == 0 && path == "" && terminal.IsTerminal(os.Stdin):
				if savesView {
					return errUsage("--save needs a query, or --file")
				}
				prompt := terminal.SQLPrompt{Hub: hub, MaxRows: query.MaxRows, AllSites: query.AllSites, Format: a.format, Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr, Log: a.log}
				return prompt.Run(ctx)
			default:
				if query.SQL, err = inputs.ReadQuery(cmp.Or(path, "-"), a.stdin); err != nil {
					return err
				}
			}
			if savesView {
				return a.saveView(ctx, hub, view, query.SQL)
			}
			rows, err := hub.SQL(ctx, query)
			if err != nil && path != "" {
				return fmt.Errorf("%s: %w", path, err)
			}
			if err != nil {
				return err
			}
			if query.AllSites {
				a.log.Info(render.SiteAges(rows.Sites))
			}
			return render.QueryResult(a.stdout, a.format, rows)
		}),
	}
	command.Flags().StringVarP(&path, "file", "f", "", "read the query from this `file`")
	command.Flags().StringVar(&view, "save", "", "instead of running the query, save it as a view of this `name`, in place of any earlier one")
	command.Flags().IntVar(&query.MaxRows, "max-rows", 100_000, "fail if the result has more rows than this; at most 1000000")
	command.Flags().BoolVar(&query.AllSites, "all-sites", false, "query every site of the lake, in Trino's SQL")
	command.MarkFlagsMutuallyExclusive("save", "all-sites")
	return command
}
