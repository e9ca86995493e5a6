-- When did the tracing of a run pause?
--
-- Parameters:
--   $run_ids          the run
--   $host             the only host to report on, or NULL for all
--   $arrived_from_ns  leaves out the pauses that arrived earlier
--   $window_ranks     threshold, declared in thresholds.go
-- Columns:
--   source_id         as in host_ops
--   rank              as in host_ops
--   start_ns          as in host_ops
--   end_ns            as in host_ops
--   arrived_ns        when the hub received the pause
SELECT source_id, rank, start_ns, end_ns, epoch_us(arrived) * 1000 AS arrived_ns
FROM host_ops
WHERE kind = 'pause' AND run_id IN (SELECT unnest($run_ids::UUID[])) AND arrived >= make_timestamp($arrived_from_ns::BIGINT // 1000)
    AND ($host::VARCHAR IS NULL OR lower(host) = lower($host::VARCHAR))
    AND source_id NOT IN (SELECT source_id FROM sources WHERE kind = 'operations')
QUALIFY rank IS NULL OR rank < min(rank) OVER () + greatest(1, $window_ranks)
ORDER BY start_ns, source_id
