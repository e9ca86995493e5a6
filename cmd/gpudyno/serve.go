package main

import (
	"cmp"
	"net"
	"os"
	"time"

	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

func (a *app) serveCommand() *cobra.Command {
	var options hub.Options
	var thresholds map[string]string
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a hub that stores what collectors send, and answers queries",
		Long: "Run a hub that stores what collectors send, and answers queries. It also runs the rules on the fleet\n" +
			"and on the runs that are open, and keeps what they find: see `gpudyno findings`.\n" +
			"To listen beyond loopback it needs GPUDYNO_TOKEN, which every client must then have too.",
		Example: "  gpudyno serve\n  GPUDYNO_TOKEN=… gpudyno serve --listen 0.0.0.0:7600",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if a.hubFlag != "" {
				return errUsage("serve is the hub; give it --data and --listen, not --hub")
			}
			if options.Dir, err = a.dataDir(); err != nil {
				return err
			}
			if options.Watch.Thresholds, err = parseThresholds(thresholds); err != nil {
				return err
			}
			options.Watch.Webhook = cmp.Or(options.Watch.Webhook, os.Getenv("GPUDYNO_WEBHOOK"))
			if err := options.Watch.Validate(); err != nil {
				return usageError{err}
			}
			options.Token, options.Logger = token(), a.log
			options.Ready = func(address net.Addr) { a.log.Info("serving " + options.Dir + " at http://" + address.String()) }
			return hub.Serve(command.Context(), options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:7600", "HTTP `address`")
	flags.StringVar(&options.NATSListen, "nats-listen", "", "`address` of the embedded NATS server (default: the port after --listen)")
	flags.StringVar(&options.NATSURL, "nats", "", "`URL` of an outside NATS server with JetStream, in place of the embedded one")
	flags.StringVar(&options.NATSAdvertise, "nats-advertise", "", "NATS `URL` to tell clients, if they reach it by another name than the hub does")
	flags.DurationVar(&options.Watch.Every, "check-every", 30*time.Second, "time between runs of the rules; 0 turns them off")
	flags.DurationVar(&options.Watch.Window, "check-window", 15*time.Minute, "how far back the fleet's rules look")
	flags.StringToStringVar(&thresholds, "set", nil, "change a threshold of the rules, as `name=value`")
	flags.StringVar(&options.Watch.Webhook, "webhook", "", "`URL` to post findings to as they open and close (default $GPUDYNO_WEBHOOK, which other users cannot see)")
	flags.StringVar((*string)(&options.Watch.PostFrom), "webhook-priority", string(schemas.PriorityMedium), "least `priority` that is posted")
	command.MarkFlagsMutuallyExclusive("nats", "nats-listen")
	return command
}
