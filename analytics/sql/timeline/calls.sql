-- Which CUDA or HIP API calls did the host make? Short queries, such as a watchdog's polling, are left out.
--
-- Most calls are plain launches, of which there can be millions, so this table is narrow. host_calls has the others in full.
--
-- Reads: call_kinds, launched_ops
-- Numbered as: call
-- Parameters:
--   $first_call_ns           as in call_kinds
--   $last_call_ns            as in call_kinds
--   $long_call_ns = 1000000  A launch or query that takes this long counts as driver work, and so does a free that takes 250 times
--                            as long. Such calls normally take microseconds; a long one loads code, compiles, or sets up a context.
--   $min_copy_bytes = 65536  The smallest copy that pinning or overlapping can help. A smaller copy is bound by latency, whatever
--                            the memory.
-- Columns:
--   call                     a number that identifies the call within one report, from 1
--   call_kind                as in call_kinds
--   start_ns                 as in host_ops
--   end_ns                   as in host_ops
--   correlation              as in host_ops
--   target_gpu               the GPU that the call launched work on; 0 for a GPU that the report leaves out, and NULL for none
--   details                  NULL for a launch that copies nothing to or from its GPU; else a list whose one item has the other columns of host_calls
SELECT call_kind, start_ns, end_ns, correlation, target_gpu,
    CASE WHEN role <> 'launch' OR direction <> 'DtoD'
        THEN [struct_pack(role, external_id, stream, wait_stream, wait_correlation, direction, host_memory)] END AS details
FROM (
    SELECT call_kind, start_ns, end_ns, h.correlation, coalesce(op_gpu, usual_gpu) AS target_gpu, external_id, stream, wait_stream, wait_correlation,
        direction, host_memory,
        CASE
            WHEN h.kind = 'overhead' THEN usual_role
            WHEN host_memory = 'pageable' AND direction = 'HtoD' AND bytes >= $min_copy_bytes THEN 'staging'
            WHEN host_memory = 'pageable' AND direction = 'DtoH' THEN 'sync' -- the call blocks until such a copy is done
            WHEN duration_ns >= $long_call_ns AND coalesce(usual_role, 'launch') IN ('launch', 'event') AND h.name NOT LIKE '%GraphLaunch%' THEN 'driver'
            WHEN duration_ns >= 250 * $long_call_ns AND usual_role = 'free' THEN 'driver' -- libraries call cudaFree(0) to create a context
            WHEN usual_role IS NULL AND op_gpu IS NOT NULL THEN 'launch'
            ELSE usual_role
        END AS role
    FROM host_ops AS h
    JOIN call_kinds AS k ON h.source_id = k.source_id AND h.kind = k.kind AND h.pid IS NOT DISTINCT FROM k.pid AND coalesce(h.thread, 0) = k.thread AND h.name = k.name
    LEFT JOIN launched_ops AS o ON k.source_id = o.source_id AND CASE WHEN needs_op THEN h.correlation END = o.correlation
    WHERE h.kind IN ('api', 'overhead') AND ($first_call_ns IS NULL OR start_ns BETWEEN $first_call_ns AND $last_call_ns)
)
WHERE role IS NOT NULL
