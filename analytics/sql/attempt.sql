-- Which start of a job does a rank join? The latest, if that lacks the rank and has heard from a source within ten minutes;
-- else the next. A start without ranks can be joined only while it runs. The first start's run is called JOB, and a later
-- one's JOB#NUMBER. Only timelines count, so that a log or a program's own operations can share the run.
--
-- Parameters:
--   $job    the launcher's id for it, or the name that the user has chosen
--   $rank   the rank that asks
-- Columns:
--   number  from 1
WITH attempts AS (
    SELECT CASE WHEN run = $job::VARCHAR THEN 1 ELSE try_cast(run[length($job::VARCHAR) + 2:] AS INTEGER) END AS number,
        count(*) FILTER (rank = $rank::BIGINT) > 0 OR bool_and(rank IS NULL AND status <> 'live') OR epoch(max(arrived)) < epoch(now()) - 600 AS is_over
    FROM sources
    WHERE (run = $job::VARCHAR OR starts_with(run, $job::VARCHAR || '#')) AND kind IN ('cupti', 'pytorch', 'nsys') AND status IN ('live', 'stored', 'incomplete')
    GROUP BY run
)
SELECT CASE WHEN min(number) = 1 THEN max(number + is_over::BIGINT) ELSE 1 END AS number FROM attempts
