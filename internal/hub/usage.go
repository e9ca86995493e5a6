package hub

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/hub/auth"
	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/schemas"
)

// usage answers with JSON or, if asked, with the rows as CSV.
func (a api) usage(w http.ResponseWriter, r *http.Request) {
	now, query := time.Now(), r.URL.Query()
	request, err := parseUsageRequest(query, now)
	if err != nil {
		writeError(w, fmt.Errorf("%w: %w", analytics.ErrBadRequest, err))
		return
	}
	if request.User, err = auth.UserFilter(r, request.User); err != nil {
		writeError(w, err)
		return
	}
	usage, err := a.measureUsage(r.Context(), request, now)
	switch {
	case err != nil:
		writeError(w, err)
	case query.Get("format") == string(render.FormatCSV):
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_ = render.Usage(w, render.FormatCSV, usage) // fails only when the client has disconnected
	default:
		httpserver.WriteJSON(w, http.StatusOK, usage)
	}
}

func parseUsageRequest(query url.Values, now time.Time) (request schemas.UsageRequest, err error) {
	request = schemas.UsageRequest{By: schemas.UsageGrouping(query.Get("by")), User: query.Get("user"), Account: query.Get("account"), Price: query.Get("price")}
	if format := query.Get("format"); format != "" && format != string(render.FormatJSON) && format != string(render.FormatCSV) {
		return request, fmt.Errorf("the format %q is neither json nor csv", format)
	}
	if request.AllSites, err = strconv.ParseBool(cmp.Or(query.Get("all_sites"), "false")); err != nil {
		return request, fmt.Errorf("all_sites is true or false, not %q", query.Get("all_sites"))
	}
	if text := strings.TrimSpace(query.Get("kwh_price")); text != "" {
		if request.KWhPrice.V, err = strconv.ParseFloat(text, 64); err != nil {
			return request, fmt.Errorf("%q is not a price of a kWh such as 0.25; leave out the currency", text)
		}
		request.KWhPrice.Valid = true
	}
	if request.Zone, err = importer.ParseZone(cmp.Or(query.Get("timezone"), "UTC")); err != nil {
		return request, err
	}
	month, from, to := query.Get("month"), query.Get("from"), query.Get("to")
	switch {
	case from+to == "":
		request.From, request.To, err = schemas.ParseMonth(cmp.Or(month, "this"), now.In(request.Zone))
		return request, err
	case month != "":
		return request, fmt.Errorf("give a month, or from and to, but not both")
	}
	if request.From, err = parseBound("from", from, request.Zone); err == nil && to != "" {
		request.To, err = parseBound("to", to, request.Zone)
	}
	return request, err
}

// parseBound reads a time, or a date that stands for the start of that day.
func parseBound(name, text string, zone *time.Location) (time.Time, error) {
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return schemas.StartOfDay(date.Year(), date.Month(), date.Day(), zone), nil
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, fmt.Errorf("%s is not a date such as 2026-03-01, or a time such as 2026-03-01T14:00:05Z", name)
	}
	return t, nil
}
