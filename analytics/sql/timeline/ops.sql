-- Which GPU ops does the report cover? These are the ops of the selected GPUs, clipped to the time window. Operations that a
-- program timed itself (kind 'operation') count only on a GPU that has no traced ops.
--
-- Reads: gpu_sources, op_names
-- Numbered as: op
-- Parameters:
--   $from_ns          start of the time window, or NULL
--   $to_ns            end of the time window, or NULL
-- Columns:
--   op                a number that identifies the op within one report, from 1
--   gpu               as in gpus
--   source_id         as in gpu_ops
--   source_number     as in gpu_sources
--   stream            as in gpu_ops
--   name_id           as in op_names
--   work              as in op_names
--   start_ns          start, clipped to the window
--   end_ns            end, clipped to the window
--   full_duration_ns  duration before clipping
--   is_first          whether it is its source's first op on the GPU
--   benchmarked       whether a benchmark timed it, with events
--   timed_on_host     whether the program timed it on the host
--   launch_start_ns   as in gpu_ops
--   launch_end_ns     as in gpu_ops
--   correlation       as in gpu_ops
--   external_id       as in gpu_ops
--   blocks            blocks in the grid
--   threads           threads in a block
--   registers         as in gpu_ops
--   shared_bytes      as in gpu_ops
--   bytes             as in gpu_ops
--   direction         as in gpu_ops
--   host_memory       as in gpu_ops
--   ranks             for a collective, the ranks of its process group, if recorded
SELECT gpu, o.source_id, source_number::INTEGER AS source_number, stream, name_id, work,
    greatest(start_ns, $from_ns::BIGINT) AS start_ns, least(end_ns, $to_ns::BIGINT) AS end_ns, duration_ns AS full_duration_ns,
    o.start_ns = first_ns AS is_first, timed_by = 'events' AS benchmarked, timed_by = 'host' AS timed_on_host, launch_start_ns, launch_end_ns, correlation, external_id,
    grid_x::DOUBLE * grid_y * grid_z AS blocks, block_x::DOUBLE * block_y * block_z AS threads, registers, shared_bytes, bytes, direction,
    host_memory,
    CASE WHEN work = 'communication' THEN metadata->>'Process Group Ranks' END AS ranks
FROM gpu_ops AS o
JOIN (SELECT *, bool_or(traced) OVER (PARTITION BY gpu) AS any_traced FROM gpu_sources) AS s
    ON o.source_id = s.source_id AND o.device = s.device AND o.gpu_uuid IS NOT DISTINCT FROM s.gpu_uuid
JOIN op_names USING (kind, name)
WHERE ($from_ns::BIGINT IS NULL OR (o.end_ns > $from_ns::BIGINT AND o.start_ns < $to_ns::BIGINT)) AND (kind <> 'operation' OR NOT any_traced)
