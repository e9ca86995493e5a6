-- Which jobs kept their GPUs only lightly used for as long as they worked? Unused GPUs, uneven use, and an idle start or end have
-- rules of their own, and are left out. If it is not known which GPUs were the job's, each that may have been must be lightly used.
--
-- Reads: judged_jobs, job_gpu_totals, uneven_gpus
-- Summary: the job's GPU utilization was only {util_pct}{at_most}
-- Evidence:
--   While the job worked, the GPUs that it used were {util_pct} utilized{at_most}, over {work_s} of samples.
--   That left {gpu_hours} GPU-hours unused.
-- Action:
--   The GPUs mostly wait for the host. The usual causes are a data loader with too few workers or CPU cores, a slow file system, small
--   batches, and steps that run on the CPU. If the session is interactive, release the GPUs between experiments.
-- Parameters:
--   $min_job_ns        threshold, declared in job_gpu_totals
--   $low_use_pct = 25  A job's mean utilization below this is low. A job that the GPU paces stays far above it.
-- Columns:
--   job_key            the job
--   util_pct           mean utilization of the GPUs in use; if some are unknown, the highest that it can be
--   at_most            ' at most' if some GPUs are unknown, else ''
--   work_s             the least sampled time of a GPU while the job worked
--   gpu_hours          the time in which the known GPUs ran no kernel; NULL if none is known
--   priority           'high' from 8 GPU-hours, else 'medium'
WITH used AS (
    SELECT job_key, greatest(weighted_avg(work_util_pct, CASE WHEN known THEN work_s END), max(work_util_pct) FILTER (NOT known)) AS util_pct,
        min(coalesce(work_s, 0)) AS least_s, sum(work_s * (1 - work_util_pct / 100)) FILTER (known) / 3600 AS gpu_hours
    FROM job_gpu_totals
    WHERE NOT unused
    GROUP BY job_key
)
SELECT job_key, util_pct, CASE WHEN all_known THEN '' ELSE ' at most' END AS at_most, least_s AS work_s, gpu_hours,
    CASE WHEN gpu_hours >= 8 THEN 'high' ELSE 'medium' END AS priority
FROM used JOIN judged_jobs USING (job_key) ANTI JOIN uneven_gpus USING (job_key)
WHERE util_pct < $low_use_pct AND 1e9 * least_s >= $min_job_ns AND NOT divided
ORDER BY job_key
