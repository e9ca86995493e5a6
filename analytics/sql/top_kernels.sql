-- Which kernels took the most time?
--
-- Reads: ops
-- Parameters:
--   $top_kernels = 10  how many to list
-- Columns:
--   full_name          name as recorded
--   calls              launches
--   total_ns           their summed time
--   median_ns          median time of a launch
--   share_pct          share of all kernel time
SELECT name AS full_name, count(*) AS calls, sum(end_ns - start_ns)::BIGINT AS total_ns, median(whole_ns)::BIGINT AS median_ns,
    100.0 * total_ns / nullif(sum(total_ns) OVER (), 0) AS share_pct
FROM ops
WHERE kind = 'kernel'
GROUP BY name
ORDER BY total_ns DESC, name
LIMIT $top_kernels
