-- Which runs are still being recorded, and which recent part of each should the hub's periodic check analyze?
--
-- Parameters:
--   $since_ns                     start of the fleet's window; a run whose last ops arrived before it has died or paused
--   $run_window_ns = 60000000000  How much of the end of an open run the hub's checks analyze. It covers several steps of a large
--                                 model, and one round of a duty cycle.
--   $run_window_ops = 200000      The most ops of an open run that a check analyzes, roughly; a busier window is shortened.
-- Columns:
--   run                           the run's label
--   from_ns                       start of the part to analyze
--   to_ns                         its end: the latest time up to which every busy source has sent its ops
--   arrived_ns                    when the first ops of that part reached the hub
WITH seconds AS (
    SELECT run, source_id, end_ns // 1000000000 AS second, min(start_ns) AS first_ns, max(end_ns) AS last_ns, count(*) AS ops, min(arrived) AS arrived
    FROM gpu_ops
    WHERE arrived >= make_timestamp($since_ns::BIGINT // 1000) AND run_id IN (SELECT run_id FROM sources WHERE status = 'live')
    GROUP BY ALL
), window_ends AS (
    -- A source sends its ops every few seconds, so one that is over 10 s behind the others has nothing to send, and is ignored.
    SELECT run, min(last_ns) AS to_ns
    FROM (SELECT run, max(last_ns) AS last_ns FROM seconds GROUP BY run, source_id
        QUALIFY max(last_ns) >= max(max(last_ns)) OVER (PARTITION BY run) - 10000000000)
    GROUP BY run
), recent_seconds AS (
    SELECT run, to_ns, min(first_ns) AS first_ns, min(arrived) AS arrived
    FROM seconds JOIN window_ends USING (run)
    WHERE first_ns < to_ns AND to_ns - last_ns < $run_window_ns
    GROUP BY run, to_ns, second
    QUALIFY sum(sum(ops)) OVER (PARTITION BY run ORDER BY second DESC) - sum(ops) < greatest($run_window_ops, 1)
)
SELECT run, min(first_ns) AS from_ns, to_ns, epoch_us(min(arrived)) * 1000 AS arrived_ns FROM recent_seconds GROUP BY run, to_ns ORDER BY run
