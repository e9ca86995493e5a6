-- What else did the profiler record on the threads that the simulator replays? Recording each of these slowed the thread down.
--
-- Reads: launching_threads
-- Parameters:
--   $first_call_ns  as in call_kinds
--   $last_call_ns   as in call_kinds
-- Columns:
--   thread_number  as in launching_threads
--   python         whether it is a Python frame, and not an operator or annotation
--   start_ns       as in host_ops
SELECT thread_number, kind = 'python' AS python, start_ns
FROM host_ops AS h
JOIN launching_threads AS t ON h.source_id = t.source_id AND h.pid IS NOT DISTINCT FROM t.pid AND coalesce(h.thread, 0) = t.thread
WHERE kind IN ('operator', 'annotation', 'python')
    AND ($first_call_ns IS NULL OR start_ns BETWEEN $first_call_ns AND $last_call_ns)
