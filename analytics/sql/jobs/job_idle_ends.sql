-- For how long did all of a job's GPUs stand idle before its work began, and after it ended? There is a row only if that was long.
--
-- Reads: judged_jobs, job_gpu_totals, job_work
-- Parameters:
--   $min_idle_end_ns = 1200000000000   The shortest idle time at the start or the end of a job that is reported. Loading a large
--                                      model, or saving it, takes less.
--   $min_idle_end_pct = 10             The share of the job that this idle time must take.
--   $long_idle_end_ns = 7200000000000  Idle time from which the share does not matter.
--   $well_sampled_pct = 80             The share of a time that must have samples for a finding that speaks of all of it.
-- Columns:
--   job_key                            the job
--   side                               'start' or 'end'
--   idle_s                             the least time that any of its GPUs was sampled idle
--   idle_pct                           that time as a share of the job
--   edge                               when the work began or ended, as text; NULL if some GPUs are unknown
--   at_least                           'at least ' if some GPUs are unknown, else ''
--   gpu_hours                          the idle time, summed over the GPUs
--   priority                           'high' from 8 GPU-hours, else 'medium'
WITH jobs_idle AS (
    SELECT job_key, min(start_ts) AS start_ts, max(end_ts) AS end_ts, min(idle_before_s) AS before_s, min(idle_after_s) AS after_s
    FROM job_gpu_totals
    GROUP BY job_key
), sides AS (
    SELECT *, unnest(['start', 'end']) AS side, unnest([before_s, after_s]) AS idle_s, unnest([began, ended]) AS edge_ts,
        unnest([epoch(began - start_ts), epoch(end_ts - ended)]) AS length_s
    FROM jobs_idle JOIN job_work USING (job_key) JOIN judged_jobs USING (job_key)
    WHERE NOT all_idle
)
SELECT job_key, side, idle_s, 100 * idle_s / epoch(end_ts - start_ts) AS idle_pct, CASE WHEN all_known THEN strftime(edge_ts, '%Y-%m-%d %H:%M') END AS edge,
    CASE WHEN all_known THEN '' ELSE 'at least ' END AS at_least, gpus * idle_s / 3600 AS gpu_hours,
    CASE WHEN gpu_hours >= 8 THEN 'high' ELSE 'medium' END AS priority
FROM sides
WHERE 1e9 * idle_s >= $min_idle_end_ns AND (idle_pct >= $min_idle_end_pct OR 1e9 * idle_s >= $long_idle_end_ns) AND 100 * idle_s >= $well_sampled_pct * length_s
