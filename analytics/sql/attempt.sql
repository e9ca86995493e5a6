-- Which start of a job does a rank join? The latest, if that lacks the rank and has heard from a
-- source within ten minutes; else the next. The run of each is called JOB#NUMBER.
--
-- Parameters:
--   $job    the launcher's id for it
--   $rank   the rank that asks
-- Columns:
--   number  from 1
WITH attempts AS (
    SELECT run, count(*) FILTER (rank = $rank::BIGINT) > 0 OR epoch(max(arrived)) < epoch(now()) - 600 AS is_over
    FROM sources
    WHERE starts_with(run, $job::VARCHAR || '#')
    GROUP BY run
)
SELECT coalesce(max(try_cast(run[length($job::VARCHAR) + 2:] AS INTEGER) + is_over::BIGINT), 1) AS number FROM attempts
