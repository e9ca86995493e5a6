-- Which sources saw which GPUs in the chosen runs? A GPU is its UUID or, where a trace has none,
-- its source and number: rank 0 and rank 8 both have a "device 0".
--
-- Parameters:
--   $run_ids   the runs
--   $host      the only host to report on, or NULL
--   $device    the only device number to report on, or NULL
-- Columns:
--   gpu        numbers the GPUs of each run, within one report
--   source_id  a source that saw the GPU
--   device     that source's number for it
--   gpu_uuid   its UUID, if known
--   run        the run's label
--   host       host, if known
--   rank       rank, if known
--   first_ns   start of the source's first op on it
--   last_ns    end of the last
--   traced     whether any of those ops was timed on the GPU
SELECT dense_rank() OVER (ORDER BY run, coalesce(gpu_uuid, source_id || ':' || device))::INTEGER AS gpu, *
FROM (
    SELECT source_id, device, gpu_uuid, run, host, rank, min(start_ns) AS first_ns, max(end_ns) AS last_ns, bool_or(kind <> 'operation') AS traced
    FROM gpu_ops
    WHERE run_id IN (SELECT unnest($run_ids::UUID[]))
        AND ($host::VARCHAR IS NULL OR lower(host) = lower($host::VARCHAR)) AND ($device::INTEGER IS NULL OR device = $device::INTEGER)
    GROUP BY ALL
)
ORDER BY gpu, source_id
