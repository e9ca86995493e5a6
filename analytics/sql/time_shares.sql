-- How is the summed span of the GPUs divided among kinds of work and causes of idleness?
--
-- Reads: spent_time
-- Only with: gpu_sources
-- Columns:
--   cause      as in spent_time
--   idle       as in spent_time
--   total_ns   its time
--   share_pct  its share
SELECT cause, idle, sum(end_ns - start_ns)::BIGINT AS total_ns, 100.0 * total_ns / sum(total_ns) OVER () AS share_pct
FROM spent_time
GROUP BY cause, idle
ORDER BY idle, total_ns DESC, cause
