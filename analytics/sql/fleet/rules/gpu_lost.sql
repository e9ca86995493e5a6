-- Which GPUs fell off the bus or stopped answering? A GPU counts as lost, however long ago that happened, until its source reports
-- a recovery or another agent starts on its host.
--
-- Reads: faults
-- Only with: faults
-- Summary: {gpu_label} {state}
-- Evidence:
--   {gpu_label} {state}. The outage began at {began} UTC.
--   The collector reported `{detail}`.
-- Total:
--   {cases} GPUs were lost or hung.
-- Action:
--   Drain the host and restart it. Its kernel log has the cause (`dmesg | grep -i nvrm`). If the GPU is lost again, check its
--   power, cooling and seating.
-- Parameters:
--   $until_ns   end of the fleet's window
--   $recent_ns  threshold, declared in gpu_benchmarks
-- Columns:
--   subject     the GPU, as in faults
--   host        host, if known
--   gpu_uuid    UUID, if known
--   gpu_label   as in faults
--   state       what happened, as text
--   began       when the GPU was last lost or hung
--   detail      as in gpu_events
--   priority    'critical' while the GPU is lost, 'high' while it hangs, and 'medium' once it is back
WITH outages AS (
    SELECT DISTINCT ON (gpu) * FROM faults WHERE kind IN ('lost', 'hung') ORDER BY gpu, ts DESC, kind DESC
), with_outcome AS (
    SELECT *, EXISTS (FROM faults AS f
        WHERE (f.gpu = o.gpu OR f.source_id = o.source_id AND f.device = o.device) AND f.kind = 'recovered' AND f.ts >= o.ts) AS recovered,
        -- If the GPU is still lost, a newer agent on the host reports that in an event of its own.
        EXISTS (FROM agents AS a
            WHERE a.kind = 'agent' AND lower(a.host) = lower(o.host) AND a.source_id <> o.source_id AND a.started > o.arrived) AS restarted
    FROM outages AS o
)
SELECT gpu AS subject, host, gpu_uuid, gpu_label,
    CASE
        WHEN recovered THEN 'is back after an outage'
        WHEN restarted THEN 'had an outage before its agent started again'
        WHEN kind = 'lost' THEN 'is lost'
        ELSE 'does not answer'
    END AS state,
    strftime(ts, '%Y-%m-%d %H:%M:%S') AS began, detail,
    CASE WHEN recovered OR restarted THEN 'medium' WHEN kind = 'lost' THEN 'critical' ELSE 'high' END AS priority
FROM with_outcome
WHERE NOT before_window
    OR NOT recovered AND NOT restarted
    AND source_id IN (SELECT source_id FROM agents WHERE epoch_us(heard) >= ($until_ns::BIGINT - $recent_ns) / 1000)
ORDER BY ts DESC, gpu
