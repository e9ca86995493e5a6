package main

import (
	"net"

	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/spf13/cobra"
)

func (a *app) serveCommand() *cobra.Command {
	var options hub.Options
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a hub that stores what collectors send, and answers queries",
		Long: "Run a hub that stores what collectors send, and answers queries.\n" +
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
	command.MarkFlagsMutuallyExclusive("nats", "nats-listen")
	return command
}
