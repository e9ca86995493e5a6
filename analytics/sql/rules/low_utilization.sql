-- Which GPUs sat idle for much of their span? This is a symptom: it names no cause, and so no saving.
--
-- Reads: device_time
-- Parameters:
--   $min_busy_pct = 80  a GPU that is kept fed is busy for about 90% or more, even under a profiler
-- Columns:
--   run                 the run's label
--   host                host, if known
--   rank                rank, if known
--   device              the source's number for the GPU
--   span_ns             as in device_time
--   busy_ns             as in device_time
--   utilization_pct     as in device_time
--   longest_gap_ns      as in device_time
--   priority            'critical' under 25% busy, 'high' under 50%, 'medium' under 70%, else 'low'
SELECT run, host, rank, device, span_ns, busy_ns, utilization_pct, longest_gap_ns,
    CASE
        WHEN utilization_pct < 25 THEN 'critical'
        WHEN utilization_pct < 50 THEN 'high'
        WHEN utilization_pct < 70 THEN 'medium'
        ELSE 'low'
    END AS priority
FROM device_time
WHERE utilization_pct < $min_busy_pct
ORDER BY utilization_pct, run, rank, host, device
