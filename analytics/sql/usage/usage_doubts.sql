-- Do Slurm's records cover the window, and only once?
--
-- A file does not say which time sacct was asked for. It covers at least the time between its first end and its last start.
--
-- Parameters:
--   $from_ns     start of the window
--   $to_ns       end of the window
-- Columns:
--   gap_from_ms  start of the longest time that no poll or file covers, in Unix milliseconds; 0 if there is none, or no record at all
--   gap_to_ms    its end
--   shift_s      if two sources have the same jobs at times that differ as time zones do, that difference; else 0
WITH bounds AS (
    SELECT make_timestamp($from_ns::BIGINT // 1000) AS from_ts, make_timestamp($to_ns::BIGINT // 1000) AS to_ts
), covered AS MATERIALIZED (
    SELECT min(ts) AS first_ts, max(ts) AS last_ts FROM job_polls GROUP BY cluster
    UNION ALL
    SELECT least(min(ts), max(start_ts)), greatest(min(ts), max(start_ts)) FROM job_records GROUP BY source_id
), gaps AS (
    SELECT epoch_ms(greatest(from_ts, max(last_ts) OVER (ORDER BY first_ts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))) AS from_ms,
        epoch_ms(least(to_ts, first_ts)) AS to_ms
    FROM (FROM covered UNION ALL SELECT to_ts, to_ts FROM bounds WHERE EXISTS (FROM covered)), bounds
), twins AS (
    SELECT epoch(max(start_ts) - min(start_ts))::BIGINT AS shift_s
    FROM (
        SELECT job_id, nodes, end_ts - start_ts AS length, source_id, min(start_ts) AS start_ts, min(start_ts) <> max(start_ts) AS repeats
        FROM job_records, bounds
        WHERE end_ts > from_ts AND start_ts < to_ts
        GROUP BY job_id, nodes, length, source_id
    )
    GROUP BY job_id, nodes, length
    HAVING shift_s BETWEEN 1 AND 26 * 3600 AND shift_s % 900 = 0 AND NOT bool_or(repeats)
)
SELECT coalesce(arg_max(from_ms, (to_ms - from_ms, from_ms)), 0) AS gap_from_ms, coalesce(arg_max(to_ms, (to_ms - from_ms, from_ms)), 0) AS gap_to_ms,
    (SELECT coalesce(mode(shift_s), 0) FROM twins) AS shift_s
FROM gaps
WHERE from_ms < to_ms
