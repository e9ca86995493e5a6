-- What was measured on each GPU of job_choices in each minute? Everything about a job comes from the per-minute rollups, which also
-- cover the samples that are not archived yet. A report therefore stays the same when the samples expire.
--
-- The sources that sampled a GPU are merged, so that its time counts once. A sample stands for the time up to the next one. If that
-- is over a minute, and much longer than usual, the sample stands only for the usual interval, and the rest has no samples.
--
-- Reads: job_choices
-- Parameters:
--   $job_gpu_uuids      the GPUs of job_choices, as a list of literals; DuckDB skips other rows sooner than with a join
--   $jobs_from_ns       the earliest start in job_choices
--   $jobs_to_ns         the latest end in job_choices
--   $busy_util_pct      threshold, declared in sample_counts
--   $hollow_peak_pct = 33  If neither SM activity nor the power limit is reported, as by dcgm-exporter's defaults, a busy GPU below
--                       this share of its highest power in the job is doing almost nothing. One that waits draws about a quarter.
-- Columns:
--   job_key             the job
--   gpu_uuid            the GPU
--   minute              start of the minute
--   sampled_s           the job's time that the minute's samples stand for
--   judged_s            the same, but NULL if the minute has no utilization, or has samples from before or after the job
--   util_pct            mean utilization; this column and those below are NULL where judged_s is
--   power_w             mean power
--   sm_active_pct       mean SM activity
--   tensor_active_pct   mean activity of the tensor cores
--   dram_active_pct     mean share of the memory's bandwidth
--   memory_bytes        the most memory that was allocated
--   memory_total_bytes  installed memory
--   working_s           time in which the GPU was not idle
--   hollow_s            time in which it was busy and did almost nothing, as in hollow_utilization
--   slowed_s            time in which heat, the power brake or the hardware lowered its clocks
--   first_uncorrected   first value of the counter ecc_uncorrected
--   uncorrected         highest value of that counter
WITH merged AS (
    SELECT gpu_uuid, minute, max(source_id) AS source_id, epoch(min(first_ts)) AS first_s, epoch(max(last_ts)) AS last_s,
        weighted_avg(COLUMNS('^(util_pct|(sm|tensor|dram)_active_pct|power_w)$'), samples),
        max(max_memory_used_bytes) AS memory_bytes, max(memory_total_bytes) AS memory_total_bytes,
        sum(working) / sum(CASE WHEN util_pct IS NOT NULL THEN samples END) AS working,
        CASE WHEN sum(metered) > 0 THEN sum(busy) * sum(hollow_by_sms) / sum(metered) WHEN count(power_limit_w) > 0 THEN sum(hollow_by_power) END / sum(samples) AS hollow,
        -- These bits of NVML's clock event reasons are faults, unlike the power cap.
        sum(CASE WHEN throttled_by & (8 | 32 | 64 | 128) > 0 THEN throttled ELSE 0 END) / sum(samples) AS slowed,
        min(first_ecc_uncorrected) AS first_uncorrected, max(ecc_uncorrected) AS uncorrected
    FROM (
        FROM sample_minutes
        WHERE gpu_uuid IN ($job_gpu_uuids) AND minute >= make_timestamp($jobs_from_ns::BIGINT // 1000) - INTERVAL 15 MINUTE
            AND minute < make_timestamp($jobs_to_ns::BIGINT // 1000)
            -- This lets DuckDB skip older files. A log can be ahead of its arrival if it was read in the wrong time zone.
            AND arrived >= make_timestamp($jobs_from_ns::BIGINT // 1000) - INTERVAL 26 HOUR
    ) AS m
    -- A sample from shortly before a job may stand for its first minutes.
    SEMI JOIN job_choices AS s ON s.gpu_uuid = m.gpu_uuid AND minute >= start_ts - INTERVAL 15 MINUTE AND minute < end_ts
    GROUP BY gpu_uuid, minute
), with_gaps AS MATERIALIZED (
    SELECT *, lead(first_s) OVER (PARTITION BY gpu_uuid ORDER BY minute) - last_s AS gap_s FROM merged
), intervals AS (
    -- Unless the source declares it, an interval of over 15 minutes is taken for a gap.
    SELECT source_id, gpu_uuid, coalesce(any_value(declared_s), least(coalesce(median(gap_s), 60), 900)) AS interval_s
    FROM with_gaps
    LEFT JOIN (SELECT source_id, try_cast(metadata->>'interval_ns' AS BIGINT) / 1e9 AS declared_s FROM sources WHERE declared_s > 0) USING (source_id)
    GROUP BY ALL
), in_jobs AS (
    SELECT job_key, m.*, first_s >= epoch(start_ts) AND last_s < epoch(end_ts) AND util_pct IS NOT NULL AS is_judged,
        least(until_s, epoch(end_ts)) - greatest(first_s, epoch(start_ts)) AS sampled_s
    FROM (
        SELECT *, last_s + CASE WHEN gap_s <= greatest(60, 1.5 * interval_s) THEN gap_s ELSE interval_s END AS until_s
        FROM with_gaps JOIN intervals USING (source_id, gpu_uuid)
    ) AS m
    JOIN job_choices AS s ON s.gpu_uuid = m.gpu_uuid AND until_s > epoch(start_ts) AND first_s < epoch(end_ts)
), peaks AS (
    SELECT job_key, gpu_uuid, max(power_w) AS peak_w FROM in_jobs WHERE is_judged GROUP BY ALL
)
SELECT job_key, gpu_uuid, minute, sampled_s, CASE WHEN is_judged THEN sampled_s END AS judged_s,
    CASE WHEN is_judged THEN COLUMNS('^(util_pct|.*_active_pct|power_w|memory_.*)$') END,
    judged_s * least(working, 1) AS working_s, judged_s * coalesce(hollow, (util_pct >= $busy_util_pct AND 100 * power_w < $hollow_peak_pct * peak_w)::INTEGER, 0) AS hollow_s,
    judged_s * slowed AS slowed_s, CASE WHEN is_judged THEN COLUMNS('uncorrected') END
FROM in_jobs LEFT JOIN peaks USING (job_key, gpu_uuid)
