-- Which job had each GPU in the fleet's window, as far as that is known?
--
-- Only with: fleet
-- Otherwise:
--   gpu_uuid VARCHAR, start_ts TIMESTAMP, end_ts TIMESTAMP, whole BOOLEAN, job_id VARCHAR, raw_job_id VARCHAR, user_name VARCHAR, account VARCHAR,
--   job VARCHAR
-- Parameters:
--   $since_ns   start of the fleet's window
--   $until_ns   end of the fleet's window
-- Columns:
--   gpu_uuid    as in job_gpus
--   start_ts    as in job_gpus
--   end_ts      as in job_gpus, and five minutes later for a job that still runs
--   whole       whether the job had the GPU to itself
--   job_id      as in jobs
--   raw_job_id  as in jobs
--   user_name   as in jobs
--   account     as in jobs
--   job         the Slurm job or pod, as text
SELECT DISTINCT gpu_uuid, g.start_ts,
    -- A job is known to run only as of the last poll of its scheduler.
    CASE WHEN j.end_ts IS NULL AND g.end_ts = seen_ts THEN g.end_ts + INTERVAL 5 MINUTE ELSE g.end_ts END AS end_ts,
    j.sharing IS NULL AS whole, j.job_id, raw_job_id, user_name, account,
    CASE scheduler WHEN 'slurm' THEN 'Slurm job ' || j.job_id ELSE concat('pod ', account || '/', j.job_id) END AS job
FROM job_gpus AS g JOIN jobs AS j USING (job_key)
WHERE gpu_uuid IS NOT NULL AND epoch_us(g.end_ts) >= $since_ns::BIGINT // 1000 AND epoch_us(g.start_ts) <= $until_ns::BIGINT // 1000
