// Gpudyno-load sends a hub what the agents of a synthetic fleet would send, and measures how the hub copes.
// docs/benchmarks.md has the results.
//
// # The load
//
// Each host has its own source and NATS connection, and sends with the agent's code. Its samples have the columns that
// an agent fills on an H100, at the same intervals. Hosts are named synthetic-0001 and so on, and their sources have
// "synthetic": true in their metadata, but their kind is agent, so the fleet's rules count them.
//
// With --remote-write, the hosts run dcgm-exporter instead, and one Prometheus sends the hub 27 series for each GPU.
//
// # The measurements
//
//   - Rows sent and stored are compared by a checksum, which is computed in Go and again in SQL. A difference fails the command.
//   - The time from a sample to a query result ends with the first poll that returns the sample. It is too long by up to
//     one --poll interval and one query.
//   - The dashboard asks for all GPUs, as top does, and for the fleet's means over the last 5 minutes.
//   - The hub's CPU and memory come from /proc, and include the embedded NATS server and the answers to those queries.
//   - If the generator falls behind its schedule by nearly an interval, the hub got less load than was asked for.
//
// VictoriaMetrics gets one request per host and second, at its default settings. Its size is read after a forced merge.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// options holds the flags.
type options struct {
	hosts, gpus, shards      int
	interval, live, backfill time.Duration
	seed                     uint64
	hub, victoria            string
	victoriaFormat           string
	poll, dashboard          time.Duration
	pid                      int
}

func main() {
	// The generator may share its cores with the hub, so it trades memory for less garbage collection.
	debug.SetGCPercent(400)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command(os.Stdout).ExecuteContext(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "gpudyno-load:", err)
		os.Exit(1)
	}
}

func command(out io.Writer) *cobra.Command {
	var o options
	c := &cobra.Command{
		Use:   "gpudyno-load",
		Short: "Send a hub the telemetry of a synthetic fleet, and measure how it copes",
		Long: "Send a hub the telemetry of a synthetic fleet, and measure how it copes. The rows stay in that hub,\n" +
			"so use a hub that is only for this test. A token is read from GPUDYNO_TOKEN, and must allow publishing and SQL.",
		Example:       "  gpudyno-load --hub 127.0.0.1:7600 --hosts 1250 --for 5m --hub-pid 4711",
		Args:          cobra.NoArgs,
		SilenceErrors: true, SilenceUsage: true,
		RunE: func(c *cobra.Command, _ []string) error {
			if o.backfill > 0 && !c.Flags().Changed("for") {
				o.live = 0
			}
			if err := o.validate(); err != nil {
				return err
			}
			return run(c.Context(), o, out)
		},
	}
	flags := c.Flags()
	flags.StringVar(&o.hub, "hub", "", "`URL` of the hub")
	flags.StringVar(&o.victoria, "victoria", "", "`URL` of an empty VictoriaMetrics to send the samples to, instead of a hub")
	flags.StringVar(&o.victoriaFormat, "victoria-format", formatInflux, "protocol for VictoriaMetrics: "+formatInflux+" or "+formatRemoteWrite)
	flags.IntVar(&o.shards, "remote-write", 0, "send the hub dcgm-exporter's series as a Prometheus would, in this many `queues`")
	flags.IntVar(&o.hosts, "hosts", 1250, "hosts in the fleet")
	flags.IntVar(&o.gpus, "gpus", 8, "GPUs of each host")
	flags.DurationVar(&o.interval, "interval", time.Second, "time between a host's samples")
	flags.DurationVar(&o.live, "for", 5*time.Minute, "how long to send samples in real time; with --backfill the default is 0")
	flags.DurationVar(&o.backfill, "backfill", 0, "first send this much past data, as fast as the receiver accepts it")
	flags.Uint64Var(&o.seed, "seed", 1, "seed of the readings")
	flags.DurationVar(&o.poll, "poll", 250*time.Millisecond, "time between the queries that measure how soon samples become visible; 0 turns them off")
	flags.DurationVar(&o.dashboard, "dashboard", 5*time.Second, "time between a dashboard's refreshes; 0 turns it off")
	flags.IntVar(&o.pid, "hub-pid", 0, "process id of the hub or of VictoriaMetrics, to measure its CPU and memory")
	c.MarkFlagsOneRequired("hub", "victoria")
	c.MarkFlagsMutuallyExclusive("hub", "victoria")
	c.MarkFlagsMutuallyExclusive("remote-write", "victoria")
	return c
}

func (o options) validate() error {
	switch {
	case o.hosts < 1 || o.hosts > 100_000 || o.gpus < 1 || o.gpus > 64:
		return errors.New("--hosts must be 1 to 100,000, and --gpus 1 to 64")
	case o.shards < 0 || o.shards > 1000:
		return errors.New("--remote-write must be 1 to 1,000 queues")
	case o.interval < 100*time.Millisecond:
		return errors.New("--interval must be 100ms or more, as an agent's is")
	case min(o.live, o.backfill, o.poll, o.dashboard) < 0:
		return errors.New("a duration cannot be negative")
	case max(o.live, o.backfill) < o.interval:
		return errors.New("--for or --backfill must be at least --interval")
	case o.victoriaFormat != formatInflux && o.victoriaFormat != formatRemoteWrite:
		return fmt.Errorf("--victoria-format is %q, and must be %s or %s", o.victoriaFormat, formatInflux, formatRemoteWrite)
	}
	return nil
}
