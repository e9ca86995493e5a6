-- Which attempt of a job does a starting rank belong to? The run of the first attempt is called JOB, and that of a later one
-- JOB#NUMBER.
--
-- The rank joins the latest attempt if that does not have this rank yet, has room for it, and had a source arrive in the last ten
-- minutes. Otherwise the rank starts a new attempt. While an attempt's collectors are running, it may get more ranks than its world
-- size announced, as when a Slurm task goes on to start torchrun. Only sources with timelines count, so that a log or a program's
-- own operations can be in the same run.
--
-- Parameters:
--   $job    the launcher's job id, or the name that the user chose
--   $rank   the starting rank; -1 for a program without a rank, which always starts a new attempt
-- Columns:
--   number  the attempt, counted from 1
WITH attempts AS (
    SELECT CASE WHEN run = $job::VARCHAR THEN 1 ELSE try_cast(run[length($job::VARCHAR) + 2:] AS INTEGER) END AS number,
        coalesce(max(try_cast(metadata->>'world_size' AS INTEGER)) FILTER (kind = 'cupti'), 0) AS world_size,
        world_size > 0 AND run IN (SELECT run FROM sources WHERE kind = 'run' AND status = 'live') AS can_grow,
        count(*) FILTER (rank = $rank::BIGINT) > 0 OR epoch(max(arrived)) < epoch(now()) - 600 AS is_over
    FROM sources
    WHERE (run = $job::VARCHAR OR starts_with(run, $job::VARCHAR || '#')) AND kind IN ('cupti', 'pytorch', 'xla', 'nsys')
        AND status IN ('live', 'stored', 'incomplete')
    GROUP BY run
)
SELECT coalesce(max(number + (is_over OR $rank::BIGINT < 0 OR $rank::BIGINT >= world_size AND NOT can_grow)::BIGINT), 1) AS number FROM attempts
WHERE number > 0
