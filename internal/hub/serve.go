// Package hub is gpudyno's HTTP API. Serve offers it to the network, and OpenFolder to the commands that
// share a data folder on one host. The routes are listed in api.go, and described in openapi.yaml.
//
// The packages beneath it do the rest of a hub's work: auth checks tokens and roles, datadir locks and
// shares the data folder, alerts runs the rules periodically, remotewrite takes Prometheus's series, pgwire
// serves SQL clients, and pages has the web pages.
package hub

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hub/alerts"
	"github.com/gpudyno/gpudyno/internal/hub/auth"
	"github.com/gpudyno/gpudyno/internal/hub/datadir"
	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	"github.com/gpudyno/gpudyno/internal/hub/pages"
	"github.com/gpudyno/gpudyno/internal/hub/remotewrite"
	"github.com/gpudyno/gpudyno/internal/lake"
)

// shutdownGrace is how long requests may keep running after a hub is told to stop.
const shutdownGrace = 5 * time.Second

// Options configures Serve. The Logger is required.
type Options struct {
	ingest.Options
	// Listen is the HTTP address. If NATSListen is empty, the embedded NATS server uses the next port.
	Listen string
	// SQLListen, if set, is the address for PostgreSQL's protocol.
	SQLListen string
	// NATSAdvertise, if set, is the NATS URL that the hub gives to its clients.
	NATSAdvertise string
	// TLSCert and TLSKey are PEM files for all of the hub's ports. Both or neither are set.
	TLSCert, TLSKey string
	// CA is a PEM file of certificates to trust for an external NATS server, in addition to the system's roots.
	CA string
	// SQL limits the queries that come over the network.
	SQL SQLLimits
	// Alerts configures the periodic check, and must have been validated.
	Alerts alerts.Options
	// Lake configures the copy in object storage, and must have been validated.
	Lake lake.Options
	// Trino is the URL of a Trino that reads the lake, or empty. It may contain a password.
	Trino string
	// Ready is called with the HTTP address once the hub accepts requests.
	Ready func(net.Addr)
	// SQLReady, if set, is called before Ready with the address for PostgreSQL's protocol.
	SQLReady func(net.Addr)
}

// Serve runs a hub until ctx ends, and then returns nil unless shutting down fails.
func Serve(ctx context.Context, options Options) error {
	if err := options.resolveAddresses(); err != nil {
		return err
	}
	if err := options.loadTLS(); err != nil {
		return err
	}
	allSites, err := openSites(options)
	if err != nil {
		return err
	}
	defer allSites.close()
	locked, err := datadir.LockForHub(ctx, options.Options, allSites.socketAPI)
	if locked == nil {
		return err
	}
	listener, err := net.Listen("tcp", options.Listen)
	if err != nil {
		return errors.Join(fmt.Errorf("%w; choose another address with --listen", err), locked.Release())
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		// This route needs no token, so it does not reveal the cause.
		if locked.Pipeline.Health() != nil {
			http.Error(w, "ingest has stopped and is being retried; `gpudyno status` says why", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	natsURL := func(r *http.Request) string { return options.advertisedNATSURL(r, locked.Pipeline) }
	pages.Route(routes)
	// The hub publishes its findings, uploads and deletions as an ordinary client, so they go through the log like any other event.
	folder, err := OpenFolder(options.Dir, options.clientOptions(), options.Logger)
	if err != nil {
		return errors.Join(err, listener.Close(), locked.Release())
	}
	limiter := newSQLLimiter(options.SQL)
	stopSQL, err := options.startSQLPort(locked.Pipeline.DB(), locked.Tokens, limiter)
	if err != nil {
		return errors.Join(err, listener.Close(), folder.Close(), locked.Release())
	}
	routes.Handle("/", auth.Authenticate(locked.Tokens, api{locked.Pipeline, locked.Tokens, natsURL, limiter, folder.Client, allSites}.routes()))
	if options.ServerTLS != nil {
		listener = tls.NewListener(listener, options.ServerTLS)
	}
	options.warnIfInsecure(locked.Tokens)
	stopAlerts := alerts.Start(options.Alerts, locked.Pipeline, folder.Client, options.Logger)
	stopAssembling := remotewrite.Start(locked.Pipeline, options.Logger)
	stopCopying := allSites.start(locked, routes, options.Logger)
	server := httpserver.Start(listener, routes)
	options.Ready(listener.Addr())
	<-ctx.Done()
	stopAlerts()
	server.Stop(shutdownGrace)
	stopAssembling()
	stopCopying()
	return errors.Join(stopSQL(), folder.Close(), locked.Release())
}

// OpenFolder returns a client of a data folder, as datadir.Open does, that serves this package's API.
func OpenFolder(dir string, options client.Options, log *slog.Logger) (*datadir.Folder, error) {
	return datadir.Open(dir, options, log, sites{}.socketAPI)
}

// socketAPI returns the routes for a data folder's Unix socket, where SQL has no limits.
func (s sites) socketAPI(locked *datadir.Locked) *http.ServeMux {
	natsURL := func(*http.Request) string { return locked.NATSURL }
	return api{pipeline: locked.Pipeline, tokens: locked.Tokens, natsURL: natsURL, sites: s}.routes()
}

// resolveAddresses validates the addresses, and fills in the default address of the embedded NATS server.
func (o *Options) resolveAddresses() error {
	err := errors.Join(auth.CheckListen(o.Listen, o.Token), checkNATSURLs("--nats", o.NATSURL), checkNATSURLs("--nats-advertise", o.NATSAdvertise))
	if o.SQLListen != "" {
		err = errors.Join(err, auth.CheckListen(o.SQLListen, o.Token))
	}
	if err != nil || o.NATSURL != "" {
		return err
	}
	if o.NATSListen == "" {
		address, err := net.ResolveTCPAddr("tcp", o.Listen)
		if err != nil {
			return fmt.Errorf("listen on %q: %w", o.Listen, err)
		}
		if address.Port != 0 {
			address.Port++
		}
		o.NATSListen = address.String()
	}
	return auth.CheckListen(o.NATSListen, o.Token)
}
