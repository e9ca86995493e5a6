-- How much of each stall lies within the report's time? A stall that several GPUs share is listed once, and a pause in tracing is none.
--
-- Reads: gpu_sources, call_kinds, stalls
-- Parameters:
--   $stall_ns       threshold, declared in stalls
--   $from_ns        start of the time window, or NULL
--   $to_ns          end of the time window, or NULL
--   $first_step_ns  when the host began the first step, or NULL
--   $first_mark_ns  the same, but NULL if that step is inferred, as its start is then only a guess
-- Columns:
--   source_id       as in stalls
--   call            as in stalls
--   began_ns        start of the stall, or its end if the start is unknown
--   to_ns           as in stalls
--   ns              that time, or 0. The host runs ahead of the GPU, so a fix also changes the stalls before the report's time
--   loads_code      whether the host gave the driver new code in the stall, or at its end
WITH covered AS (
    SELECT coalesce($from_ns::BIGINT, least(min(first_ns), $first_step_ns::BIGINT)) AS first_ns, coalesce($to_ns::BIGINT, max(last_ns)) AS last_ns
    FROM gpu_sources
), loads AS (
    SELECT source_id, start_ns AS load_ns
    FROM host_ops SEMI JOIN (FROM call_kinds WHERE regexp_matches(name, '^(cu|hip)(Module|Library)Load')) USING (source_id, name)
)
SELECT DISTINCT source_id, call, coalesce(from_ns, $first_mark_ns::BIGINT, to_ns) AS began_ns, to_ns,
    CASE WHEN to_ns - began_ns >= $stall_ns AND to_ns > first_ns AND began_ns < last_ns THEN least(to_ns, last_ns) - greatest(began_ns, first_ns) ELSE 0 END AS ns,
    coalesce(load_ns > from_ns, false) AS loads_code
FROM (SELECT stalls.*, load_ns FROM stalls ASOF LEFT JOIN loads ON stalls.source_id = loads.source_id AND to_ns >= load_ns)
ANTI JOIN (SELECT source_id AS paused_source, start_ns, end_ns FROM host_ops WHERE kind = 'pause')
    ON source_id = paused_source AND 2 * (least(end_ns, to_ns) - greatest(start_ns, from_ns)) >= to_ns - from_ns, covered
