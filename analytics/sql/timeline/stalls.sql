-- When did the host make no call for a GPU for a long time?
--
-- Reads: call_kinds, calls, call_gpus
-- Parameters:
--   $stall_ns = 1000000  The shortest time without a GPU call from any thread that counts as a stall. Dispatching an op takes tens
--                        of microseconds, so after this long the host is doing other work.
-- Columns:
--   gpu                  as in gpus
--   source_id            as in host_ops
--   call                 the call that ends the stall, as in calls
--   from_ns              start of the stall; NULL before the GPU's first call, where its length is unknown
--   to_ns                end of the stall
WITH buckets AS (
    -- Only the first call in a period of $stall_ns can end a stall, so only one row for each period has to be sorted.
    SELECT gpu, arg_min(call_kind, start_ns) AS call_kind, arg_min(call, start_ns) AS call, min(start_ns) AS first_ns, max(end_ns) AS last_ns
    FROM calls JOIN (SELECT call_kind, gpu, usual_role = 'profiler' AS by_profiler FROM call_gpus JOIN call_kinds USING (call_kind)) USING (call_kind)
    -- CUPTI asks for a buffer several times a second, and just before the next call. The program's stall goes on meanwhile.
    WHERE by_profiler IS NOT true OR end_ns - start_ns >= $stall_ns
    GROUP BY gpu, start_ns // greatest(1, floor($stall_ns))::BIGINT
)
SELECT gpu, source_id, call, max(last_ns) OVER (PARTITION BY gpu ORDER BY first_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS from_ns,
    first_ns AS to_ns
FROM buckets JOIN call_kinds USING (call_kind)
QUALIFY coalesce(to_ns - from_ns >= $stall_ns, true)
