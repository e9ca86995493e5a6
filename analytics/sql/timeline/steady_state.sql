-- When did the program reach its steady state, and when did that end?
--
-- While a program starts up, new names of ops and API calls keep appearing. Its main loop is taken to be the longest period,
-- counted in kernels, in which no new name appears. The steady state starts with that period, or with an earlier long period that
-- comes after the first launch of the loop's most frequent kernel. It ends with the last op whose name occurs in the loop.
-- If the steps of the program can be inferred, steady_state.go replaces this estimate with their range.
--
-- Reads: gpu_sources
-- Parameters:
--   $run_ids                  the selected runs
--   $settled_kernels = 20000  This many kernels in a row without a new name mark the end of start-up. That is several steps of a
--                             large model.
--   $steady_ops = 1000000     The most ops of a steady state to report on; the latest are used. This keeps the report on a job of
--                             several days to seconds.
-- Columns:
--   startup_ns                time from the program's start, or else its first op, to the steady state; NULL if nothing repeats
--   before_first_op_ns        the part of startup_ns before the first op, if the program's start is known
--   startup_ops               number of ops before the steady state
--   steady_ns                 length of the steady state
--   later_ns                  time from the end of the steady state to the end of the last op
--   from_ns                   start of the window to report on: the whole steady state, or its last $steady_ops ops
--   to_ns                     end of that window
--   started_ns                the program's start, or else the start of its first op
--   last_ns                   end of the last op
--   ops                       number of ops in all
WITH run_ops AS NOT MATERIALIZED (
    SELECT source_id, kind, name, start_ns, end_ns FROM gpu_ops SEMI JOIN gpu_sources USING (source_id, device)
), first_occurrences AS (
    SELECT min(start_ns) AS start_ns, min(end_ns) AS end_ns FROM run_ops GROUP BY source_id, name
    UNION ALL
    SELECT min(start_ns), min(CASE WHEN name LIKE '%Synchronize' THEN start_ns ELSE end_ns END) FROM host_ops SEMI JOIN gpu_sources USING (source_id)
    WHERE kind = 'api' GROUP BY source_id, name
), new_names AS (
    -- Each first occurrence of a name starts a new period. Working in buckets of a millisecond avoids sorting all the ops.
    SELECT start_ns // 1000000 * 1000000 AS at_ns, max(end_ns) AS period_start_ns FROM first_occurrences GROUP BY ALL
), buckets AS (
    SELECT start_ns // 1000000 * 1000000 AS at_ns, count(*) AS ops, count(*) FILTER (kind IN ('kernel', 'operation')) AS kernels FROM run_ops
    GROUP BY ALL
), stable_periods AS (
    SELECT period_start_ns, max(buckets.at_ns) + 1000000 AS period_end_ns, sum(kernels) AS kernels FROM buckets ASOF JOIN new_names USING (at_ns)
    GROUP BY period_start_ns
), main_loop AS (
    -- The longest period is the main loop if it has $settled_kernels kernels, or a quarter of all kernels in a short run.
    SELECT period_start_ns, period_end_ns FROM stable_periods
    WHERE kernels >= least($settled_kernels, greatest(3, (SELECT sum(kernels) / 4 FROM buckets)))
    ORDER BY kernels DESC, period_start_ns
    LIMIT 1
), loop_names AS (
    SELECT period_start_ns, min(start_ns) AS first_ns, max(end_ns) AS last_ns,
        count(*) FILTER (start_ns >= period_start_ns AND start_ns < period_end_ns) AS calls
    FROM run_ops, main_loop GROUP BY period_start_ns, source_id, name HAVING calls > 0
), bounds AS (
    SELECT least(loop_start_ns,
        (SELECT min(period_start_ns) FROM stable_periods
            WHERE kernels >= $settled_kernels AND period_start_ns >= top_kernel_first_ns)) AS steady_from_ns, to_ns
    FROM (SELECT min(period_start_ns) AS loop_start_ns, arg_max(first_ns, (calls, first_ns)) AS top_kernel_first_ns, max(last_ns) AS to_ns
        FROM loop_names)
), op_limit AS (
    -- Find the time from which only $steady_ops ops remain.
    SELECT max(at_ns) AS cut_ns
    FROM (SELECT at_ns, sum(ops) OVER (ORDER BY at_ns DESC) AS ops_from_here FROM buckets, bounds WHERE at_ns < to_ns)
    WHERE ops_from_here >= $steady_ops
), program_start AS (
    SELECT min(try_cast(metadata->>'started_ns' AS BIGINT)) AS started_ns, (SELECT min(first_ns) FROM gpu_sources) AS first_ns
    FROM sources WHERE run_id IN (SELECT unnest($run_ids::UUID[]))
)
SELECT steady_from_ns - least(started_ns, first_ns) AS startup_ns, first_ns - started_ns AS before_first_op_ns,
    (SELECT count(*) FROM run_ops, bounds WHERE start_ns < steady_from_ns) AS startup_ops,
    to_ns - steady_from_ns AS steady_ns, (SELECT max(last_ns) FROM gpu_sources) - to_ns AS later_ns, greatest(steady_from_ns, cut_ns) AS from_ns,
    to_ns, least(started_ns, first_ns) AS started_ns, (SELECT max(last_ns) FROM gpu_sources) AS last_ns, (SELECT sum(ops)::BIGINT FROM buckets) AS ops
FROM bounds, op_limit, program_start
