-- Which calls allocated or freed memory between a process's launches, and does the process churn memory or only grow?
--
-- Reads: host_calls, launching_threads
-- Only with: allocating calls
-- Otherwise: call INTEGER, source_id UUID, name VARCHAR, start_ns BIGINT, end_ns BIGINT, churn BOOLEAN
-- Parameters:
--   $min_alloc_gaps = 3  The fewest allocations and frees between launches that count as churn. Fewer are just a program setting up.
-- Columns:
--   call         as in host_calls
--   source_id    as in host_calls
--   name         as in host_calls
--   start_ns     as in host_calls
--   end_ns       as in host_calls
--   churn        whether its process makes enough such calls, and frees at least half as often as it allocates
WITH launches AS (
    SELECT source_id, min(first_ns) AS first_ns, max(last_ns) AS last_ns FROM launching_threads GROUP BY source_id
)
SELECT call, source_id, name, start_ns, end_ns,
    count(*) OVER same_process >= $min_alloc_gaps AND 3 * count(*) FILTER (role = 'free') OVER same_process >= count(*) OVER same_process AS churn
FROM host_calls JOIN launches USING (source_id)
WHERE role IN ('alloc', 'free') AND start_ns BETWEEN first_ns AND last_ns
WINDOW same_process AS (PARTITION BY source_id, pid)
