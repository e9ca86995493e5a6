-- What does each call do that is more than a launch, and what does it wait for?
--
-- Reads: host_calls
-- Columns:
--   call              as in host_calls
--   call_kind         as in host_calls
--   role              as in host_calls; a slow call that launched something is a 'launch'
--   stream            as in host_calls, or -1
--   wait_stream       as in host_calls, or -1
--   wait_correlation  as in host_calls, or -1
SELECT call, call_kind, CASE WHEN role = 'driver' AND target_gpu IS NOT NULL THEN 'launch' ELSE role END AS role,
    coalesce(stream, -1) AS stream, coalesce(wait_stream, -1) AS wait_stream, coalesce(wait_correlation, -1) AS wait_correlation
FROM host_calls
