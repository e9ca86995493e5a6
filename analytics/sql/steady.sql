-- When was the run in its steady state? While a program starts up, it keeps doing things for the first time. So the
-- steady state begins after the last new op or API call before a long stretch of kernels with none, and ends
-- with the last op of a name that this stretch has.
--
-- Reads: gpu_sources
-- Parameters:
--   $run_ids                  as in gpu_sources
--   $settled_kernels = 20000  so many kernels without a new name are several steps of a large model; in a shorter run the longest stretch counts
--   $steady_ops = 1000000     the most ops to report on, which keeps the report on a job of days to seconds
-- Columns:
--   startup_ns                from the program's start, or else its first op, to the steady state; NULL if nothing repeats
--   before_first_op_ns        the part of that before the first op, if the program's start is known
--   startup_ops               ops in that time
--   steady_ns                 length of the steady state
--   from_ns                   start of what is reported on: all of it, or its last $steady_ops ops
--   to_ns                     its end
WITH own AS NOT MATERIALIZED (
    SELECT source_id, kind, name, start_ns, end_ns FROM gpu_ops SEMI JOIN gpu_sources USING (source_id, device)
), firsts AS (
    SELECT min(start_ns) AS start_ns, min(end_ns) AS end_ns FROM own GROUP BY source_id, name
    UNION ALL
    SELECT min(start_ns), min(end_ns) FROM host_ops SEMI JOIN gpu_sources USING (source_id) WHERE kind = 'api' GROUP BY source_id, name
), news AS (
    -- Counting by the millisecond spares a sort of all ops.
    SELECT start_ns // 1000000 * 1000000 AS at_ns, max(end_ns) AS new_ns FROM firsts GROUP BY ALL
), buckets AS (
    SELECT start_ns // 1000000 * 1000000 AS at_ns, count(*) AS ops, count(*) FILTER (kind IN ('kernel', 'operation')) AS kernels FROM own GROUP BY ALL
), quiet AS (
    SELECT new_ns, max(buckets.at_ns) + 1000000 AS until_ns, sum(kernels) AS kernels FROM buckets ASOF JOIN news USING (at_ns) GROUP BY new_ns
), settled AS (
    SELECT new_ns, until_ns FROM quiet
    WHERE kernels >= least($settled_kernels, greatest(3, (SELECT sum(kernels) / 4 FROM buckets)))
    ORDER BY least(kernels, $settled_kernels) DESC, new_ns
    LIMIT 1
), bounds AS (
    SELECT min(new_ns) AS settled_ns, max(last_ns) AS to_ns
    FROM (SELECT new_ns, max(end_ns) AS last_ns FROM own, settled GROUP BY new_ns, source_id, name HAVING bool_or(start_ns >= new_ns AND start_ns < until_ns))
), latest AS (
    SELECT max(at_ns) AS cut_ns
    FROM (SELECT at_ns, sum(ops) OVER (ORDER BY at_ns DESC) AS later FROM buckets, bounds WHERE at_ns < to_ns)
    WHERE later >= $steady_ops
), begun AS (
    SELECT min(try_cast(metadata->>'started_ns' AS BIGINT)) AS started_ns, (SELECT min(first_ns) FROM gpu_sources) AS first_ns
    FROM sources WHERE run_id IN (SELECT unnest($run_ids::UUID[]))
)
SELECT settled_ns - least(started_ns, first_ns) AS startup_ns, first_ns - started_ns AS before_first_op_ns,
    (SELECT count(*) FROM own, bounds WHERE start_ns < settled_ns) AS startup_ops,
    to_ns - settled_ns AS steady_ns, greatest(settled_ns, cut_ns) AS from_ns, to_ns
FROM bounds, latest, begun
