package hub

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/internal/hub/auth"
	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	"github.com/gpudyno/gpudyno/schemas"
)

func (a api) jobs(r *http.Request) ([]schemas.JobSummary, error) {
	filter, filterErr := jobFilter(r)
	limit, limitErr := parseParameter(r, "limit", "a whole number", strconv.Atoi)
	waste, wasteErr := parseParameter(r, "waste", "true or false", strconv.ParseBool)
	if err := cmp.Or(filterErr, limitErr, wasteErr); err != nil {
		return nil, err
	}
	return analytics.Jobs(r.Context(), a.pipeline.DB(), schemas.JobListRequest{JobFilter: filter, Waste: waste, Limit: limit})
}

func (a api) job(r *http.Request) (report schemas.JobReport, err error) {
	filter, filterErr := jobFilter(r)
	points, pointsErr := parseParameter(r, "points", "a whole number", strconv.Atoi)
	if err := cmp.Or(filterErr, pointsErr); err != nil {
		return report, err
	}
	thresholds := map[string]float64{}
	for _, assignment := range r.Form["set"] {
		name, value, _ := strings.Cut(assignment, "=")
		if thresholds[name], err = strconv.ParseFloat(value, 64); err != nil {
			return report, fmt.Errorf("%w: set is not a threshold and its value, such as low_use_pct=40", analytics.ErrBadRequest)
		}
	}
	report, err = analytics.ReportJob(r.Context(), a.pipeline.DB(), schemas.JobReportRequest{JobFilter: filter, Points: points, Thresholds: thresholds})
	if errors.Is(err, analytics.ErrNoJob) {
		err = httpserver.Errorf(http.StatusNotFound, "%w", err)
	}
	return report, err
}

// jobFilter reads the parameters that both routes have. Its User limits all that they answer.
func jobFilter(r *http.Request) (schemas.JobFilter, error) {
	const aTime = "a time such as 2026-03-01T14:00:05Z"
	parseTime := func(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) }
	from, fromErr := parseParameter(r, "from", aTime, parseTime)
	to, toErr := parseParameter(r, "to", aTime, parseTime)
	user, userErr := auth.UserFilter(r, r.FormValue("user"))
	return schemas.JobFilter{
		ID: strings.TrimSpace(r.FormValue("id")), User: user, Account: r.FormValue("account"), Partition: r.FormValue("partition"),
		State: r.FormValue("state"), Host: r.FormValue("host"), From: from, To: to,
	}, cmp.Or(userErr, fromErr, toErr)
}

// parseParameter returns the zero T for a parameter that is absent. want says what the parameter must be.
func parseParameter[T any](r *http.Request, name, want string, parse func(string) (T, error)) (value T, err error) {
	if text := r.FormValue(name); text != "" {
		if value, err = parse(text); err != nil {
			return value, fmt.Errorf("%w: %s is not %s", analytics.ErrBadRequest, name, want)
		}
	}
	return value, nil
}
