-- The per-hour rollup of gpu_samples, from which usage is counted. Jobs start and end at any time, so each row keeps its
-- minutes, packed into two values. Reading those takes a fraction of the time that the rows of sample_minutes take.
WITH by_minute AS (
    SELECT source_id, gpu_uuid, device, parent_uuid, date_trunc('hour', ts) AS hour, epoch_us(ts) // 60000000 AS minute,
        raw.pack_times(min(ts), max(ts), count(*)) AS times, raw.pack_readings(avg(coalesce(util_pct, graphics_active_pct)), avg(power_w)) AS readings,
        count(*) AS samples, max(arrived) AS arrived
    FROM raw.gpu_samples
    WHERE ts IS NOT NULL
    GROUP BY source_id, gpu_uuid, device, parent_uuid, hour, minute
)
SELECT source_id, hour, gpu_uuid, device, parent_uuid, sum(samples)::BIGINT AS samples,
    unhex(string_agg(times, '' ORDER BY minute)) AS minute_times, unhex(string_agg(readings, '' ORDER BY minute)) AS minute_readings,
    max(arrived) AS arrived
FROM by_minute
GROUP BY source_id, hour, gpu_uuid, device, parent_uuid
