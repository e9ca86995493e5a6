-- Which calls did more than launch a kernel, and what is the role of each?
--
-- Reads: call_kinds, calls
-- Columns:
--   call              as in calls
--   call_kind         as in calls
--   source_id         as in host_ops
--   kind              as in host_ops: 'api' or 'overhead'
--   pid               as in host_ops
--   thread            as in host_ops, or 0
--   name              as in host_ops
--   correlation       as in host_ops
--   start_ns          as in host_ops
--   end_ns            as in host_ops
--   target_gpu        as in calls
--   role              'launch' (of a copy), 'sync', 'event' (recording an event, or making a stream wait for one), 'alloc', 'free',
--                     'staging' (copying pageable memory to a pinned buffer), 'driver', or 'profiler' (the profiler's overhead)
--   external_id       as in host_ops
--   stream            as in host_ops
--   wait_stream       as in host_ops
--   wait_correlation  as in host_ops
--   direction         for a copy, as in gpu_ops
--   host_memory       for a copy, as in gpu_ops
SELECT call, call_kind, source_id, kind, pid, thread, name, correlation, start_ns, end_ns, target_gpu, unnest(details[1])
FROM calls JOIN call_kinds USING (call_kind)
WHERE details IS NOT NULL
