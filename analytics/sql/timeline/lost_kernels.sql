-- How many kernel launches within the report's time have no kernel in the trace? A launch that a CUDA graph captures has none by design.
--
-- Reads: gpu_sources, ops, call_kinds, calls
-- Columns:
--   lost  the number of such launches
WITH without_kernel AS (
    SELECT source_id, start_ns
    FROM calls JOIN call_kinds USING (call_kind)
    JOIN (SELECT source_id, min(launch_start_ns) AS first_ns, max(launch_start_ns) AS last_ns FROM ops GROUP BY source_id) USING (source_id)
    ANTI JOIN (FROM gpu_ops SEMI JOIN gpu_sources USING (source_id)) USING (source_id, correlation)
    WHERE name LIKE '%Launch%Kernel%' AND start_ns BETWEEN first_ns AND last_ns
), captures AS (
    SELECT source_id, start_ns, name LIKE '%Begin%' AS capturing FROM host_ops SEMI JOIN gpu_sources USING (source_id)
    WHERE kind = 'api' AND regexp_matches(name, 'Stream(Begin|End)Capture')
)
SELECT count(*) AS lost FROM without_kernel ASOF LEFT JOIN captures USING (source_id, start_ns) WHERE capturing IS NOT true
