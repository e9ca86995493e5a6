-- Is any source of the selected runs incomplete?
--
-- Only with: runs
-- Parameters:
--   $run_ids    the selected runs
-- Columns:
--   run         as in sources
--   kind        as in sources
--   status      as in sources
--   path        as in sources
--   flaw        as in sources
--   dropped     as in sources
--   rank        as in sources
--   world_size  the number of ranks that the source says its job has, or NULL
--   merged      whether it holds the traces of several ranks
--   sent        the number of GPU ops that it sent
--   readable    the number of them that can be read
SELECT run, kind, status, path, flaw, dropped, rank, try_cast(metadata->>'world_size' AS INTEGER) AS world_size,
    (metadata->'merged_gpus') IS NOT NULL AS merged, try_cast(row_counts->>'gpu_ops' AS BIGINT) AS sent, readable
FROM sources
LEFT JOIN (SELECT source_id, count(*) AS readable FROM gpu_ops WHERE run_id IN (SELECT unnest($run_ids::UUID[])) GROUP BY source_id) USING (source_id)
WHERE run_id IN (SELECT unnest($run_ids::UUID[])) AND status IN ('live', 'stored', 'incomplete')
