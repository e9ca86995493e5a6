-- Which calls can matter to a time window? The host runs at most seconds ahead of the GPU. The range extends to the next launch
-- beyond that margin on each side, so that a longer stall still has a call at both ends.
--
-- Reads: gpu_sources
-- Parameters:
--   $from_ns  start of the time window
--   $to_ns    end of the time window
-- Columns:
--   first_ns  the earliest start of such a call
--   last_ns   the latest start
SELECT coalesce(max(start_ns) FILTER (start_ns < $from_ns::BIGINT - 10e9), 0) AS first_ns,
    coalesce(min(start_ns) FILTER (start_ns > $to_ns::BIGINT + 10e9), 9e18::BIGINT) AS last_ns
FROM host_ops SEMI JOIN gpu_sources USING (source_id)
WHERE kind = 'api' AND name LIKE '%Launch%'
