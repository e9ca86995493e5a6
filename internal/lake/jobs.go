package lake

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/analytics"
)

//go:embed past_jobs.sql
var pastJobsSQL string

// recentPeriod is that of the jobs that were seen since the start of yesterday. The others have a part for each month.
const recentPeriod = "recent"

// pastJobs is what an earlier round found. Jobs never expire, and working out 100,000 of them takes seconds, so a round
// works out only the recent ones while the checksum of past_jobs.sql is the same. That changes at least once a day.
type pastJobs struct {
	checksum string
	// parts is by table.
	parts map[string][]part
}

// jobTables returns the tables of jobs. It needs those of analytics.CreateUsageTables.
func (r *round) jobTables(ctx context.Context, tx *sql.Tx) ([]table, error) {
	const day = 24 * time.Hour
	literal := func(t time.Time) string { return fmt.Sprintf("make_timestamp(%d)", t.UnixMicro()) }
	since, until := r.now().Add(-day).Truncate(day), literal(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))
	workOut := func(suffix string) error {
		_, err := tx.ExecContext(ctx, "CREATE OR REPLACE TEMP TABLE lake_jobs AS FROM main.jobs"+suffix+"; CREATE OR REPLACE TEMP TABLE lake_job_gpus AS FROM main.job_gpus"+suffix)
		return err
	}
	if err := workOut("_between(" + literal(since) + ", " + until + ")"); err != nil {
		return nil, err
	}
	var checksum string
	if err := tx.QueryRowContext(ctx, strings.ReplaceAll(pastJobsSQL, "$edge", literal(since.Add(time.Hour)))).Scan(&checksum); err != nil {
		return nil, err
	}
	period := func(start, end string) string {
		return fmt.Sprintf("CASE WHEN %s >= %s AND %s <= %s THEN '%s' ELSE date_trunc('month', %[1]s)::VARCHAR END", end, literal(since), start, until, recentPeriod)
	}
	tables := []table{
		newTable("jobs", "FROM temp.lake_jobs", period("start_ts", "seen_ts")),
		newTable("job_gpus", "FROM temp.lake_job_gpus", period("start_ts", "end_ts")),
		newTable("usage_allocations", analytics.AllocationsQuery("temp.lake_job_gpus"), period("epoch_ms(start_ms)", "epoch_ms(end_ms)")),
	}
	tables[2].computed = true
	isLacking := func(t table) bool {
		past, known := r.pastJobs.parts[t.Name]
		return !known || len(partsOutside(r.intactFiles(t.Name), past)) > 0
	}
	if checksum != r.pastJobs.checksum || slices.ContainsFunc(tables, isLacking) {
		r.pastJobs = pastJobs{checksum, map[string][]part{}}
		if err := workOut(""); err != nil {
			return nil, err
		}
	}
	for i, t := range tables {
		tables[i].hasJobs, tables[i].unchanged = true, r.pastJobs.parts[t.Name]
	}
	return tables, nil
}

// remember takes all the parts of a table of jobs.
func (p pastJobs) remember(name string, parts []part) {
	p.parts[name] = slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return p.group == periodGroup(recentPeriod) })
}
