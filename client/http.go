package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const (
	firstRetryDelay = 10 * time.Millisecond
	maxRetryDelay   = time.Second
	probeInterval   = 5 * time.Second
	// maxErrorBytes limits the body of an error response. It has room for an error that quotes the longest query.
	maxErrorBytes = 8 << 20
)

// request is a call of the hub's API: a POST if body is not nil, and otherwise a GET.
type request struct {
	path  string
	query url.Values
	body  []byte
	// decode replaces json.Unmarshal for the answer, if it is set.
	decode func([]byte, any) error
}

// dialError is a failure to connect.
type dialError struct{ error }

// permanentError is an error that a retry would not change.
type permanentError struct{ error }

func permanentErrorf(format string, arguments ...any) error {
	return &permanentError{fmt.Errorf(format, arguments...)}
}

// post is call for a request with a JSON body.
func post[A any](ctx context.Context, c *Client, r request, body any) (result A, err error) {
	if r.body, err = json.Marshal(body); err != nil {
		return result, err
	}
	return call[A](ctx, c, r)
}

// call sends a request, with retries, and decodes the JSON answer.
func call[A any](ctx context.Context, c *Client, r request) (result A, err error) {
	err = c.retry(ctx, func() error {
		result, err = callOnce[A](ctx, c, r)
		return err
	})
	return result, err
}

// retry repeats try until it succeeds, returns a permanentError, or has kept failing for longer than Options.Patience.
func (c *Client) retry(ctx context.Context, try func() error) error {
	// The delays are randomized so that the hosts of a fleet do not all reconnect at the same moment.
	delays := &backoff.ExponentialBackOff{InitialInterval: firstRetryDelay, MaxInterval: maxRetryDelay, Multiplier: 2, RandomizationFactor: 0.5}
	// The deadline counts from the first failure. The library's own limit counts from the start of the
	// first attempt, so it would never retry a long query.
	var deadline time.Time
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		if err = try(); err == nil {
			return none, nil
		}
		if permanent, ok := errors.AsType[*permanentError](err); ok {
			return none, backoff.Permanent(permanent.error)
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(c.options.Patience)
		}
		if time.Now().After(deadline) {
			return none, backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(0))
	if err == nil {
		return nil
	}
	return cmp.Or(ctx.Err(), backoff.AsRetryError(err).LastErr)
}

// callOnce is call without retries.
func callOnce[A any](ctx context.Context, c *Client, r request) (result A, err error) {
	if r.decode == nil {
		r.decode = json.Unmarshal
	}
	err = c.roundTrip(ctx, r, func(response *http.Response) error {
		body, err := io.ReadAll(response.Body)
		if err == nil && r.decode(body, &result) != nil {
			return c.notAHub(response)
		}
		return err
	})
	return result, err
}

// roundTrip sends a request and, if the status is 200, passes the response to read. It cancels the request if the hub
// stops responding.
func (c *Client) roundTrip(ctx context.Context, r request, read func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { cancel(c.watchForHang(ctx)) })
	defer watcher.Wait()
	defer cancel(nil)

	response, err := c.send(ctx, c.http, r)
	if err != nil {
		return c.transportError(err)
	}
	defer response.Body.Close()
	c.hasAnswered.Store(true)
	if response.StatusCode != http.StatusOK {
		return c.statusError(response)
	}
	err = read(response)
	if _, permanent := errors.AsType[*permanentError](err); err != nil && !permanent {
		return c.transportError(err)
	}
	return err
}

// statusError turns a response other than 200 into an error. Only 503, and a proxy's 502 and 504, are retried.
func (c *Client) statusError(response *http.Response) error {
	var answer struct{ Error string }
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // a truncated body fails to parse below
	_ = json.Unmarshal(text, &answer)
	switch {
	case response.StatusCode >= http.StatusBadGateway && response.StatusCode <= http.StatusGatewayTimeout:
		return errors.New(cmp.Or(answer.Error, c.base.Redacted()+" answered "+response.Status))
	case answer.Error == "" && bytes.Contains(text, []byte("HTTP request to an HTTPS server")):
		return permanentErrorf("the hub at %s uses TLS; give its address as https://%[1]s", c.base.Host)
	case answer.Error == "":
		return c.notAHub(response)
	}
	return &permanentError{errors.New(answer.Error)}
}

// certificateError explains a certificate that failed verification. It returns nil for any other error.
func certificateError(server string, err error) error {
	failed, ok := errors.AsType[*tls.CertificateVerificationError](err)
	if !ok {
		return nil
	}
	advice := "it must not have expired, and must match the host name in the address"
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](failed.Err); unknown {
		advice = "give the certificate of its issuer with --ca or GPUDYNO_CA"
	}
	return permanentErrorf("the certificate of %s is not trusted (%w); %s", server, failed.Err, advice)
}

func (c *Client) send(ctx context.Context, httpClient *http.Client, r request) (*http.Response, error) {
	target, method := c.base.JoinPath("api/v1", r.path), http.MethodGet
	if target.RawQuery = r.query.Encode(); r.body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.options.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.options.Token)
	}
	return httpClient.Do(req)
}

// watchForHang returns nil when ctx ends, or an error when the hub stops responding. A query may take any time, so only
// a second, trivial request can tell a busy hub from a hub that is suspended or cut off.
func (c *Client) watchForHang(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(probeInterval, c.options.Patience)):
		}
		response, err := c.send(ctx, c.probe, request{path: "hub"})
		if err == nil {
			response.Body.Close()
		} else if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			return errors.New("it accepts connections but does not respond")
		}
	}
}

func (c *Client) notAHub(response *http.Response) error {
	return permanentErrorf("%s answered %q, and not as a gpudyno hub does; check the address", c.base.Redacted(), response.Status)
}

// transportError explains an error of the connection, and decides whether it is retried. The error of a custom Dial is
// passed on unchanged.
func (c *Client) transportError(err error) error {
	if errors.Is(err, http.ErrSchemeMismatch) {
		return permanentErrorf("the hub at %s has no TLS; give it --tls-cert and --tls-key, or give its address as http://%[1]s", c.base.Host)
	}
	if err := certificateError("the hub at "+c.base.Host, err); err != nil {
		return err
	}
	dial, failedToDial := errors.AsType[*dialError](err)
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	if c.customDial && failedToDial {
		err = dial.error
	} else {
		err = fmt.Errorf("no hub answers at %s (%w); check the address, or start one with `gpudyno serve`", c.base.Redacted(), err)
	}
	if !c.hasAnswered.Load() && (failedToDial || !c.customDial) {
		return &permanentError{err}
	}
	return err
}
