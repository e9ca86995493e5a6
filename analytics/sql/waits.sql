-- How long did GPUs wait in collectives for one that is last again and again? The nth collective of a
-- name and process group is the same on every GPU. The GPU that joins last has the shortest kernel, and
-- the others spend the difference waiting. Only durations are compared, so clocks need not agree.
--
-- Reads: gpus, ops, exposed_ops
-- Parameters:
--   $min_blame_pct = 70   share of all waiting that one GPU must cause; jitter spreads it evenly
--   $min_collectives = 3  how often it must be last, as one late start is no pattern
-- Columns:
--   late_gpu              the GPU that is waited for
--   gpu                   a GPU that waits
--   name_id               the collective
--   collectives           how often it waited
--   wait_ns               for how long, with nothing else running
--   blame_pct             the late GPU's share of the run's waiting
WITH numbered AS (
    SELECT op, gpu, run, host, name_id, ranks, whole_ns, start_ns, end_ns,
        row_number() OVER (PARTITION BY gpu, name_id, ranks ORDER BY start_ns) AS nth, count(*) OVER (PARTITION BY gpu, name_id, ranks) AS total
    FROM ops JOIN gpus USING (gpu)
    WHERE work = 'communication'
), matched AS (
    SELECT *, whole_ns - min(whole_ns) OVER same AS longer_ns, arg_min(gpu, whole_ns) OVER same AS late_gpu,
        -- On one host, kernels that never ran at the same time are not the same collective.
        host IS NULL OR max(start_ns) OVER on_host <= min(end_ns) OVER on_host AS together
    FROM numbered
    WINDOW same AS (PARTITION BY run, name_id, ranks, total, nth), on_host AS (PARTITION BY run, name_id, ranks, total, nth, host)
), waited AS (
    -- The transfer comes last, and is taken to be what ran alone first.
    SELECT run, late_gpu, matched.gpu, matched.name_id, count(*) AS collectives, sum(greatest(0, alone_ns - (matched.whole_ns - longer_ns))) AS wait_ns
    FROM matched JOIN exposed_ops USING (op)
    WHERE longer_ns > 0 AND together
    GROUP BY ALL
)
SELECT late_gpu, gpu, name_id, collectives, wait_ns, 100 * sum(wait_ns) OVER (PARTITION BY late_gpu) / nullif(sum(wait_ns) OVER (PARTITION BY run), 0) AS blame_pct
FROM waited
QUALIFY blame_pct >= $min_blame_pct AND sum(collectives) OVER (PARTITION BY late_gpu, gpu) >= $min_collectives
