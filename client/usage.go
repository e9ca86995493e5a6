package client

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// Usage says who had the GPUs in a window, how much they used them, and what that costs. Without a window, it covers this month.
func (c *Client) Usage(ctx context.Context, r schemas.UsageRequest) (schemas.Usage, error) {
	query := url.Values{"by": {string(r.By)}, "user": {r.User}, "account": {r.Account}, "price": {r.Price}, "timezone": {r.Zone.String()}}
	for name, t := range map[string]time.Time{"from": r.From, "to": r.To} {
		if !t.IsZero() {
			query.Set(name, t.UTC().Format(time.RFC3339))
		}
	}
	if r.KWhPrice.Valid {
		query.Set("kwh_price", strconv.FormatFloat(r.KWhPrice.V, 'g', -1, 64))
	}
	if r.AllSites {
		query.Set("all_sites", "true")
	}
	return call[schemas.Usage](ctx, c, request{path: "usage", query: query})
}
