package ingest

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/gpudyno/gpudyno/ingest/internal/store"
)

// aMonthOfJobs fills the tables as a month of 100,000 jobs on 125 hosts of 8 GPUs would. Each host has 200 periods, in which
// either one job has the whole host, or seven jobs share it. Half of the hosts see processes. The last four hours, at
// a sample every 15 s, are not archived yet.
const aMonthOfJobs = `
	CREATE TABLE raw.hosts AS SELECT i AS h, uuid() AS source_id, format('gpu{:03d}', i) AS node FROM range(125) AS t(i);
	INSERT INTO raw.shown BY NAME SELECT source_id, node || '.example.org' AS host FROM raw.hosts;
	CREATE TABLE raw.gpus AS SELECT *, 'GPU-' || md5(node || device) AS gpu_uuid FROM raw.hosts, range(8) AS t(device);
	INSERT INTO raw.devices BY NAME SELECT source_id, device, gpu_uuid, 'NVIDIA H100' AS name FROM raw.gpus;
	INSERT INTO raw.gpu_spans SELECT source_id, gpu_uuid, device, '2026-03-01', '2026-03-31' FROM raw.gpus;
	CREATE TABLE raw.plan AS SELECT *, (row_number() OVER (ORDER BY p, h, slot) + 1000000)::VARCHAR AS id,
		TIMESTAMP '2026-03-01' + INTERVAL (p * 216) MINUTES + INTERVAL (h + slot) SECONDS AS start_ts, start_ts + INTERVAL 200 MINUTES AS end_ts,
		CASE WHEN p % 2 = 0 THEN 8 WHEN slot = 6 THEN 2 ELSE 1 END AS gpus
		FROM raw.hosts, range(200) AS t(p), range(7) AS s(slot) WHERE p % 2 = 1 OR slot = 0;
	INSERT INTO raw.job_records BY NAME SELECT source_id, end_ts AS ts, 'lab' AS cluster, id AS job_id, id AS raw_job_id, 'train-' || id AS name, 'user' || hash(id) % 300 AS user_name,
		'account' || hash(id) % 30 AS account, 'batch' AS partition, 'COMPLETED' AS state, start_ts, end_ts, node AS nodes, gpus, 'h100' AS gpu_type FROM raw.plan ORDER BY start_ts;
	INSERT INTO raw.job_spans BY NAME SELECT source_id, gpu_uuid, id AS slurm_job, 'python' AS name, true AS by_process, start_ts + INTERVAL 1 MINUTE AS first_ts, end_ts AS last_ts
		FROM raw.plan JOIN raw.gpus USING (source_id) WHERE plan.h % 2 = 0 AND device >= slot AND device < slot + plan.gpus AND (slot < 6 OR device = 6) ORDER BY first_ts;
	INSERT INTO raw.gpu_samples BY NAME SELECT source_id, gpu_uuid, device, TIMESTAMP '2026-03-31' + INTERVAL (15 * i) SECONDS AS ts FROM range(960) AS t(i), raw.gpus ORDER BY ts, source_id;
	INSERT INTO raw.gpu_processes BY NAME SELECT source_id, gpu_uuid, ts, 7 AS pid, 'python' AS name, 'user' || h AS user_name, (2000000 + h)::VARCHAR AS slurm_job
		FROM raw.gpu_samples JOIN raw.hosts USING (source_id) WHERE h % 2 = 0 ORDER BY ts, source_id;
	CHECKPOINT`

func BenchmarkJobViews(b *testing.B) {
	pipeline, err := Open(b.Context(), Options{Dir: b.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		b.Fatal(err)
	}
	defer pipeline.Close()
	if _, err := pipeline.DB().ExecContext(b.Context(), aMonthOfJobs); err != nil {
		b.Fatal(err)
	}
	for _, view := range []string{"jobs", "job_gpus"} {
		for _, filter := range [][2]string{
			{"all", ""}, {"hour", "_between(TIMESTAMP '2026-03-31 03:00', TIMESTAMP '2026-03-31 04:00')"},
			{"one", "_between(TIMESTAMP '-infinity', TIMESTAMP 'infinity', only_job := '1050001')"},
		} {
			b.Run(view+"/"+filter[0], func(b *testing.B) {
				for b.Loop() {
					rows, err := store.QueryStrings(b.Context(), pipeline.DB(), fmt.Sprintf("SELECT sum(hash(t))::VARCHAR FROM %s%s AS t", view, filter[1]))
					if err != nil || len(rows) != 1 {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
