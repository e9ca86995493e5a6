-- What did each source measure on each GPU in the hours of a batch? The rollup also covers the samples that are not archived yet, so
-- usage stays the same when the samples expire.
--
-- Reads: usage_sources
-- Parameters:
--   $read_from_ms    the earliest time to read, in Unix milliseconds; a whole hour
--   $read_to_ms      the time up to which to read
--   $unpacked_to_ns  the last arrival in the files of sample_minutes that are older than sample_hours, or NULL if there are none
-- Columns:
--   source           the source, as usage_sources numbers it
--   gpu_uuid         the GPU or MIG instance; empty if not known
--   device           the source's number for the GPU
--   is_instance      whether it is a MIG instance
--   hour_ms          start of the hour
--   minute_times     as in sample_hours
--   minute_readings  as in sample_hours
WITH hours AS (
    SELECT source_id, gpu_uuid, device, parent_uuid, hour, minute_times, minute_readings, arrived
    FROM sample_hours
    WHERE hour >= epoch_ms($read_from_ms::BIGINT) AND hour < epoch_ms($read_to_ms::BIGINT)
    UNION ALL
    SELECT source_id, gpu_uuid, device, parent_uuid, date_trunc('hour', minute),
        unhex(raw.pack_times(first_ts, last_ts, samples)), unhex(raw.pack_readings(util_pct, power_w)), arrived
    FROM sample_minutes
    WHERE archived AND arrived <= make_timestamp($unpacked_to_ns::BIGINT // 1000)
        AND minute >= epoch_ms($read_from_ms::BIGINT) AND minute < epoch_ms($read_to_ms::BIGINT)
)
SELECT source, coalesce(gpu_uuid, '') AS gpu_uuid, coalesce(device, 0) AS device, parent_uuid IS NOT NULL AS is_instance, epoch_ms(hour) AS hour_ms,
    minute_times, minute_readings
FROM hours JOIN usage_sources USING (source_id)
-- This lets DuckDB skip older files. Samples can be ahead of their arrival, if a clock or a log's time zone is wrong.
WHERE arrived >= epoch_ms($read_from_ms::BIGINT) - INTERVAL 26 HOUR
