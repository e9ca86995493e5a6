package main

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/agent"
	"github.com/spf13/cobra"
)

func (a *app) agentCommand() *cobra.Command {
	options := agent.Options{Logger: a.log}
	command := &cobra.Command{
		Use:   "agent",
		Short: "Sample every GPU of this host, until stopped",
		Long: "Sample every GPU of this host, until stopped. It needs an NVIDIA driver, and no root.\n" +
			"With --hub and a GPUDYNO_TOKEN from `gpudyno token create --role agent` it feeds that hub, and else the data folder.\n" +
			"`gpudyno top` shows what it reports.",
		Example: "  gpudyno agent --hub http://hub.example:7600\n" +
			"  gpudyno agent --metrics-listen :9400 --dcgm-names --bench-every 24h",
		Args: cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, hub *client.Client, _ []string) error {
			switch {
			case options.Interval < agent.MinInterval:
				return errUsage("--interval must be " + agent.MinInterval.String() + " or more")
			case options.DCGMNames && options.MetricsListen == "":
				return errUsage("--dcgm-names needs --metrics-listen")
			case options.BenchEvery < 0:
				return errUsage("--bench-every cannot be negative")
			}
			program, err := os.Executable()
			if err != nil {
				return err
			}
			options.Spool = a.spool
			options.BenchCommand = []string{program, "bench", "--no-store", "--format", "json"}
			if a.clientOptions().URL != "" {
				wakeSeldom()
			}
			var trimming sync.WaitGroup
			defer trimming.Wait()
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			trimming.Go(func() { trimAfterStart(ctx) })
			return agent.Run(ctx, hub, options)
		}),
	}
	flags := command.Flags()
	flags.DurationVar(&options.Interval, "interval", time.Second, "time between samples")
	flags.StringVar(&options.MetricsListen, "metrics-listen", "", "`address` that serves /metrics to Prometheus, without a token")
	flags.BoolVar(&options.DCGMNames, "dcgm-names", false, "give those metrics the names, units and labels of dcgm-exporter")
	flags.DurationVar(&options.BenchEvery, "bench-every", 0, "time the presets this often, on each GPU that is idle (default: never)")
	return a.spooling(command)
}
