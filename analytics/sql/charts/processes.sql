-- Which processes or files make up a run's timeline, and when does each begin and end?
--
-- Parameters:
--   $run_ids    as in gpu_sources
-- Columns:
--   source_id   the source
--   kind        as in sources
--   host        host, if known
--   rank        rank, if known
--   path        as in sources
--   origin      the start of the run's first GPU op, or else of its first host op. It is text, as a browser rounds large numbers
--   first_ns    start of its first op, from the origin
--   last_ns     end of its last
--   gpu_last_ns end of its last GPU op, or NULL
WITH spans AS (
    SELECT source_id, true AS on_gpu, min(start_ns) AS from_ns, max(end_ns) AS to_ns FROM gpu_ops WHERE run_id IN (SELECT unnest($run_ids::UUID[])) GROUP BY source_id
    UNION ALL
    SELECT source_id, false, min(start_ns), max(end_ns) FROM host_ops WHERE run_id IN (SELECT unnest($run_ids::UUID[])) GROUP BY source_id
), zero AS (
    SELECT coalesce(min(from_ns) FILTER (on_gpu), min(from_ns)) AS origin_ns FROM spans
)
SELECT source_id, kind, host, rank, path, origin_ns::VARCHAR AS origin,
    min(from_ns) - origin_ns AS first_ns, max(to_ns) - origin_ns AS last_ns, max(to_ns) FILTER (on_gpu) - origin_ns AS gpu_last_ns
FROM spans JOIN sources USING (source_id), zero
GROUP BY source_id, kind, host, rank, path, origin_ns
ORDER BY gpu_last_ns IS NULL, rank, host, first_ns, source_id
