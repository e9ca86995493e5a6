package main

import (
	"context"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/slurm"
	"github.com/spf13/cobra"
)

func (a *app) slurmCommand() *cobra.Command {
	options := slurm.Options{Logger: a.log, Since: 62 * 24 * time.Hour}
	var once bool
	command := &cobra.Command{
		Use:   "slurm",
		Short: "Poll Slurm's accounting for jobs, until stopped",
		Long: "Poll Slurm's accounting for jobs, until stopped. Run one for each cluster, on a host that has sacct and scontrol.\n" +
			"With --hub it needs a token of the role agent. It continues from the last poll that the hub has stored,\n" +
			"so no job is missed while it, the hub or Slurm is down.",
		Example: "  gpudyno slurm --hub http://hub.example:7600\n  gpudyno slurm --once --since 90d",
		Args:    cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, hub *client.Client, _ []string) error {
			switch {
			case options.Since < 0:
				return errUsage("--since cannot be negative")
			case once:
				options.Interval = 0
			case options.Interval < time.Second:
				return errUsage("--interval must be 1s or more")
			}
			return slurm.Run(ctx, hub, options)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&options.Cluster, "cluster", "", "`name` of the cluster to poll (default: this host's)")
	flags.DurationVar(&options.Interval, "interval", time.Minute, "time between polls")
	flags.Var((*days)(&options.Since), "since", "how far back to fetch the jobs that the hub lacks")
	flags.BoolVar(&once, "once", false, "poll once and exit")
	command.MarkFlagsMutuallyExclusive("once", "interval")
	return command
}
