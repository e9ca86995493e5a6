-- Which jobs used some of their GPUs much less than the busiest? The cause is not known, as it is in rank_behind: those GPUs may wait
-- without spinning, have less to do, or have stopped early. Unused GPUs have a rule of their own, and are left out.
--
-- Reads: job_gpu_totals, rank_behind
-- Summary: the job used {which} much less than its busiest GPU
-- Evidence:
--   While the job worked, its busiest GPU was {most_pct} utilized, and {which} only {util_pct}{on_average}.
--   The difference is {gpu_hours} GPU-hours.
-- Action:
--   If the GPUs are ranks of one program, look for uneven batches, layers or experts, for a rank that alone logs, saves or
--   evaluates, and for processes that ended early. If they run separate tasks, submit each as a job of its own.
-- Parameters:
--   $min_job_ns            threshold, declared in job_gpu_totals
--   $low_use_pct           threshold, declared in low_gpu_use
--   $uneven_gap_pct = 30   By how many percentage points a GPU's utilization must be below that of the job's busiest GPU. Ranks
--                          with equal work differ by a few.
-- Columns:
--   job_key                the job
--   which                  the GPU that was used less, or the number of such GPUs, as text
--   most_pct               the busiest GPU's mean utilization while the job worked
--   util_pct               that of the GPUs that were used less
--   on_average             ' on average' if those are several, else ''
--   gpu_hours              how much longer they would have worked, had they been as busy
--   priority               'low' unless their utilization is below $low_use_pct; then 'high' from 8 GPU-hours, else 'medium'
WITH compared AS (
    SELECT *, max(work_util_pct) OVER (PARTITION BY job_key) AS busiest_pct
    FROM job_gpu_totals ANTI JOIN rank_behind USING (job_key)
    WHERE known AND judged AND NOT shared AND NOT unused AND 1e9 * work_s >= $min_job_ns
), totals AS (
    SELECT job_key, count(*) AS gpus, min(gpu_label) AS gpu_label, max(busiest_pct) AS most_pct, weighted_avg(work_util_pct, work_s) AS util_pct,
        sum(work_s * (busiest_pct - work_util_pct) / 100) / 3600 AS gpu_hours
    FROM compared
    WHERE work_util_pct <= busiest_pct - $uneven_gap_pct
    GROUP BY job_key
)
SELECT job_key, CASE WHEN gpus = 1 THEN gpu_label ELSE gpus || ' of its GPUs' END AS which, most_pct, util_pct,
    CASE WHEN gpus = 1 THEN '' ELSE ' on average' END AS on_average, gpu_hours,
    CASE WHEN util_pct >= $low_use_pct THEN 'low' WHEN gpu_hours >= 8 THEN 'high' ELSE 'medium' END AS priority
FROM totals
ORDER BY job_key
