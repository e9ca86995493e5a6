package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ackTimeout allows a full message a slow link. A connection that closes fails at once.
const ackTimeout = 15 * time.Second

// Publish puts a message from schemas.Encode into the log, and returns once the log has it.
// A message may be published again: the hub stores each batch once.
func (c *Client) Publish(ctx context.Context, table *schemas.Table, message []byte) error {
	return c.retry(ctx, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		ctx, cancel := context.WithTimeout(ctx, ackTimeout)
		defer cancel()
		if err := c.connect(ctx); err != nil {
			return err
		}
		if _, err := c.js.Publish(ctx, table.Subject(c.site), message); err != nil {
			c.disconnect()
			return fmt.Errorf("publish %s: %w", table.Name, err)
		}
		return nil
	})
}

// connect asks the hub for its NATS each time, as that can change when the hub does.
func (c *Client) connect(ctx context.Context) error {
	if c.nats != nil {
		return nil
	}
	info, err := callOnce[schemas.HubInfo](ctx, c, request{path: "hub"})
	if err != nil {
		return err
	}
	if info.Version < schemas.Version {
		return &finalError{fmt.Errorf("the hub reads messages up to version %d, and this gpudyno writes version %d; upgrade the hub first", info.Version, schemas.Version)}
	}
	conn, err := nats.Connect(info.NATSURL, nats.Name("gpudyno collector"), nats.Token(c.options.Token), nats.NoReconnect(),
		nats.SkipHostLookup(), nats.Timeout(dialTimeout), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		nats.SetCustomDialer(dialer(func(network, address string) (net.Conn, error) { return c.options.Dial(ctx, network, address) })))
	if errors.Is(err, nats.ErrAuthorization) {
		return &finalError{fmt.Errorf("the hub's NATS at %s refuses the token; check GPUDYNO_TOKEN", withoutCredentials(info.NATSURL))}
	}
	if err != nil {
		return fmt.Errorf("connect to the hub's NATS at %s: %w; open that port, or give the hub --nats-advertise", withoutCredentials(info.NATSURL), err)
	}
	if c.js, err = jetstream.New(conn); err != nil {
		conn.Close()
		return err
	}
	c.nats, c.site = conn, info.Site
	return nil
}

func (c *Client) disconnect() {
	if c.nats != nil {
		c.nats.Close()
		c.nats = nil
	}
}

func withoutCredentials(urls string) string { return urls[strings.LastIndex(urls, "@")+1:] }

type dialer func(network, address string) (net.Conn, error)

func (d dialer) Dial(network, address string) (net.Conn, error) { return d(network, address) }
