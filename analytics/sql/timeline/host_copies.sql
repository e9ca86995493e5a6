-- Which large copies to or from the host or a peer GPU ran with no other op overlapping them, and how long would that take with
-- pinned memory? The pinned rate is that of the run's own large pinned copies, or else that of the GPU's PCIe link.
--
-- Reads: gpus, ops, exposed_ops
-- Parameters:
--   $min_copy_bytes  threshold, declared in calls
-- Columns:
--   gpu              as in gpus
--   direction        as in gpu_ops
--   host_memory      as in gpu_ops
--   copies           number of copies
--   bytes            their total size
--   total_ns         their total duration
--   alone_ns         the part of total_ns in which no other op ran
--   pinned_gb_per_s  the rate of a pinned copy
--   pinned_ns        what alone_ns would be with pinned memory
WITH measured_rates AS (
    SELECT gpu, sum(bytes) / nullif(sum(full_duration_ns), 0) AS gb_per_s
    FROM ops
    WHERE host_memory = 'pinned' AND bytes >= 64 * $min_copy_bytes
    GROUP BY gpu
), rates AS (
    SELECT gpu, coalesce(gb_per_s, link_gb_per_s) AS pinned_gb_per_s FROM gpus LEFT JOIN measured_rates USING (gpu)
)
SELECT gpu, direction, host_memory, count(*) AS copies, sum(bytes) AS bytes, sum(full_duration_ns) AS total_ns, sum(alone_ns) AS alone_ns,
    pinned_gb_per_s,
    sum(e.alone_ns * CASE WHEN host_memory = 'pageable' THEN least(1, e.bytes / pinned_gb_per_s / full_duration_ns) ELSE 1 END) AS pinned_ns
FROM exposed_ops AS e JOIN rates USING (gpu)
WHERE direction IN ('HtoD', 'DtoH', 'PtoP') AND e.bytes >= $min_copy_bytes
GROUP BY gpu, direction, host_memory, pinned_gb_per_s
