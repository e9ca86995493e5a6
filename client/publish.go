package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ackTimeout is long enough to send the largest message over a slow network. A closed connection fails at once.
const ackTimeout = 15 * time.Second

// natsPublisher is a connection to the hub's log.
type natsPublisher struct {
	conn *nats.Conn
	js   jetstream.JetStream
	info schemas.HubInfo
	// permitted is canceled when NATS denies a subject. NATS reports that asynchronously, and never answers the publish
	// request itself.
	permitted context.Context
}

type failWhenFull struct{}

// FailWhenFull returns a context in which Publish fails at once if the hub's data folder is full. Use it for work that
// can be repeated, such as an import, since retries do not help until somebody frees space.
func FailWhenFull(ctx context.Context) context.Context {
	return context.WithValue(ctx, failWhenFull{}, true)
}

// Publish appends a message from schemas.Encode to the hub's log, and returns once the log has stored it. Publishing a
// message twice is safe: the hub stores each batch once. A full log or data folder is retried for Options.Patience. A
// table that the token may not publish fails at once.
func (c *Client) Publish(ctx context.Context, table *schemas.Table, message []byte) error {
	return c.retry(ctx, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		ctx, cancel := context.WithTimeout(ctx, ackTimeout)
		defer cancel()
		if err := c.connect(ctx); err != nil {
			return err
		}
		if role := c.publisher.info.Role; !role.MayPublish(table) {
			return permanentErrorf("a token of the role %s may not publish %s; that takes the role admin", role, table.Name)
		}
		subject := table.Subject(c.publisher.info.Site)
		if id := c.publisher.info.TokenID; id != "" && c.publisher.info.Role == schemas.RoleAdmin {
			subject += "." + schemas.AdminPublisherPrefix + id
		} else if id != "" {
			subject += "." + id
		}
		defer context.AfterFunc(c.publisher.permitted, cancel)()
		_, err := c.publisher.js.Publish(ctx, subject, message)
		if err == nil {
			return nil
		}
		if refused, ok := errors.AsType[*jetstream.APIError](err); ok && refused.Code == http.StatusInsufficientStorage {
			if ctx.Value(failWhenFull{}) != nil {
				return permanentErrorf("%s", refused.Description)
			}
			return errors.New(refused.Description)
		}
		if reason, full := logIsFull(err); full {
			return fmt.Errorf("the hub's log is full (%s); `gpudyno status` says why", reason)
		}
		defer c.disconnect()
		if refused := context.Cause(c.publisher.permitted); refused != nil {
			return permanentErrorf("the hub's NATS does not let this user publish %s (%w); see the permissions in docs/reference/api.md", table.Name, refused)
		}
		if errors.Is(err, jetstream.ErrNoStreamResponse) {
			return fmt.Errorf("the NATS at %s has no stream for %s; check the hub's --nats-advertise, and that the cluster has a leader", withoutCredentials(c.publisher.info.NATSURL), subject)
		}
		return fmt.Errorf("publish %s: %w", table.Name, err)
	})
}

func logIsFull(err error) (reason string, full bool) {
	// These are JetStream's error codes for an account's limit, a server's limit, full storage, and a stream that
	// cannot store.
	const account, server, storage, stream = 10002, 10023, 10047, 10077
	refused, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return "", false
	}
	return refused.Description, slices.Contains([]jetstream.ErrorCode{account, server, storage}, refused.ErrorCode) ||
		refused.ErrorCode == stream && streamFullPattern.MatchString(refused.Description)
}

var streamFullPattern = regexp.MustCompile(`^maximum .* exceeded|no space left`)

// connect opens the connection to NATS unless it is open. It asks the hub for the address each time, because the
// address can change when the hub restarts. The caller holds mu.
func (c *Client) connect(ctx context.Context) error {
	if c.publisher != nil {
		return nil
	}
	info, err := callOnce[schemas.HubInfo](ctx, c, request{path: "hub"})
	switch {
	case err != nil:
		return err
	case info.Version < schemas.Version:
		return permanentErrorf("the hub reads messages up to version %d, and this gpudyno writes version %d; upgrade the hub first", info.Version, schemas.Version)
	case info.Role.IsReadOnly():
		return permanentErrorf("a token of the role %s may not publish; that takes the role agent", info.Role)
	case info.NATSURL == "":
		return errors.New("the hub's NATS is not running")
	}
	permitted, deny := context.WithCancelCause(context.Background())
	conn, err := nats.Connect(info.NATSURL, c.natsOptions(ctx, info, deny)...)
	if err != nil {
		return natsConnectError("the hub's NATS at "+withoutCredentials(info.NATSURL), err)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return err
	}
	c.publisher = &natsPublisher{conn, js, info, permitted}
	return nil
}

func (c *Client) natsOptions(ctx context.Context, info schemas.HubInfo, deny func(error)) []nats.Option {
	auth := nats.Token(c.options.Token)
	if c.options.NATSCreds != "" {
		auth = nats.UserCredentials(c.options.NATSCreds)
	}
	options := []nats.Option{
		auth, nats.Name("gpudyno collector"), nats.NoReconnect(), nats.SkipHostLookup(), nats.Timeout(dialTimeout),
		nats.SetCustomDialer(dialer(func(network, address string) (net.Conn, error) { return c.options.Dial(ctx, network, address) })),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				deny(err)
			}
		}),
	}
	if strings.Contains(info.NATSURL, "tls://") {
		options = append(options, nats.Secure(c.tls))
	}
	if info.TokenID != "" {
		options = append(options, nats.CustomInboxPrefix(nats.InboxPrefix+info.TokenID))
	}
	return options
}

// natsConnectError explains a failure to connect to NATS, and decides whether it is retried.
func natsConnectError(server string, err error) error {
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return permanentErrorf("read the NATS credentials: %w", err)
	}
	if errors.Is(err, nats.ErrAuthorization) {
		return permanentErrorf("%s refuses this client; check GPUDYNO_TOKEN, and for an outside cluster GPUDYNO_NATS_CREDS or the hub's --nats-advertise", server)
	}
	if errors.Is(err, nats.ErrSecureConnWanted) {
		return permanentErrorf("%s has no TLS, though its URL asks for it; check the hub's --nats-advertise", server)
	}
	if err := certificateError(server, err); err != nil {
		return err
	}
	return fmt.Errorf("connect to %s: %w; open that port, or give the hub --nats-advertise", server, err)
}

func (c *Client) disconnect() {
	if c.publisher != nil {
		c.publisher.conn.Close()
		c.publisher = nil
	}
}

var credentialsInURL = regexp.MustCompile(`(^|,)(\s*\w+://)?[^,]*@`)

// withoutCredentials removes users and passwords from a comma-separated list of URLs.
func withoutCredentials(urls string) string { return credentialsInURL.ReplaceAllString(urls, "$1$2") }

type dialer func(network, address string) (net.Conn, error)

func (d dialer) Dial(network, address string) (net.Conn, error) { return d(network, address) }
