package main

import (
	"context"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/agent"
	"github.com/spf13/cobra"
)

func (a *app) agentCommand() *cobra.Command {
	options := agent.Options{Logger: a.log}
	command := &cobra.Command{
		Use:     "agent",
		Short:   "Sample every GPU of this host, until stopped",
		Example: "  gpudyno agent --hub http://hub.example:7600",
		Args:    cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, hub *client.Client, _ []string) error {
			if options.Interval < agent.MinInterval {
				return errUsage("--interval must be " + agent.MinInterval.String() + " or more")
			}
			return agent.Run(ctx, hub, options)
		}),
	}
	command.Flags().DurationVar(&options.Interval, "interval", time.Second, "time between samples")
	return command
}
