-- Which log does each source belong to, and which sources use the same device numbers?
--
-- This identifies GPUs that have no UUID, as concat(numbering, ':', coalesce(device, 0)). All imports of one log share their device
-- numbers, and so do all logs that record the GPU indexes of the same host.
--
-- Columns:
--   source_id  the source
--   log        identifies the log or tuner's result file that the source added rows to; for any other source, its own id
--   numbering  equal for all sources whose device numbers refer to the same GPUs
WITH imports AS (
    -- An import has grown if its file had more rows than the import added, because the others were stored already.
    SELECT source_id, run_id, host, path, metadata,
        content_rows > try_cast(coalesce(row_counts->>'gpu_samples', row_counts->>'trials') AS BIGINT) AS has_grown
    FROM sources
    WHERE kind IN ('smi', 'prometheus', 'kernel_tuner', 'triton', 't4') AND status IN ('stored', 'duplicate')
), first_imports AS (
    -- An import made in data format 1 does not record its log. If it skipped rows of its file, it continues an earlier import in
    -- the same run.
    SELECT later.source_id, arg_max(earlier.source_id, (earlier.path = later.path, earlier.source_id)) AS first_import
    FROM imports AS later
    JOIN imports AS earlier ON earlier.run_id = later.run_id AND earlier.host IS NOT DISTINCT FROM later.host AND earlier.source_id < later.source_id
    WHERE later.metadata IS NULL AND earlier.metadata IS NULL AND later.has_grown AND NOT earlier.has_grown
    GROUP BY ALL
), merged AS (
    -- If an imported file overlapped several stored logs, those are parts of one log.
    SELECT part AS log, min(merged_log) AS merged_log
    FROM (SELECT unnest(metadata->>'$.parts[*]') AS part, list_min(metadata->>'$.parts[*]') AS merged_log FROM imports)
    GROUP BY part
), with_logs AS (
    SELECT source_id, coalesce(imports.metadata->>'log', first_import::VARCHAR, source_id::VARCHAR) AS log,
        CASE WHEN (imports.metadata->>'indexed') = 'true' THEN lower(imports.host) END AS indexed_host
    FROM sources LEFT JOIN imports USING (source_id) LEFT JOIN first_imports USING (source_id)
)
SELECT source_id, log, coalesce(indexed_host, merged_log, log) AS numbering
FROM with_logs LEFT JOIN merged USING (log)
