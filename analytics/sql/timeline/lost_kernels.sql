-- How many kernel launches within the report's time have no kernel in the trace?
--
-- Reads: gpu_sources, ops, call_kinds, calls
-- Columns:
--   lost  the number of such launches
SELECT count(*) AS lost
FROM calls JOIN call_kinds USING (call_kind)
JOIN (SELECT source_id, min(launch_start_ns) AS first_ns, max(launch_start_ns) AS last_ns FROM ops GROUP BY source_id) USING (source_id)
ANTI JOIN (FROM gpu_ops SEMI JOIN gpu_sources USING (source_id)) USING (source_id, correlation)
WHERE name LIKE '%Launch%Kernel%' AND calls.start_ns BETWEEN first_ns AND last_ns
