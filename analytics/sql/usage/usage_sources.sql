-- Which sources can have samples, on which host, and at what interval?
--
-- Reads: source_logs, usage_nodes
-- Columns:
--   source       numbers the sources from 0
--   source_id    the source
--   log          as in source_logs; the imports of one log are one series of samples
--   numbering    as in source_logs
--   host         as in usage_nodes; empty if not known
--   numbered     whether its device numbers are those of the host
--   interval_ms  its sampling interval, or 0 if it states none
SELECT (row_number() OVER (ORDER BY source_id) - 1)::INTEGER AS source, source_id, log, numbering,
    coalesce(usage_nodes.host, lower(sources.host), '') AS host, coalesce(numbering = lower(sources.host), false) AS numbered,
    least(greatest(ceil(try_cast(metadata->>'interval_ns' AS BIGINT) / 1e6), 0), 86400000)::INTEGER AS interval_ms
FROM sources JOIN source_logs USING (source_id) LEFT JOIN usage_nodes ON node = raw.node_of(sources.host)
WHERE status IN ('live', 'stored', 'incomplete')
