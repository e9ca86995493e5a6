package dcgm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const (
	// requestTimeout is longer than Prometheus's own limit for a query, which is two minutes by default.
	requestTimeout = 5 * time.Minute
	// patience is how long a server that has answered before is retried. It outlasts most restarts.
	patience = 2 * time.Minute
	// maxErrorBytes is how much of an answer with an error is read.
	maxErrorBytes = 64 << 10
)

// errTooMuch is a query that the server refused or gave up on because of its size.
var errTooMuch = errors.New("the query is too large")

// server calls the query API of Prometheus, or of a server that has the same API.
type server struct {
	// base may hold a password, or secrets in its query. name is base without either, and is all that is stored or printed.
	base        *url.URL
	name, token string
	hasAnswered bool
}

// IsURL reports whether a path that a user gave is the address of a server.
func IsURL(path string) bool {
	scheme, _, found := strings.Cut(path, "://")
	return found && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

func newServer(address, token string) (*server, error) {
	base, err := url.Parse(address)
	// The error would repeat the URL. An @ after the host means that a character in the password has ended the host early.
	if err != nil || base.Host == "" || strings.Contains(base.EscapedPath()+base.RawQuery+base.EscapedFragment(), "@") {
		return nil, errors.New("the URL of Prometheus must look like http://HOST:9090; write special characters of a password with %, as in %2F for /")
	}
	// Accept the address of a page or of the API itself, as copied from a browser or a script.
	base.Path, _, _ = strings.Cut(base.Path, "/api/v1")
	for _, page := range []string{"/", "/graph", "/query"} {
		base.Path = strings.TrimSuffix(base.Path, page)
	}
	return &server{base: base, name: (&url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path}).String(), token: token}, nil
}

func unixSeconds(unixMS int64) string { return strconv.FormatFloat(float64(unixMS)/1000, 'f', -1, 64) }

// hasSeries reports whether the server's index has series to read between two times. It may err toward true.
func (s *server) hasSeries(ctx context.Context, match string, fromMS, toMS int64) (bool, error) {
	var answer struct {
		Status string   `json:"status"`
		Labels []string `json:"data"`
	}
	err := s.get(ctx, "labels", url.Values{"match[]": {selector(match)}, "start": {unixSeconds(fromMS)}, "end": {unixSeconds(toMS)}}, func(body io.Reader) error {
		if json.NewDecoder(body).Decode(&answer) != nil || answer.Status != "success" {
			return errors.New("its answer is not one of Prometheus's API; check the URL's port and path")
		}
		return nil
	})
	return len(answer.Labels) > 0, err
}

// selector selects the series that are read, among those that fit some label matchers.
func selector(match string) string {
	return fmt.Sprintf(`{__name__=~"%s",%s}`, strings.Join(metricNames(), "|"), match)
}

// queryRange returns the last scrape within each step. A plain selector would repeat a scrape for five minutes when
// Prometheus itself was down. last_over_time alone would ignore stale markers, and mix the readings of a job that ended
// within the step with those that followed. The second selector is a short one, because proxies limit a URL's length.
func (s *server) queryRange(ctx context.Context, match string, fromMS, toMS int64, step, interval time.Duration) (h *History, err error) {
	query := url.Values{
		"query": {fmt.Sprintf(`last_over_time(%s[%ds]) and {__name__=~"DCGM_FI_.+|dcgm_.+",%s}`, selector(match), step/time.Second, match)},
		"start": {unixSeconds(fromMS)}, "end": {unixSeconds(toMS)}, "step": {unixSeconds(step.Milliseconds())},
	}
	err = s.get(ctx, "query_range", query, func(body io.Reader) error {
		h = &History{interval: interval}
		if err := h.Read(body); err != nil || h.serverWarning == "" {
			return err
		}
		return fmt.Errorf("its answer may be incomplete: %.300q", h.serverWarning)
	})
	return h, err
}

// get calls a route of the API, and passes a successful answer to read.
func (s *server) get(ctx context.Context, route string, parameters url.Values, read func(io.Reader) error) error {
	target, query := s.base.JoinPath("api/v1", route), s.base.Query()
	maps.Copy(query, parameters)
	target.RawQuery = query.Encode()
	var last error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		var mayPass bool
		if mayPass, last = s.getOnce(ctx, target, read); last != nil && (!mayPass || !s.hasAnswered) {
			return struct{}{}, backoff.Permanent(last)
		}
		return struct{}{}, last
	}, backoff.WithMaxElapsedTime(patience))
	if err != nil {
		return cmp.Or(ctx.Err(), last)
	}
	s.hasAnswered = true
	return nil
}

// getOnce also reports whether its error may pass by itself.
func (s *server) getOnce(ctx context.Context, target *url.URL, read func(io.Reader) error) (mayPass bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return false, errors.Unwrap(err) // without the URL
	}
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return true, errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return true, read(response.Body)
	}
	var answer struct {
		Type    string `json:"errorType"`
		Message string `json:"error"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(&answer) // a proxy's error is not JSON
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return false, fmt.Errorf("it answers %s; put a user and password in the URL, or a token in GPUDYNO_PROMETHEUS_TOKEN", response.Status)
	// Prometheus answers 422 at its limit on samples, and a proxy answers 504 when it is tired of waiting.
	case status == http.StatusUnprocessableEntity || status == http.StatusGatewayTimeout || answer.Type == "timeout":
		return false, fmt.Errorf("%w: it answers %s %.300q", errTooMuch, response.Status, answer.Message)
	case strings.Contains(answer.Message, "parse error"):
		return false, fmt.Errorf(`it answers %s %.300q; --match must look like 'cluster="a"', with the quotes`, response.Status, answer.Message)
	case answer.Message == "" && status < http.StatusTooManyRequests:
		return false, fmt.Errorf("it answers %s; check the URL's port and path", response.Status)
	default:
		return status >= http.StatusTooManyRequests, fmt.Errorf("it answers %s %.300q", response.Status, answer.Message)
	}
}
