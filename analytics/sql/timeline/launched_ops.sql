-- What did those calls launch whose names do not tell enough? If a source has one GPU, its kernels and its copies within that GPU tell
-- nothing about their launches, and leaving them out saves the report's largest join.
--
-- Reads: gpu_sources
-- Parameters:
--   $first_call_ns  as in call_kinds
--   $last_call_ns   as in call_kinds
--   $device         the only device number to report on, or NULL for all
-- Columns:
--   source_id       as in gpu_ops
--   correlation     as in gpu_ops
--   op_gpu          the op's GPU, or 0 if the report leaves that out
--   direction       as in gpu_ops
--   host_memory     as in gpu_ops
--   bytes           as in gpu_ops
SELECT o.source_id, correlation, min(coalesce(gpu, 0)) AS op_gpu, min(direction) AS direction, min(host_memory) AS host_memory, max(bytes) AS bytes
FROM (
    FROM gpu_ops JOIN (SELECT source_id, count(*) AS gpus FROM gpu_sources GROUP BY source_id) USING (source_id)
    WHERE (direction <> 'DtoD' OR gpus > 1 OR $device::INTEGER IS NOT NULL) AND launch_start_ns IS NOT NULL
        AND ($first_call_ns IS NULL OR launch_start_ns BETWEEN $first_call_ns AND $last_call_ns)
) AS o
LEFT JOIN gpu_sources AS s ON o.source_id = s.source_id AND o.device = s.device AND o.gpu_uuid IS NOT DISTINCT FROM s.gpu_uuid
GROUP BY ALL
