-- Which XIDs and outages did a job's GPUs have while it ran? The columns are those of faults, so that the rule xid can read them.
--
-- Reads: job_choices
-- Parameters:
--   $aftermath_ns  threshold, declared in faults
-- Columns:
--   job_key        the job
--   known          whether the GPU is known to be the job's, or the event concerns the whole host
--   gpu            the GPU's UUID, or else the host
--   host           the host
--   gpu_uuid       UUID; NULL for an event of the whole host
--   gpu_label      the device and host, as text for findings
--   source_id      as in gpu_events
--   device         the GPU's number
--   ts             as in gpu_events
--   kind           as in gpu_events
--   xid            as in gpu_events
--   occurrences    as in gpu_events
--   detail         as in gpu_events
--   before_window  false
WITH places AS (
    SELECT job_key, known, host, gpu_uuid, device, start_ts, end_ts FROM job_choices WHERE gpu_uuid IS NOT NULL
    UNION ALL
    SELECT job_key, true, host, NULL, NULL, min(start_ts), max(end_ts) FROM job_choices WHERE known OR pool IS NOT NULL GROUP BY job_key, host
)
SELECT job_key, known, coalesce(p.gpu_uuid, p.host) AS gpu, p.host, p.gpu_uuid,
    concat(coalesce('GPU ' || coalesce(p.device::VARCHAR, p.gpu_uuid), 'the driver'), ' on ', p.host) AS gpu_label,
    source_id, p.device, ts, kind, xid, greatest(occurrences, 1) AS occurrences, detail, false AS before_window
FROM gpu_events AS e
JOIN places AS p ON raw.node_of(e.host) = raw.node_of(p.host)
    AND CASE WHEN e.gpu_uuid IS NULL THEN e.device IS NOT DISTINCT FROM p.device ELSE e.gpu_uuid = p.gpu_uuid END
WHERE kind IN ('xid', 'lost', 'hung') AND ts >= start_ts AND epoch_us(ts) <= epoch_us(end_ts) + $aftermath_ns / 1000
