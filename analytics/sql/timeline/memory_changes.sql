-- How did the allocated memory of each GPU change?
--
-- Reads: gpu_sources
-- Columns:
--   gpu              as in gpus; the rows are sorted by GPU and source, and then in the order of the events
--   source_number    as in gpu_sources
--   time_ns          as in memory_events
--   bytes            as in memory_events
--   has_address      whether the block's address is known
--   address          as in memory_events, or 0
--   allocated_bytes  as in memory_events, or -1
--   reserved_bytes   as in memory_events, or -1
--   operator         as in memory_events, or ''
SELECT gpu, source_number, time_ns, coalesce(bytes, 0) AS bytes, address IS NOT NULL AS has_address, coalesce(address, 0) AS address,
    coalesce(allocated_bytes, -1) AS allocated_bytes, coalesce(reserved_bytes, -1) AS reserved_bytes, coalesce(operator, '') AS operator
FROM memory_events JOIN gpu_sources USING (source_id, device)
ORDER BY gpu, source_number, time_ns, number
