package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// ErrAway matches the error of Connect when the hub or its NATS does not answer, or is not ready.
var ErrAway = errors.New("the hub is away")

type absence struct{ error }

func (absence) Is(target error) bool { return target == ErrAway }

// URL is the hub's address in one spelling, without credentials.
func (c *Client) URL() string {
	return c.base.Scheme + "://" + strings.ToLower(c.base.Host) + strings.TrimRight(c.base.Path, "/")
}

// Connect tries once whether the client can publish. An error that is not ErrAway is a refusal,
// such as of the token. A client with its own Dial waits as any call does, and is never away.
func (c *Client) Connect(ctx context.Context) error {
	if c.ownDial {
		return c.retry(ctx, func() error { return c.connectOnce(ctx) })
	}
	brief, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	err := c.connectOnce(brief)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if brief.Err() != nil {
		return absence{fmt.Errorf("the hub at %s, or its NATS, gives no answer within %s", c.URL(), dialTimeout)}
	}
	final, isFinal := errors.AsType[*finalError](err)
	if !isFinal {
		return absence{err}
	}
	_, undialled := errors.AsType[*dialError](final.error)
	if _, cut := errors.AsType[*net.OpError](final.error); undialled || cut || errors.Is(final.error, io.EOF) {
		return absence{final.error}
	}
	return final.error
}

func (c *Client) connectOnce(ctx context.Context) error {
	if _, err := callOnce[schemas.HubInfo](ctx, c, request{path: "hub"}); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.connect(ctx)
}
