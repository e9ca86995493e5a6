package client

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// Best returns the best known configuration of a kernel for a GPU model and problem size, or else for the nearest that
// has been tuned. An omitted GPU or size defaults to the latest in the history. The objective is "time" (the default)
// or "energy".
func (c *Client) Best(ctx context.Context, setting schemas.Setting, objective string) (schemas.Best, error) {
	query := settingQuery(setting)
	query.Set("objective", objective)
	return call[schemas.Best](ctx, c, request{path: "best", query: query})
}

// Winners returns the best known configuration of a kernel for each GPU model and problem size that has been tuned,
// sorted by model and size. A GPU or size in the filter selects among them. An empty result is an error.
func (c *Client) Winners(ctx context.Context, filter schemas.Setting, objective string) ([]schemas.Best, error) {
	query := settingQuery(filter)
	query.Set("objective", objective)
	return call[[]schemas.Best](ctx, c, request{path: "winners", query: query})
}

// Finalists lists the configurations that were timed again at the end of a search with this fingerprint, the fastest
// first. The list is empty if no such search has finished.
func (c *Client) Finalists(ctx context.Context, kernel, fingerprint string) ([]schemas.PastTrial, error) {
	return call[[]schemas.PastTrial](ctx, c, request{path: "finalists", query: url.Values{"kernel": {kernel}, "fingerprint": {fingerprint}}})
}

// Known lists what has been tuned for a kernel, GPU model and problem size. An empty field matches everything.
func (c *Client) Known(ctx context.Context, setting schemas.Setting) ([]schemas.SettingSummary, error) {
	return call[[]schemas.SettingSummary](ctx, c, request{path: "known", query: settingQuery(setting)})
}

func settingQuery(setting schemas.Setting) url.Values {
	sizes := make([]string, len(setting.ProblemSize))
	for i, size := range setting.ProblemSize {
		sizes[i] = strconv.FormatInt(size, 10)
	}
	return url.Values{"kernel": {setting.Kernel}, "gpu": {setting.DeviceName}, "size": {strings.Join(sizes, ",")}}
}
