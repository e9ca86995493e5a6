-- Which ops are replayed and measured, and when was each launched?
--
-- Reads: ops
-- Columns:
--   op                as in ops
--   source_number     as in ops
--   gpu               as in ops
--   stream            as in ops, or -1
--   name_id           as in ops
--   start_ns          as in ops
--   end_ns            as in ops
--   full_duration_ns  as in ops
--   correlation       as in ops, or -1
--   launched          whether the times of its launch are known
--   launch_start_ns   as in ops, or 0
--   launch_end_ns     as in ops, or 0
--   is_first          as in ops
--   benchmarked       as in ops
--   timed_on_host     as in ops
--   to_host           whether it is a copy to the host
--   blocks            as in ops, or 0
--   has_operator      whether its external_id names the operator that launched it
--   input             whether it copies 1 KiB or more to the GPU, which is more than a constant or a list of sizes
SELECT op, source_number, gpu, coalesce(stream, -1) AS stream, name_id, start_ns, end_ns, full_duration_ns, coalesce(correlation, -1) AS correlation,
    launch_start_ns IS NOT NULL AS launched, coalesce(launch_start_ns, 0) AS launch_start_ns, coalesce(launch_end_ns, ops.launch_start_ns, 0) AS launch_end_ns,
    is_first, benchmarked, timed_on_host, coalesce(direction = 'DtoH', false) AS to_host, coalesce(blocks, 0) AS blocks, external_id IS NOT NULL AS has_operator,
    coalesce(direction = 'HtoD' AND bytes >= 1024, false) AS input
FROM ops
