-- For which stretches of time does each GPU have samples that came from Prometheus? An import leaves those times out.
--
-- Parameters:
--   $from_ns     start of the times to look at
--   $to_ns       end of those times
--   $publisher   a token's id, to see only what that token sent; or NULL for all
-- Columns:
--   gpu_uuid     the GPU
--   first_ms     Unix time of the stretch's first sample
--   last_ms      Unix time of its last sample
--   interval_ms  the usual time between its samples; 0 if unknown
--   run          the run that holds it; NULL for remote write
--   last_xid     the XID reading of its last sample, or 0 if that had none; NULL if only the rollups are left
--   columns      which of the main readings any of its samples has
WITH from_prometheus AS (
    SELECT source_id, coalesce(try_cast(metadata->>'interval_ns' AS BIGINT), 0) // 1000000 AS interval_ms
    FROM sources
    WHERE kind IN ('prometheus', 'remote_write') AND ($publisher::VARCHAR IS NULL OR publisher = $publisher::VARCHAR)
), minutes AS (
    SELECT source_id, run, gpu_uuid, epoch_ms(min(ts)) AS first_ms, epoch_ms(max(ts)) AS last_ms, arg_max(coalesce(last_xid, 0), ts) AS last_xid,
        max(COLUMNS('^(util_pct|power_w|memory_used_bytes|temperature_c|sm_active_pct|tensor_active_pct)$'))
    FROM gpu_samples SEMI JOIN from_prometheus USING (source_id)
    WHERE ts BETWEEN make_timestamp($from_ns::BIGINT // 1000) AND make_timestamp($to_ns::BIGINT // 1000) AND parent_uuid IS NULL
    GROUP BY source_id, run, gpu_uuid, epoch_us(ts) // 60000000
    UNION ALL BY NAME
    -- The samples may have expired. If they have not, a minute is listed twice, which does no harm.
    SELECT source_id, run, gpu_uuid, epoch_ms(first_ts) AS first_ms, epoch_ms(last_ts) AS last_ms,
        util_pct, power_w, max_memory_used_bytes AS memory_used_bytes, temperature_c, sm_active_pct, tensor_active_pct
    FROM sample_minutes SEMI JOIN from_prometheus USING (source_id)
    WHERE archived AND parent_uuid IS NULL AND last_ts >= make_timestamp($from_ns::BIGINT // 1000) AND first_ts <= make_timestamp($to_ns::BIGINT // 1000)
), gaps AS (
    SELECT *, first_ms - lag(last_ms) OVER (PARTITION BY source_id, gpu_uuid ORDER BY first_ms, last_ms) > 1.5 * interval_ms AS after_gap
    FROM minutes JOIN from_prometheus USING (source_id)
), numbered AS (
    SELECT *, count(*) FILTER (after_gap) OVER (PARTITION BY source_id, gpu_uuid ORDER BY first_ms, last_ms) AS stretch FROM gaps
)
SELECT gpu_uuid, min(first_ms) AS first_ms, max(last_ms) AS last_ms, interval_ms, run, arg_max(last_xid, last_ms) AS last_xid,
    list_filter([
        CASE WHEN count(util_pct) > 0 THEN 'util_pct' END, CASE WHEN count(power_w) > 0 THEN 'power_w' END,
        CASE WHEN count(memory_used_bytes) > 0 THEN 'memory_used_bytes' END, CASE WHEN count(temperature_c) > 0 THEN 'temperature_c' END,
        CASE WHEN count(sm_active_pct) > 0 THEN 'sm_active_pct' END, CASE WHEN count(tensor_active_pct) > 0 THEN 'tensor_active_pct' END
    ], lambda name: name IS NOT NULL) AS columns
FROM numbered
GROUP BY source_id, run, gpu_uuid, interval_ms, stretch
ORDER BY gpu_uuid, first_ms, last_ms
