package hub

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hub/auth"
	"github.com/gpudyno/gpudyno/schemas"
)

// clientOptions returns the options with which the hub publishes its own events.
func (o *Options) clientOptions() client.Options {
	return client.Options{Token: o.Token, CA: o.CA, NATSCreds: o.NATSCreds}
}

// loadTLS reads the certificates and checks the NATS credentials file, so that a mistake shows before the data folder is touched.
func (o *Options) loadTLS() (err error) {
	if o.NATSURL == "" {
		o.NATSCreds = "" // the embedded server needs none, so they must be meant for another hub's cluster
	} else if _, err := os.Stat(o.NATSCreds); o.NATSCreds != "" && err != nil {
		return fmt.Errorf("read --nats-creds: %w", err)
	}
	if strings.Contains(o.NATSURL, "tls://") {
		o.ClientTLS, err = o.clientOptions().TLSConfig()
	}
	if err != nil || o.TLSCert == "" {
		return err
	}
	o.ServerTLS, err = auth.ServerTLS(o.TLSCert, o.TLSKey, o.Logger)
	return err
}

// warnIfInsecure warns of settings that are allowed, but probably less safe than the admin thinks.
func (o *Options) warnIfInsecure(tokens *auth.Tokens) {
	exposed := func(address string) bool {
		host, _, err := net.SplitHostPort(address)
		return err == nil && !auth.IsLoopback(host)
	}
	if o.ServerTLS == nil && (exposed(o.Listen) || exposed(o.NATSListen) || exposed(o.SQLListen)) {
		o.Logger.Warn("the hub listens beyond loopback without TLS, so tokens and data travel unencrypted; give it --tls-cert and --tls-key")
	}
	issued, _ := tokens.List() // the file was read successfully a moment ago
	if o.Token == "" && slices.ContainsFunc(issued, func(t schemas.Token) bool { return t.Revoked == nil }) {
		o.Logger.Warn("the hub has issued tokens, but without GPUDYNO_TOKEN it treats every request without a token as the admin's")
	}
}

// advertisedNATSURL returns the NATS URL for the sender of a request. Only an admin gets the hub's own credentials.
func (o *Options) advertisedNATSURL(r *http.Request, pipeline *ingest.Pipeline) string {
	switch {
	case o.NATSAdvertise != "":
		return o.NATSAdvertise
	case o.NATSURL != "" && auth.Caller(r).Role == schemas.RoleAdmin:
		return o.NATSURL
	case o.NATSURL != "":
		servers, _ := parseNATSURLs(o.NATSURL) // Serve has validated the URLs
		bare := make([]string, len(servers))
		for i, server := range servers {
			bare[i] = server.Scheme + "://" + server.Host
		}
		return strings.Join(bare, ",")
	}
	address, listens := pipeline.NATSAddr().(*net.TCPAddr)
	if !listens || address == nil {
		return ""
	}
	scheme := "nats://"
	if o.ServerTLS != nil {
		scheme = "tls://"
	}
	// The host that the client dialled is the only name known to reach this machine from there.
	return scheme + net.JoinHostPort((&url.URL{Host: r.Host}).Hostname(), strconv.Itoa(address.Port))
}

// parseNATSURLs parses a comma-separated list. It rejects a password with an unescaped comma or slash,
// because part of the password would be taken for a host or a path, and could then be shown.
func parseNATSURLs(list string) (servers []*url.URL, ok bool) {
	for text := range strings.SplitSeq(list, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			if strings.Contains(list, "@") {
				return nil, false
			}
			text = "nats://" + text
		}
		server, err := url.Parse(text)
		if err != nil || server.Hostname() == "" || strings.Contains(server.Path+server.RawQuery+server.Fragment, "@") ||
			server.Scheme != "nats" && server.Scheme != "tls" {
			return nil, false
		}
		servers = append(servers, server)
	}
	return servers, true
}

// checkNATSURLs validates a flag's URLs. Unlike the NATS client's errors, its error never includes them, as they may hold passwords.
func checkNATSURLs(flag, list string) error {
	if _, ok := parseNATSURLs(list); !ok && list != "" {
		return fmt.Errorf("%s must be URLs such as nats://HOST:4222 or tls://USER:PASSWORD@HOST:4222, with commas between them, and any comma or slash in a password as %%2C or %%2F", flag)
	}
	return nil
}
