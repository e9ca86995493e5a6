-- Which of the chosen jobs left the most GPU time unused? This estimate spares computing job_minutes for all jobs of a month. It
-- counts a gap in the samples as sampled, and weighs each minute alike.
--
-- Reads: chosen_jobs, allocations_meanwhile
-- Parameters:
--   $jobs_from_ns         the earliest start of a chosen job
--   $jobs_to_ns           the latest end of one
--   $max_jobs             the most rows
--   $wasteful_pct = 50    A job with a utilization below this is listed by `gpudyno jobs --waste`.
-- Columns:
--   unused_s              the estimate, in GPU-seconds
--   ...                   the columns of chosen_jobs
WITH hours AS (
    -- Joining on the hour spares comparing each minute with every job of its GPU.
    SELECT *, unnest(range(epoch_ms(start_ts) // 3600000, epoch_ms(end_ts) // 3600000 + 1)) AS hour
    FROM allocations_meanwhile SEMI JOIN chosen_jobs USING (job_key)
    WHERE gpu_uuid IS NOT NULL
), gpus AS (
    SELECT job_key, avg(util_pct) AS util_pct, epoch(max(minute) - min(minute)) + 60 AS length_s
    FROM sample_minutes AS m JOIN hours AS h ON h.gpu_uuid = m.gpu_uuid AND hour = epoch_ms(minute) // 3600000 AND minute >= start_ts AND minute <= end_ts - INTERVAL 1 MINUTE
    WHERE minute BETWEEN make_timestamp($jobs_from_ns::BIGINT // 1000) AND make_timestamp($jobs_to_ns::BIGINT // 1000) AND util_pct IS NOT NULL
    GROUP BY job_key, h.gpu_uuid
)
SELECT unused_s, chosen_jobs.*
FROM chosen_jobs
JOIN (SELECT job_key, sum(length_s * (1 - util_pct / 100)) AS unused_s FROM gpus GROUP BY job_key HAVING weighted_avg(util_pct, length_s) < $wasteful_pct) USING (job_key)
ORDER BY unused_s DESC, job_key
LIMIT $max_jobs
