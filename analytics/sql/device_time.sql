-- How long was each GPU busy, and how fast did it move data?
--
-- Reads: gpus, ops
-- Parameters:
--   $from_ns            start of the window, or NULL
--   $to_ns              end of the window, or NULL
-- Columns:
--   run                 the run's label
--   host                host, if known
--   rank                rank, if known
--   device              the source's number for the GPU
--   name                model, if known
--   ops                 number of ops
--   span_ns             the window, or else the first op's start to the last op's end
--   busy_ns             length of the union of the ops
--   utilization_pct     busy over span
--   longest_gap_ns      longest idle stretch between two ops
--   bytes               bytes of the ops that state a size
--   bandwidth_gb_per_s  those bytes over those ops' summed time
WITH covered AS (
    -- An op adds to the union only what lies past the latest end before it.
    SELECT *, max(end_ns) OVER (PARTITION BY gpu ORDER BY start_ns, end_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS covered_ns
    FROM (SELECT gpu, start_ns, end_ns, bytes, whole_ns FROM ops)
), totals AS (
    SELECT gpu, count(*) AS ops,
        coalesce($to_ns::BIGINT - $from_ns::BIGINT, max(end_ns) - min(start_ns)) AS span_ns,
        sum(greatest(0, end_ns - greatest(start_ns, covered_ns)))::BIGINT AS busy_ns,
        greatest(0, max(start_ns - covered_ns)) AS longest_gap_ns,
        sum(bytes)::BIGINT AS bytes,
        sum(whole_ns) FILTER (bytes IS NOT NULL) AS moving_ns
    FROM covered
    GROUP BY gpu
)
SELECT run, host, rank, device, name, ops, span_ns, busy_ns, 100.0 * busy_ns / nullif(span_ns, 0) AS utilization_pct,
    longest_gap_ns, bytes, bytes / nullif(moving_ns, 0) AS bandwidth_gb_per_s
FROM totals JOIN (SELECT DISTINCT ON (gpu) * FROM gpus ORDER BY gpu, source_id) USING (gpu)
ORDER BY run, rank, host, device, gpu
