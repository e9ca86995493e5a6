package analytics

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/analytics/internal/usage"
	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
)

// maxSiteLag is three of a hub's usual updates of the lake.
const maxSiteLag = 15 * time.Minute

// CreateUsageTables fills the temporary tables about the fleet that UsageOfSites reads from the lake, and returns their
// names. It also leaves usage_inventory and usage_nodes. The transaction must be the connection's.
func CreateUsageTables(ctx context.Context, conn *sql.Conn, tx *sql.Tx) ([]string, error) {
	names := []string{"usage_sources", "usage_gpus", "usage_unpacked"}
	return names, newSnapshot(conn, tx, nil).materialize(ctx, names...)
}

// AllocationsQuery returns a query for the lake's table usage_allocations, from a table with rows of job_gpus. It needs
// the tables of CreateUsageTables.
func AllocationsQuery(jobGPUs string) string {
	const window = "job_gpus_between(make_timestamp($from_ns::BIGINT // 1000), make_timestamp($to_ns::BIGINT // 1000))"
	return parameters{}.inline(strings.Replace(loadSQL("usage_allocations").body, window, jobGPUs, 1))
}

// LakeScanner runs a query on the tables of all sites. For each row, it fills the cells and calls use.
type LakeScanner func(ctx context.Context, query string, use func() error, cells ...any) error

// UsageOfSites is Usage for some sites of the lake. Each site is measured as its own hub would, so the figures are the sums of theirs.
func UsageOfSites(ctx context.Context, scan LakeScanner, sites []schemas.SiteAge, request schemas.UsageRequest, now time.Time) (schemas.Usage, error) {
	options, periods, err := planUsage(request, now)
	if err != nil {
		return schemas.Usage{}, err
	}
	if len(sites) == 0 {
		return schemas.Usage{}, badRequestf("no site has copied its tables to the lake yet")
	}
	from, to := periods[0], periods[len(periods)-1]
	var meters []*usage.Meter
	var stale usageNotes
	for _, site := range sites {
		meter, err := measureUsage(ctx, &siteReader{scan: scan, site: site.Site, fromMS: from.UnixMilli(), toMS: to.UnixMilli()}, periods)
		if err != nil {
			return schemas.Usage{}, fmt.Errorf("site %s: %w", site.Site, err)
		}
		meter.Site, meters = site.Site, append(meters, meter)
		if site.AsOf.Before(to) && now.Sub(site.AsOf) > maxSiteLag {
			stale.add(true, "The lake has the site %s only up to %s.", site.Site, site.AsOf.In(to.Location()).Format("2006-01-02 15:04 -07:00"))
		}
	}
	answer, err := settleUsage(meters, options, periods, recordDoubts{})
	answer.Sites, answer.Notes = sites, append(answer.Notes, stale...)
	return answer, err
}

// siteReader is the usageReader of a site in the lake. Its SQL is valid in both Trino and DuckDB.
type siteReader struct {
	scan         LakeScanner
	site         string
	fromMS, toMS int64
	// sources numbers the sources by their ids. The site may be updated between two queries, so its own numbers are of no use.
	sources map[string]int64
	// unpackedNS is as in usage_unpacked.sql, or 0.
	unpackedNS int64
}

// from names a table, and starts a condition.
func (r *siteReader) from(table string) string {
	return " FROM " + table + " WHERE site = " + direct.Quote(r.site)
}

func (r *siteReader) usageInventory(ctx context.Context) (sources []usageSource, gpus []usageGPU, err error) {
	r.sources = map[string]int64{}
	var id string
	var s usageSource
	err = r.scan(ctx, "SELECT source_id, coalesce(log, ''), coalesce(numbering, ''), host, numbered, interval_ms"+r.from("usage_sources"), func() error {
		s.Source = len(sources)
		r.sources[id], sources = int64(s.Source), append(sources, s)
		return nil
	}, &id, &s.Log, &s.Numbering, &s.Host, &s.Numbered, &s.IntervalMS)
	if err != nil {
		return nil, nil, err
	}
	var g usageGPU
	err = r.scan(ctx, "SELECT coalesce(gpu, ''), host, device, model, coalesce(first_ms, 0), coalesce(last_ms, 0)"+r.from("usage_gpus")+" ORDER BY 1, 2, 3, 4, first_ms, last_ms", func() error {
		gpus = append(gpus, g)
		return nil
	}, &g.GPU, &g.Host, &g.Device, &g.Model, &g.FirstMS, &g.LastMS)
	if err != nil {
		return nil, nil, err
	}
	return sources, gpus, r.scan(ctx, "SELECT coalesce(last_ns, 0)"+r.from("usage_unpacked"), func() error { return nil }, &r.unpackedNS)
}

func (r *siteReader) scanAllocations(ctx context.Context, use func() error, cells ...any) error {
	return r.scan(ctx, fmt.Sprintf(`SELECT job_key, user_name, account, "partition", coalesce(running, false), host, gpu_uuid, instance, model, coalesce(gpus, 0),
		is_part, spread, coalesce(reserved, false), start_ms, end_ms %s AND end_ms >= %d AND start_ms <= %d`, r.from("usage_allocations"), r.fromMS, r.toMS), use, cells...)
}

// scanHours follows usage_samples.sql.
func (r *siteReader) scanHours(ctx context.Context, fromMS, toMS int64, use func() error, row *usageHour) error {
	literal := func(t time.Time) string { return t.UTC().Format("TIMESTAMP '2006-01-02 15:04:05.000000'") }
	unixMS := func(column string) string {
		return ", date_diff('millisecond', TIMESTAMP '1970-01-01 00:00:00', " + column + ")"
	}
	within := func(column string) string {
		from := time.UnixMilli(fromMS)
		return fmt.Sprintf(" AND %s >= %s AND %[1]s < %[3]s AND arrived >= %s", column, literal(from), literal(time.UnixMilli(toMS)), literal(from.Add(-26*time.Hour)))
	}
	var id string
	useIfKnown := func() error {
		var known bool
		if row.source, known = r.sources[id]; !known {
			return nil
		}
		return use()
	}
	const gpu = "SELECT source_id, coalesce(gpu_uuid, ''), coalesce(device, 0), parent_uuid IS NOT NULL"
	err := r.scan(ctx, gpu+unixMS(`"hour"`)+", minute_times, minute_readings"+r.from("sample_hours")+within(`"hour"`), useIfKnown,
		&id, &row.gpu, &row.device, &row.isInstance, &row.hourMS, &row.times, &row.readings)
	if err != nil || r.unpackedNS == 0 {
		return err
	}
	var firstMS, lastMS, samples int64
	var utilPct, powerW float64
	minutes := gpu + unixMS("first_ts") + unixMS("last_ts") + ", samples, coalesce(util_pct, -1), coalesce(power_w, -1)" + r.from("sample_minutes") + within(`"minute"`)
	return r.scan(ctx, minutes+" AND arrived <= "+literal(time.Unix(0, r.unpackedNS)), func() error {
		row.hourMS = time.UnixMilli(firstMS).Truncate(time.Hour).UnixMilli()
		row.times, row.readings = usage.PackMinute(firstMS, lastMS, samples, utilPct, powerW)
		return useIfKnown()
	}, &id, &row.gpu, &row.device, &row.isInstance, &firstMS, &lastMS, &samples, &utilPct, &powerW)
}
