package main

import (
	"cmp"
	"net"
	"os"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

func (a *app) serveCommand() *cobra.Command {
	var options hub.Options
	thresholds := assignments{}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a hub that stores what collectors send, and answers queries",
		Long: "Run a hub that stores what collectors send, and answers queries. The hub also runs the rules at an interval,\n" +
			"on the fleet and on runs in progress; `gpudyno findings` lists what they find.\n" +
			"To listen on an address other than loopback, set GPUDYNO_TOKEN to the admin's token.\n" +
			"Create tokens for clients with `gpudyno token create`.",
		Example: "  gpudyno serve\n  GPUDYNO_TOKEN=… gpudyno serve --listen 0.0.0.0:7600",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if a.hubFlag != "" {
				return errUsage("serve is the hub; give it --data and --listen, not --hub")
			}
			if options.Dir, err = a.dataDir(); err != nil {
				return err
			}
			if options.Alerts.Thresholds, err = parseThresholds(thresholds); err != nil {
				return err
			}
			options.Alerts.Webhook = cmp.Or(options.Alerts.Webhook, os.Getenv("GPUDYNO_WEBHOOK"))
			if err := options.Alerts.Validate(); err != nil {
				return usageError{err}
			}
			a.readHubSecrets(command, &options)
			if options.SQL.Timeout < 0 || options.SQL.Concurrency < 0 {
				return errUsage("--sql-timeout and --sql-concurrency cannot be negative")
			}
			if err := options.Validate(); err != nil {
				return usageError{err}
			}
			if err := readLakeOptions(&options); err != nil {
				return usageError{err}
			}
			scheme := "http://"
			if options.TLSCert != "" {
				scheme = "https://"
			}
			options.Logger = a.log
			options.Ready = func(address net.Addr) { a.log.Info("serving " + options.Dir + " at " + scheme + address.String()) }
			options.SQLReady = func(address net.Addr) { a.log.Info("serving SQL clients at postgresql://" + address.String()) }
			return hub.Serve(command.Context(), options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:7600", "`address` to serve HTTP on")
	flags.StringVar(&options.SQLListen, "sql-listen", "", "`address` to serve PostgreSQL's protocol on, for SQL clients (default: none)")
	flags.StringVar(&options.NATSListen, "nats-listen", "", "`address` of the embedded NATS server (default: the port after --listen)")
	flags.StringVar(&options.NATSURL, "nats", "", "`URLs` of an external NATS cluster with JetStream, to use instead of the embedded server (default $GPUDYNO_NATS; use that for a URL with a password)")
	flags.StringVar(&options.NATSAdvertise, "nats-advertise", "", "NATS `URLs` to give to clients, if they differ from the hub's own (default $GPUDYNO_NATS_ADVERTISE)")
	flags.StringVar(&options.TLSCert, "tls-cert", "", "PEM `file` of the certificate for HTTP, SQL clients and the embedded NATS server; reloaded when it changes")
	flags.StringVar(&options.TLSKey, "tls-key", "", "PEM `file` of the certificate's key")
	flags.DurationVar(&options.SQL.Timeout, "sql-timeout", time.Minute, "how long a user's SQL may run; 0 means no limit")
	flags.IntVar(&options.SQL.Concurrency, "sql-concurrency", 4, "how many users' queries may run at once; 0 means no limit")
	flags.DurationVar(&options.Alerts.Interval, "check-every", 30*time.Second, "time between checks of the rules; 0 turns the checks off")
	flags.DurationVar(&options.Alerts.Window, "check-window", 15*time.Minute, "how far back the fleet's rules look")
	flags.Var(thresholds, "set", "change a threshold of the rules, as `name=value`")
	flags.StringVar(&options.Alerts.Webhook, "webhook", "", "`URL` to post findings to as they open and close (default $GPUDYNO_WEBHOOK; use that for a secret URL)")
	flags.StringVar((*string)(&options.Alerts.WebhookPriority), "webhook-priority", string(schemas.PriorityMedium), "lowest `priority` to post to the webhook: low, medium, high or critical")
	addStorageFlags(flags, &options.Options)
	addLakeFlags(flags, &options)
	command.MarkFlagsMutuallyExclusive("nats", "nats-listen")
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return command
}

// readHubSecrets fills in the token, the credentials and the NATS URLs, which may come from the environment.
func (a *app) readHubSecrets(command *cobra.Command, options *hub.Options) {
	own := a.clientOptions()
	options.Token, options.CA, options.NATSCreds = own.Token, own.CA, own.NATSCreds
	if strings.Contains(options.NATSURL+options.NATSAdvertise, "@") {
		a.log.Warn("other users of this host can see a command line; give a URL with credentials as GPUDYNO_NATS or GPUDYNO_NATS_ADVERTISE")
	}
	if !command.Flags().Changed("nats-listen") {
		options.NATSURL = cmp.Or(options.NATSURL, os.Getenv("GPUDYNO_NATS"))
	}
	options.NATSAdvertise = cmp.Or(options.NATSAdvertise, os.Getenv("GPUDYNO_NATS_ADVERTISE"))
}
