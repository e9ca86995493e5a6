-- Which Python frames, annotations and operators with a call stack did the launching threads record?
--
-- Reads: launching_threads
-- Parameters:
--   $first_call_ns  as in call_kinds
--   $last_call_ns   as in call_kinds
--   $all_operators  1 to include the operators without a call stack, else 0
-- Columns:
--   thread_number   as in launching_threads
--   kind            as in host_ops
--   name            as in host_ops
--   call_stack      an operator's argument "Call stack", or ''
--   start_ns        as in host_ops
--   end_ns          as in host_ops
SELECT thread_number, kind, name, coalesce(CASE WHEN kind = 'operator' THEN metadata->>'Call stack' END, '') AS call_stack, start_ns, end_ns
FROM host_ops AS h
JOIN launching_threads AS t ON h.source_id = t.source_id AND h.pid IS NOT DISTINCT FROM t.pid AND coalesce(h.thread, 0) = t.thread
WHERE (kind IN ('annotation', 'python') OR kind = 'operator' AND ($all_operators = 1 OR contains(metadata, '"Call stack"')))
    AND ($first_call_ns IS NULL OR end_ns >= $first_call_ns AND start_ns <= $last_call_ns)
