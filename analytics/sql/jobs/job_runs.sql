-- Which runs did `gpudyno run` record in a job? A run belongs to it if it started during the job on one of its hosts, and either noted
-- the job's id, or noted none and used a GPU that only this job had.
--
-- Reads: job_choices
-- Parameters:
--   $slurm_job  the id that Slurm gave the job's processes, or NULL
--   $early_s    how long before the job a run may start
-- Columns:
--   run         the run's label; the runs that lasted longest come first
WITH traced AS (
    SELECT source_id, run, host, ts, metadata->>'slurm_job' AS slurm_job, make_timestamp(try_cast(recording->>'start_ns' AS BIGINT) // 1000) AS started
    FROM sources
    WHERE kind = 'cupti' AND status IN ('live', 'stored', 'incomplete')
)
SELECT run
FROM traced AS t
WHERE EXISTS (FROM job_choices AS s
    WHERE raw.node_of(s.host) = raw.node_of(t.host) AND started <= end_ts AND CASE
        WHEN t.slurm_job IS NOT NULL THEN t.slurm_job = $slurm_job::VARCHAR AND epoch(started - start_ts) >= -$early_s
        ELSE known AND NOT shared AND epoch(started - start_ts) >= -least($early_s, 60) AND (t.source_id, s.gpu_uuid) IN (SELECT (source_id, gpu_uuid) FROM devices)
    END)
GROUP BY run
ORDER BY max(ts) - min(started) DESC, run
