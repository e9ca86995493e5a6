-- How did the readings of a job's known GPUs change over its life?
--
-- Reads: job_choices, job_minutes
-- Parameters:
--   $jobs_from_ns      the job's start
--   $history_step_ns   the length of a step, in whole minutes
-- Columns:
--   gpu_uuid           the GPU
--   start              start of the step, in RFC 3339. The first step starts with the job's first minute
--   util_pct           mean utilization
--   power_w            mean power
--   sm_active_pct      mean SM activity
--   tensor_active_pct  mean activity of the tensor cores
--   peak_memory_bytes  the most memory that was allocated
SELECT gpu_uuid, strftime(step, '%Y-%m-%dT%H:%M:%SZ') AS start, round(weighted_avg(COLUMNS('^(util_pct|(sm|tensor)_active_pct|power_w)$'), judged_s), 1),
    max(memory_bytes) AS peak_memory_bytes
FROM (
    SELECT *, time_bucket(to_microseconds($history_step_ns::BIGINT // 1000), minute, date_trunc('minute', make_timestamp($jobs_from_ns::BIGINT // 1000))) AS step
    FROM job_minutes
    WHERE judged_s > 0 AND gpu_uuid IN (SELECT gpu_uuid FROM job_choices WHERE known)
)
GROUP BY gpu_uuid, step
ORDER BY gpu_uuid, step
