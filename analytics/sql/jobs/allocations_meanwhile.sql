-- Which GPUs did any job have while the selected jobs ran?
--
-- Parameters:
--   $jobs_from_ns  the selected jobs' time before this is left out
--   $jobs_to_ns    the latest end of a selected job
-- Columns:
--   job_key        as in job_gpus
--   host           as in job_gpus
--   node           the host's name without case, domain and port
--   gpu_uuid       as in job_gpus; a job's MIG instances of one GPU have one row
--   device         as in job_gpus
--   gpus           as in job_gpus
--   divided        whether the job had only parts of GPUs, by MIG, MPS or sharding
--   start_ts       as in job_gpus, but not before $jobs_from_ns
--   end_ts         as in job_gpus
SELECT DISTINCT job_key, host, raw.node_of(host) AS node, gpu_uuid, device, gpus, sharing IS NOT NULL AS divided,
    greatest(start_ts, make_timestamp($jobs_from_ns::BIGINT // 1000)) AS start_ts, end_ts
FROM job_gpus_between(make_timestamp($jobs_from_ns::BIGINT // 1000), make_timestamp($jobs_to_ns::BIGINT // 1000))
WHERE gpus > 0
