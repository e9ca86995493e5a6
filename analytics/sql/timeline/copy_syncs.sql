-- Which blocking calls directly follow a copy on their thread, within a millisecond? PyTorch waits for most of its copies in this way.
--
-- Reads: call_kinds, calls, host_calls
-- Only with: copying calls
-- Otherwise: copy_call INTEGER, sync_call INTEGER
-- Columns:
--   copy_call  the call that made the copy, as in host_calls
--   sync_call  the thread's next call, whose role is 'sync'
SELECT call AS copy_call, lead(CASE details[1].role WHEN 'sync' THEN call END) OVER on_thread AS sync_call
-- Only the calls in a copy's first, last or next millisecond have to be sorted.
FROM (
    FROM calls
    WHERE start_ns // 1000000 IN (SELECT unnest([start_ns, end_ns, end_ns + 1000000]) // 1000000 FROM host_calls WHERE direction IS NOT NULL)
)
JOIN call_kinds USING (call_kind)
WHERE kind = 'api'
WINDOW on_thread AS (PARTITION BY source_number, pid, thread ORDER BY start_ns, call)
QUALIFY details[1].direction IS NOT NULL AND sync_call IS NOT NULL AND lead(start_ns) OVER on_thread - end_ns < 1000000
