-- Which stacks were taken from the launching threads?
--
-- Reads: launching_threads, call_kinds, calls
-- Parameters:
--   $first_call_ns  as in call_kinds
--   $last_call_ns   as in call_kinds
-- Columns:
--   thread_number   as in launching_threads
--   source_number   as in launching_threads
--   stack_id        as in stack_samples
--   time_ns         as in stack_samples
--   period_ns       as in stack_samples
--   call            for a stack that was taken in a blocking call, that call as in calls; else 0
SELECT thread_number, source_number, stack_id, time_ns, period_ns, coalesce(call, 0) AS call
FROM stack_samples AS s
JOIN launching_threads AS t ON s.source_id = t.source_id AND s.pid IS NOT DISTINCT FROM t.pid AND coalesce(s.thread, 0) = t.thread
LEFT JOIN (SELECT call, source_id, correlation, kind FROM calls JOIN call_kinds USING (call_kind)) AS c
    ON s.source_id = c.source_id AND s.correlation = c.correlation AND kind = 'api'
WHERE (s.correlation IS NULL OR call IS NOT NULL) AND ($first_call_ns IS NULL OR time_ns BETWEEN $first_call_ns AND $last_call_ns)
