package hubtest

import (
	"cmp"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/schemas"
)

// The size of the cluster of ClusterFolder.
const (
	ClusterHosts    = 125
	ClusterHostGPUs = 8
	ClusterJobs     = 100_000
	ClusterDays     = 30
)

// The ids of ClusterFolder's largest jobs. The long one has a host for the whole month. The wide one is the first of those
// that have wideHosts for wideDays each.
const (
	ClusterLongJob = 1
	ClusterWideJob = 2
	wideHosts      = 8
	wideDays       = 3
)

// ClusterStart is the start of the month of ClusterFolder.
func ClusterStart() time.Time { return time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC) }

// ClusterFolder returns a data folder with a month of a synthetic cluster, as its agents and sacct would have left it
// once the samples have expired. Writing it takes minutes and 2 GB. So if GPUDYNO_BENCH_CLUSTER names a folder, the
// data is written there, unless it is there already.
func ClusterFolder(b *testing.B) string {
	dir := cmp.Or(os.Getenv("GPUDYNO_BENCH_CLUSTER"), b.TempDir())
	complete := filepath.Join(dir, "complete")
	if _, err := os.Stat(complete); err == nil {
		return dir
	}
	folder := OpenFolder(b, dir)
	for host := range ClusterHosts {
		about := schemas.Source{Kind: "agent", Host: clusterHost(host), Metadata: `{"interval_ns": 1000000000, "synthetic": true}`}
		Store(b, folder.Client, about, func(s *collector.Source) error {
			devices := make([]schemas.Device, ClusterHostGPUs)
			for i := range devices {
				devices[i] = schemas.Device{Device: int32(i), UUID: fmt.Sprintf("GPU-%08x-0000-4000-8000-%012x", host, i), Name: "NVIDIA H100 80GB HBM3"}
			}
			return collector.Publish(b.Context(), s, devices...)
		})
	}
	Store(b, folder.Client, schemas.Source{Kind: "sacct"}, func(s *collector.Source) error { return collector.Publish(b.Context(), s, clusterJobs()...) })
	Must(b, folder.Close())

	pipeline, err := ingest.Open(b.Context(), ingest.Options{Dir: dir})
	Must(b, err)
	conn, err := pipeline.DB().Conn(b.Context())
	Must(b, err)
	for day := range ClusterDays {
		minutes := archiveDay(b, conn, dir, "sample_minutes", sampleMinutes, ClusterStart().AddDate(0, 0, day))
		archiveDay(b, conn, dir, "sample_hours", fmt.Sprintf(sampleHours, strings.ReplaceAll(minutes, "'", "''")), ClusterStart().AddDate(0, 0, day))
	}
	_, err = conn.ExecContext(b.Context(), spans, ClusterStart(), ClusterStart().AddDate(0, 0, ClusterDays))
	Must(b, err)
	_, err = conn.ExecContext(b.Context(), sightings)
	Must(b, err)
	Must(b, cmp.Or(conn.Close(), pipeline.Close(), os.WriteFile(complete, nil, 0o600)))
	return dir
}

func clusterHost(number int) string { return fmt.Sprintf("gpu%03d", number) }

// clusterJobs have ids from 1. The first hosts run the large jobs. A third of the other hosts run one job of about two hours
// at a time, and the rest two or four side by side.
// Slurm's records do not say on which GPUs, so a job's name has the number of its first, for the processes in sightings.
func clusterJobs() []schemas.JobRecord {
	type lane struct{ host, firstGPU, gpus int }
	var lanes []lane
	var wide []string
	for host := 1; host < ClusterHosts; host++ {
		if host <= wideHosts {
			wide = append(wide, clusterHost(host))
			continue
		}
		for gpus, first := ClusterHostGPUs>>(host%3), 0; first < ClusterHostGPUs; first += gpus {
			lanes = append(lanes, lane{host, first, gpus})
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	var jobs []schemas.JobRecord
	add := func(nodes string, firstGPU, gpus int, start, end time.Time) {
		user, id := random.IntN(500), fmt.Sprint(len(jobs)+1)
		jobs = append(jobs, schemas.JobRecord{
			TS: end, JobID: id, RawJobID: id, Name: fmt.Sprint(firstGPU), User: fmt.Sprint("user", user), Account: fmt.Sprint("account", user%40), Partition: "gpu",
			State: "COMPLETED", Start: start, End: end, Nodes: nodes, GPUs: schemas.Some(int32(gpus)), GPUType: "h100",
		})
	}
	add(clusterHost(0), 0, ClusterHostGPUs, ClusterStart(), ClusterStart().AddDate(0, 0, ClusterDays))
	for day := 0; day < ClusterDays; day += wideDays {
		add(strings.Join(wide, ","), 0, wideHosts*ClusterHostGPUs, ClusterStart().AddDate(0, 0, day), ClusterStart().AddDate(0, 0, day+wideDays))
	}
	slot := ClusterDays * 24 * time.Hour / time.Duration(ClusterJobs/len(lanes)+1)
	wait := func() time.Duration { return time.Duration(random.Int64N(int64(slot / 5))) }
	for i := 0; len(jobs) < ClusterJobs; i++ {
		l, begins := lanes[i%len(lanes)], ClusterStart().Add(slot*time.Duration(i/len(lanes)))
		add(clusterHost(l.host), l.firstGPU, l.gpus, begins.Add(wait()).Truncate(time.Second), begins.Add(slot-wait()).Truncate(time.Second))
	}
	return jobs
}

// spans and sightings are what the moves would have saved of the samples, and of each job's processes.
const (
	spans     = `INSERT INTO raw.gpu_spans BY NAME SELECT source_id, gpu_uuid, device, $1::TIMESTAMP AS first_ts, $2::TIMESTAMP AS last_ts FROM devices`
	sightings = `INSERT INTO raw.job_spans BY NAME
		SELECT d.source_id, gpu_uuid, job_id AS slurm_job, user_name, 'python' AS name, true AS by_process, start_ts + INTERVAL 20 SECONDS AS first_ts, end_ts AS last_ts
		FROM job_records AS j JOIN devices AS d ON d.host = nodes AND device - j.name::INTEGER BETWEEN 0 AND gpus - 1`
)

// gpuMinutes has a row for each GPU and minute of the day $day. As in a real archive, the rows of each move, here half an
// hour, are in no order.
const gpuMinutes = `SELECT source_id, host, gpu_uuid, device, minute, hash(gpu_uuid, minute) AS dice, minute + to_microseconds((59500000 + dice % 400000)::BIGINT) AS arrived
	FROM devices, range($day::TIMESTAMP, $day::TIMESTAMP + INTERVAL 1 DAY, INTERVAL 1 MINUTE) AS minutes(minute)
	ORDER BY epoch(minute)::BIGINT // 1800, hash(dice)`

// sampleMinutes has random readings, and times that jitter, so that its files compress no better than real ones.
const sampleMinutes = `SELECT * EXCLUDE (dice), minute + to_microseconds((hash(host) % 900000 + dice % 2000)::BIGINT) AS first_ts,
	first_ts + to_microseconds((58999000 + dice // 7 % 2000)::BIGINT) AS last_ts, 60::BIGINT AS samples,
	(6000 + dice % 4000) / 100 AS util_pct, (30000 + dice // 11 % 40000) / 100 AS power_w, (4000 + dice // 13 % 4000) / 100 AS sm_active_pct,
	(dice // 17 % 6000) / 100 AS tensor_active_pct, 60000000000 AS max_memory_used_bytes, 85520809984 AS memory_total_bytes,
	60::BIGINT AS held, 0::BIGINT AS idle, 60::BIGINT AS working, 30::BIGINT AS busy, 30::BIGINT AS metered, 0::BIGINT AS hollow_by_sms,
	0::BIGINT AS hollow_by_power, 0::BIGINT AS throttled
	FROM (` + gpuMinutes + `)`

// sampleHours packs the minutes of a file.
const sampleHours = `SELECT source_id, host, date_trunc('hour', minute) AS hour, gpu_uuid, device, max(arrived) AS arrived,
	unhex(string_agg(raw.pack_times(first_ts, last_ts, samples), '' ORDER BY minute)) AS minute_times,
	unhex(string_agg(raw.pack_readings(util_pct, power_w), '' ORDER BY minute)) AS minute_readings
	FROM read_parquet('%s', hive_partitioning = false) WHERE minute >= $day::TIMESTAMP
	GROUP BY source_id, host, hour, gpu_uuid, device, epoch(minute)::BIGINT // 1800 ORDER BY epoch(max(minute)), hash(gpu_uuid)`

// archiveDay writes a day's file of a rollup straight into the archive, because sending a month of samples would take hours.
// It returns the file's path.
func archiveDay(b *testing.B, conn *sql.Conn, dir, table, query string, day time.Time) string {
	path := filepath.Join(table, "site="+schemas.DefaultSite, "day="+day.Format(time.DateOnly), "000001-1.parquet")
	file := filepath.Join(dir, "archive", path)
	Must(b, os.MkdirAll(filepath.Dir(file), 0o700))
	var rows int64
	write := fmt.Sprintf(`COPY ((SELECT * EXCLUDE (archived) FROM %s LIMIT 0) UNION ALL BY NAME (%s)) TO $file (COMPRESSION zstd)`, table, query)
	Must(b, conn.QueryRowContext(b.Context(), write, sql.Named("day", day), sql.Named("file", file)).Scan(&rows))
	info, err := os.Stat(file)
	Must(b, err)
	_, err = conn.ExecContext(b.Context(), `INSERT INTO raw.archive BY NAME SELECT $1 AS table_name, $2 AS path, $3 AS format, $4 AS rows, $5 AS bytes,
		$6::TIMESTAMP AS first_arrived, $6::TIMESTAMP + INTERVAL 1 DAY - INTERVAL 1 MICROSECOND AS last_arrived, last_arrived AS latest_time, []::UUID[] AS run_ids, true AS telemetry`,
		table, path, schemas.Version, rows, info.Size(), day)
	Must(b, err)
	return file
}
