-- What limits the span of each GPU, and what did the host do other than launch?
--
-- The span runs from the GPU's first op to its last. The gap around a pause in tracing, or between two recordings, is not part of
-- the span, because nothing is known about it.
--
-- Reads: gpu_sources, host_calls, call_gpus, stalls
-- Parameters:
--   $from_ns  start of the time window, or NULL
--   $to_ns    end of the time window, or NULL
--   $running  1 if the program ran during the whole window, so that the span is the whole window; else 0
-- Columns:
--   gpu       as in gpus
--   kind      'window' for the span within a time window, 'pause', 'stall', or a role as in host_calls
--   start_ns  start of the range
--   end_ns    end of the range
WITH used_sources AS (
    -- As in ops.sql, a source that has only operations timed by the program counts only if no other source traced the GPU.
    FROM gpu_sources QUALIFY traced = bool_or(traced) OVER (PARTITION BY gpu)
)
SELECT gpu, 'window' AS kind, CASE $running::BIGINT WHEN 1 THEN $from_ns::BIGINT ELSE greatest(first_ns, $from_ns::BIGINT) END AS start_ns,
    CASE $running::BIGINT WHEN 1 THEN $to_ns::BIGINT ELSE least(last_ns, $to_ns::BIGINT) END AS end_ns
FROM (SELECT gpu, min(first_ns) AS first_ns, max(last_ns) AS last_ns FROM used_sources GROUP BY gpu)
WHERE first_ns < $to_ns::BIGINT AND last_ns > $from_ns::BIGINT
UNION ALL
SELECT gpu, 'pause', start_ns, least(end_ns, $to_ns::BIGINT)
FROM (
    SELECT gpu, start_ns, end_ns FROM host_ops JOIN gpu_sources USING (source_id) WHERE kind = 'pause'
    UNION ALL
    SELECT gpu, pause_start_ns, first_ns FROM used_sources WHERE pause_start_ns IS NOT NULL AND $running::BIGINT = 0
)
WHERE $from_ns::BIGINT IS NULL OR (end_ns > $from_ns::BIGINT AND start_ns < $to_ns::BIGINT)
UNION ALL
SELECT gpu, 'stall', from_ns, to_ns FROM stalls WHERE from_ns IS NOT NULL
UNION ALL
SELECT gpu, role, start_ns, end_ns FROM host_calls JOIN call_gpus USING (call_kind) WHERE role NOT IN ('launch', 'event')
