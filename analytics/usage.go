package analytics

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/analytics/internal/usage"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// maxUsageDays limits a window, and so the length of its trend. It allows for three years.
	maxUsageDays = 1100
	// maxHourlyWindow is the longest window whose trend has hours instead of days.
	maxHourlyWindow = 73 * time.Hour
)

// Usage says who had the GPUs in a window, how much they used them, and what that costs.
func Usage(ctx context.Context, db *sql.DB, request schemas.UsageRequest, now time.Time) (schemas.Usage, error) {
	options, periods, err := planUsage(request, now)
	if err != nil {
		return schemas.Usage{}, err
	}
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return schemas.Usage{}, err
	}
	defer s.close()
	s.setWindow(periods[0].UnixNano(), periods[len(periods)-1].UnixNano())
	var doubts []recordDoubts
	meter, err := measureUsage(ctx, s, periods)
	if queryInto(ctx, s, "usage_doubts", &doubts, &err); err != nil {
		return schemas.Usage{}, err
	}
	return settleUsage([]*usage.Meter{meter}, options, periods, doubts[0])
}

// planUsage checks a request, and returns the bounds of the periods of its window, in its time zone.
func planUsage(request schemas.UsageRequest, now time.Time) (usage.Options, []time.Time, error) {
	options, err := usageOptions(request)
	if err != nil {
		return options, nil, err
	}
	zone := cmp.Or(request.Zone, time.UTC)
	from, to, err := usageWindow(request.From.In(zone), request.To.In(zone), now.In(zone))
	if err != nil {
		return options, nil, err
	}
	return options, usagePeriods(from, to), nil
}

func settleUsage(meters []*usage.Meter, options usage.Options, periods []time.Time, doubts recordDoubts) (schemas.Usage, error) {
	result, err := usage.Settle(meters, options)
	if err != nil {
		return schemas.Usage{}, badRequest{err}
	}
	from, to := periods[0], periods[len(periods)-1]
	answer := schemas.Usage{By: options.By, From: from, To: to, Timezone: from.Location().String(), Rows: result.Rows, Total: result.Total}
	for i, amounts := range result.Trend {
		answer.Trend = append(answer.Trend, schemas.UsagePeriod{From: periods[i], To: periods[i+1], UsageAmounts: amounts})
	}
	notes := usageNotes{}
	notes.onCoverage(result, doubts, from, to)
	notes.onAmounts(result, options)
	answer.Notes = notes
	return answer, nil
}

func usageOptions(request schemas.UsageRequest) (o usage.Options, err error) {
	o = usage.Options{By: cmp.Or(request.By, schemas.ByUser), User: request.User, Account: request.Account, KWhPrice: request.KWhPrice}
	if !slices.Contains(schemas.UsageGroupings(), o.By) && (o.By != schemas.BySite || !request.AllSites) {
		return o, badRequestf("usage cannot be grouped by %q; choose user, account, partition, model or host", o.By)
	}
	if !usage.ValidPrice(o.KWhPrice.V) {
		return o, badRequestf("the price of a kWh must be a number from 0 to 1e12")
	}
	if o.Prices, err = usage.ParsePrices(request.Price); err != nil {
		return o, badRequest{err}
	}
	return o, nil
}

// usageWindow checks a window, and cuts it to whole seconds and to the past.
func usageWindow(from, to, now time.Time) (_, _ time.Time, err error) {
	from, to, now = from.Truncate(time.Second), to.Truncate(time.Second), now.Truncate(time.Second)
	if to.IsZero() || to.After(now) {
		if to = now; from.After(now) {
			return from, to, badRequestf("the window starts at %s, which is in the future", from.Format(time.RFC3339))
		}
	}
	switch {
	case from.Unix() < 0:
		err = badRequestf("a window needs a start, in 1970 or later")
	case !to.After(from):
		err = badRequestf("a time window must end after it starts")
	case to.Sub(from) > maxUsageDays*24*time.Hour:
		err = badRequestf("the window is longer than %d days; ask for it in parts", maxUsageDays)
	}
	return from, to, err
}

// usagePeriods returns the bounds of the hours or days of a window, in the zone of from.
func usagePeriods(from, to time.Time) []time.Time {
	year, month, day := from.Date()
	periods := []time.Time{from}
	for bound := schemas.StartOfDay(year, month, day, from.Location()); bound.Before(to); {
		if bound.After(periods[len(periods)-1]) {
			periods = append(periods, bound)
		}
		nextDay := schemas.StartOfDay(year, month, day+1, from.Location())
		if bound = bound.Add(time.Hour); to.Sub(from) > maxHourlyWindow || !bound.Before(nextDay) {
			bound, day = nextDay, day+1
		}
	}
	return append(periods, to)
}
