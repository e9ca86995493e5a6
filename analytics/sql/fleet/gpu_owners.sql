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
--   job_id      as in job_gpus
--   raw_job_id  as in job_gpus
--   user_name   as in job_gpus
--   account     as in job_gpus
--   job         the Slurm job or pod, as text
SELECT DISTINCT gpu_uuid, start_ts,
    -- A job is known to run only as of the last poll of its scheduler.
    CASE WHEN running THEN end_ts + INTERVAL 5 MINUTE ELSE end_ts END AS end_ts, sharing IS NULL AS whole, job_id, raw_job_id, user_name, account,
    CASE scheduler WHEN 'slurm' THEN 'Slurm job ' || job_id ELSE concat('pod ', account || '/', job_id) END AS job
FROM job_gpus_between(make_timestamp($since_ns::BIGINT // 1000), make_timestamp($until_ns::BIGINT // 1000))
WHERE gpu_uuid IS NOT NULL
