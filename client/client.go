// Package client talks to a gpudyno hub. It publishes events to the hub's log (NATS JetStream), and requests SQL
// results, reports and tuning history over HTTP.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	fastjson "github.com/goccy/go-json"
	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	defaultPatience = 30 * time.Second
	dialTimeout     = 5 * time.Second
	// probeTimeout is how long a hub may take to answer a liveness probe.
	probeTimeout = 10 * time.Second
)

// Options configures a Client.
type Options struct {
	// URL is the hub's address. Without a scheme it is http.
	URL   string
	Token string
	// CA is a PEM file of certificates to trust in addition to the system's, for the hub and its NATS server.
	CA string
	// NATSCreds is a .creds file for a hub that uses an external NATS cluster. NATS then gets these credentials instead
	// of the token.
	NATSCreds string
	// Patience is how long a call is retried when a hub that has answered before becomes unreachable. Zero means 30
	// seconds. A call to a hub that has never answered fails at once.
	Patience time.Duration
	// Dial, if set, opens every connection, both to the hub and to its NATS server.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// FromEnvironment reads the options from GPUDYNO_HUB, GPUDYNO_TOKEN, GPUDYNO_CA and GPUDYNO_NATS_CREDS.
func FromEnvironment() Options {
	return Options{URL: os.Getenv("GPUDYNO_HUB"), Token: os.Getenv("GPUDYNO_TOKEN"), CA: os.Getenv("GPUDYNO_CA"), NATSCreds: os.Getenv("GPUDYNO_NATS_CREDS")}
}

// TLSConfig returns a configuration that trusts the system's root certificates and those in the CA file.
func (o Options) TLSConfig() (*tls.Config, error) {
	if o.CA == "" {
		return &tls.Config{}, nil
	}
	text, err := os.ReadFile(o.CA)
	if err != nil {
		return nil, fmt.Errorf("read the CA: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("the CA %s holds no certificate in PEM form", o.CA)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// Client is a connection to one hub. It is safe for concurrent use.
type Client struct {
	options Options
	base    *url.URL
	http    *http.Client
	probe   *http.Client // for liveness probes; unlike http, it has a timeout
	// customDial is set if Options.Dial was given.
	customDial bool
	// hasAnswered is set once the hub has answered a request. Only then are network errors retried.
	hasAnswered atomic.Bool
	tls         *tls.Config

	mu        sync.Mutex // guards publisher, which is nil while it is disconnected
	publisher *natsPublisher
}

// New returns a Client. It connects on first use.
func New(options Options) (*Client, error) {
	address := options.URL
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, fmt.Errorf("hub address %q is not an HTTP URL such as http://hub.example:7600", withoutCredentials(options.URL))
	}
	tlsConfig, err := options.TLSConfig()
	if err != nil {
		return nil, err
	}
	options.Patience = cmp.Or(options.Patience, defaultPatience)
	transport := &http.Transport{TLSHandshakeTimeout: dialTimeout, TLSClientConfig: tlsConfig}
	customDial := options.Dial != nil
	if !customDial {
		options.Dial, transport.Proxy = (&net.Dialer{Timeout: dialTimeout}).DialContext, http.ProxyFromEnvironment
	}
	c := &Client{options: options, base: base, customDial: customDial, tls: tlsConfig, http: &http.Client{Transport: transport}}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := options.Dial(ctx, network, address)
		if err != nil {
			return nil, &dialError{err}
		}
		return conn, nil
	}
	probeTransport := transport.Clone()
	probeTransport.ResponseHeaderTimeout, probeTransport.DisableKeepAlives = min(probeTimeout, options.Patience), true
	c.probe = &http.Client{Transport: probeTransport}
	return c, nil
}

// Close closes the connections.
func (c *Client) Close() {
	c.http.CloseIdleConnections()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.disconnect()
}

// Info returns the hub's version, time and NATS address, and this client's role.
func (c *Client) Info(ctx context.Context) (schemas.HubInfo, error) {
	return call[schemas.HubInfo](ctx, c, request{path: "hub"})
}

// SQL runs one read-only statement.
func (c *Client) SQL(ctx context.Context, query schemas.Query) (schemas.Rows, error) {
	return post[schemas.Rows](ctx, c, request{path: "sql", query: url.Values{"shape": {"table"}}}, query)
}

// Report diagnoses stored timelines and telemetry.
func (c *Client) Report(ctx context.Context, analysis schemas.ReportRequest) (schemas.Report, error) {
	return post[schemas.Report](ctx, c, request{path: "report"}, analysis)
}

// ReportHTML writes a report to out as a self-contained HTML page. After an error, out may hold part of the page.
func (c *Client) ReportHTML(ctx context.Context, analysis schemas.ReportRequest, out io.Writer) error {
	body, err := json.Marshal(analysis)
	if err != nil {
		return err
	}
	return c.download(ctx, request{path: "report/html", body: body}, out)
}

// Profile returns the time of a scope by call stack.
func (c *Client) Profile(ctx context.Context, scope schemas.Scope) (schemas.Profile, error) {
	return post[schemas.Profile](ctx, c, request{path: "profile"}, scope)
}

// Compare says what got faster or slower between two runs.
func (c *Client) Compare(ctx context.Context, pair schemas.CompareRequest) (schemas.Comparison, error) {
	return post[schemas.Comparison](ctx, c, request{path: "compare"}, pair)
}

// Rates returns the known peak rates of a GPU model. deviceName may be part of the model's name. An empty name selects
// the most recently measured model, or else the most recently seen.
func (c *Client) Rates(ctx context.Context, deviceName string) (schemas.Rates, error) {
	return call[schemas.Rates](ctx, c, request{path: "rates", query: url.Values{"gpu": {deviceName}}})
}

// Sequences lists the repeated kernel sequences in a scope that are candidates for fusion, the most time-consuming
// first.
func (c *Client) Sequences(ctx context.Context, scope schemas.Scope) ([]schemas.Sequence, error) {
	return post[[]schemas.Sequence](ctx, c, request{path: "sequences"}, scope)
}

// Runs lists the runs, oldest first.
func (c *Client) Runs(ctx context.Context) ([]schemas.Run, error) {
	return call[[]schemas.Run](ctx, c, request{path: "runs"})
}

// Findings lists the open findings of the hub's checks and, unless closedSince is zero, the findings that have closed
// since then.
func (c *Client) Findings(ctx context.Context, closedSince time.Time) ([]schemas.Alert, error) {
	query := url.Values{}
	if !closedSince.IsZero() {
		query.Set("closed_since", closedSince.Format(time.RFC3339Nano))
	}
	return call[[]schemas.Alert](ctx, c, request{path: "findings", query: query})
}

// GPUs returns the latest status of each GPU of a host. An empty name selects all hosts.
func (c *Client) GPUs(ctx context.Context, host string) ([]schemas.GPUStatus, error) {
	// A large fleet's answer has megabytes, and the decoder that Arrow uses reads it in a quarter of the time.
	return call[[]schemas.GPUStatus](ctx, c, request{path: "gpus", query: url.Values{"host": {host}}, decode: fastjson.Unmarshal})
}

// Export writes the requested file to out. After an error, out may hold part of the file.
func (c *Client) Export(ctx context.Context, export schemas.ExportRequest, out io.Writer) error {
	body, err := json.Marshal(export)
	if err != nil {
		return err
	}
	return c.download(ctx, request{path: "export", body: body}, out)
}

func (c *Client) download(ctx context.Context, r request, out io.Writer) error {
	_, err := c.downloadWithHeader(ctx, r, out)
	return err
}

// downloadWithHeader copies a file from the hub to out, and returns the response's header. A failure during the copy is
// not retried, because out may already hold part of the file.
func (c *Client) downloadWithHeader(ctx context.Context, r request, out io.Writer) (header http.Header, err error) {
	err = c.retry(ctx, func() error {
		return c.roundTrip(ctx, r, func(response *http.Response) error {
			if header = response.Header; header.Get("Content-Type") != "application/octet-stream" {
				return c.notAHub(response)
			}
			if _, err := io.Copy(out, response.Body); err != nil {
				return &permanentError{fmt.Errorf("%s: %w", r.path, err)}
			}
			return nil
		})
	})
	return header, err
}

// History returns the stored tuning trials of a kernel, for every GPU model and problem size.
func (c *Client) History(ctx context.Context, kernel string) ([]schemas.PastTrial, error) {
	return call[[]schemas.PastTrial](ctx, c, request{path: "history", query: url.Values{"kernel": {kernel}}})
}

// Receipt waits until everything published so far is in the tables, and then returns the status of a source.
func (c *Client) Receipt(ctx context.Context, source uuid.UUID) (schemas.Receipt, error) {
	return call[schemas.Receipt](ctx, c, request{path: "sources/" + source.String()})
}

// Progress reports how much of a run's sources has been stored. The result is zero for a run that is not stored yet.
func (c *Client) Progress(ctx context.Context, run string) (schemas.RunProgress, error) {
	return call[schemas.RunProgress](ctx, c, request{path: "progress", query: url.Values{"run": {run}}})
}

// Attempt returns which attempt of a job a rank joins. The first attempt's run is named "JOB", and later ones
// "JOB#NUMBER". Ranks that ask at the same moment get the same answer. Rank -1 never joins an earlier attempt.
func (c *Client) Attempt(ctx context.Context, job string, rank int32) (schemas.JobAttempt, error) {
	return call[schemas.JobAttempt](ctx, c, request{path: "attempt", query: url.Values{"job": {job}, "rank": {strconv.Itoa(int(rank))}}})
}
