-- Which GPUs ran ops in the chosen runs? A GPU is its UUID or, where a trace has none, its source
-- and number: rank 0 and rank 8 both have a "device 0".
--
-- Parameters:
--   $run_ids   the runs
-- Columns:
--   gpu        numbers the GPUs of each run, within one report
--   source_id  a source that saw the GPU
--   device     that source's number for it
--   run        the run's label
--   host       host, if known
--   rank       rank, if known
--   name       model, if known
WITH used AS (
    SELECT run, source_id, device, host, rank, max(gpu_uuid) AS gpu_uuid
    FROM gpu_ops
    WHERE run_id IN (SELECT unnest($run_ids::UUID[]))
    GROUP BY ALL
)
SELECT dense_rank() OVER (ORDER BY run, coalesce(gpu_uuid, source_id || ':' || device))::INTEGER AS gpu,
    source_id, device, run, host, rank, name
FROM used
LEFT JOIN (SELECT source_id, device, max(name) AS name FROM devices GROUP BY ALL) USING (source_id, device)
ORDER BY gpu, source_id
