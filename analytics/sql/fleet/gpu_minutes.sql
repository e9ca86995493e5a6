-- How many seconds does each sample in sample_counts represent? Fleet rules read this file, and multiply a count by
-- per_sample_s to get a time.
--
-- A sample represents its source's sampling interval if that is known, or else the mean spacing of the samples in its minute. A gap
-- in the samples is not counted. If several sources sampled a GPU at the same time, only the one that covered the most of each
-- minute counts.
--
-- Reads: sample_counts, source_logs
-- Columns:
--   gpu           the GPU's UUID, or else its numbering (see source_logs) and device number
--   per_sample_s  seconds that one sample represents; 0 if another source covers the minute, and 1 for a log without times
--   has_times     whether the samples have times, so that per_sample_s is in real seconds
--   ...           the columns of sample_counts
WITH gpu_counts AS NOT MATERIALIZED (
    SELECT coalesce(gpu_uuid, concat(numbering, ':', coalesce(device, 0))) AS gpu, log, c.* FROM sample_counts AS c JOIN source_logs USING (source_id)
), usual_intervals AS (
    SELECT log, gpu,
        coalesce(median(nullif(last_us - first_us, 0) / (samples - 1)),
            nullif(max(last_us) - min(first_us), 0) / (sum(samples) - 1)) / 1e6 AS usual_interval_s
    FROM gpu_counts
    GROUP BY ALL
), with_intervals AS NOT MATERIALIZED (
    SELECT gpu, coalesce(interval_ns / 1e9,
        least(nullif(last_us - first_us, 0) / (samples - 1) / 1e6, greatest(usual_interval_s, 1))) AS per_sample_s,
        coalesce(interval_ns, usual_interval_s) IS NOT NULL AS has_times, gpu_counts.* EXCLUDE (gpu)
    FROM gpu_counts
    JOIN usual_intervals USING (log, gpu)
    LEFT JOIN (SELECT source_id, try_cast(metadata->>'interval_ns' AS BIGINT) AS interval_ns FROM sources
        WHERE interval_ns > 0) AS declared USING (source_id)
), coverage AS (
    -- For GPUs that more than one log or source sampled: how much of each minute did each cover?
    SELECT log, gpu, minute, min(first_us) AS first_us, max(last_us) AS last_us, sum(per_sample_s * samples) AS covered_s,
        -- Of two that cover about the whole minute, the one with more samples counts, such as an agent and not Prometheus.
        (least(covered_s, 55), sum(samples)) AS preference
    FROM with_intervals
    WHERE gpu IN (SELECT gpu FROM usual_intervals GROUP BY gpu HAVING count(*) > 1)
    GROUP BY ALL
), duplicate_minutes AS (
    SELECT DISTINCT a.log, gpu, minute, true AS is_duplicate
    FROM coverage AS a JOIN coverage AS b USING (gpu, minute)
    -- A source with one sample a minute overlaps another even if that sample comes before or after all of the other's.
    WHERE (a.first_us <= b.last_us AND b.first_us <= a.last_us OR a.covered_s + b.covered_s >= 90)
        AND (b.preference, b.log) > (a.preference, a.log)
)
SELECT with_intervals.* EXCLUDE (log) REPLACE (CASE WHEN is_duplicate THEN 0 ELSE per_sample_s END AS per_sample_s) FROM with_intervals
LEFT JOIN duplicate_minutes USING (log, gpu, minute)
