-- How many kernel launches within the report's time have no kernel in the trace? A launch that a CUDA graph captures has none by design.
--
-- Reads: gpu_sources, ops, call_kinds, calls
-- Columns:
--   lost  the number of such launches
WITH launches AS (
    SELECT source_id, thread, name, start_ns, found IS NOT NULL AS has_op
    FROM calls JOIN call_kinds USING (call_kind)
    JOIN (SELECT source_id, min(launch_start_ns) AS first_ns, max(launch_start_ns) AS last_ns FROM ops GROUP BY source_id) USING (source_id)
    LEFT JOIN (SELECT DISTINCT source_id, correlation, true AS found FROM gpu_ops SEMI JOIN gpu_sources USING (source_id)) USING (source_id, correlation)
    WHERE (name LIKE '%Launch%Kernel%' OR name LIKE '%GraphLaunch%') AND start_ns BETWEEN first_ns AND last_ns
), without_kernel AS (
    -- A trace may lack the calls that begin and end a capture. XLA captures anew just before it launches a graph.
    SELECT unmatched.source_id, unmatched.start_ns
    FROM (FROM launches WHERE NOT has_op AND name LIKE '%Kernel%') AS unmatched
    ASOF LEFT JOIN (SELECT source_id, thread, name, start_ns FROM launches WHERE has_op) AS later
        ON unmatched.source_id = later.source_id AND unmatched.thread = later.thread AND unmatched.start_ns <= later.start_ns
    WHERE coalesce(later.name, '') NOT LIKE '%GraphLaunch%'
), captures AS (
    SELECT source_id, start_ns, name LIKE '%Begin%' AS capturing FROM host_ops SEMI JOIN gpu_sources USING (source_id)
    WHERE kind = 'api' AND regexp_matches(name, 'Stream(Begin|End)Capture')
)
SELECT count(*) AS lost FROM without_kernel ASOF LEFT JOIN captures USING (source_id, start_ns) WHERE capturing IS NOT true
