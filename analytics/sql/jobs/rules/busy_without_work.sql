-- Which jobs showed high utilization while their GPUs did almost nothing? A job whose collective waits for a dead rank looks like
-- this until its time limit. Only GPUs that are known to be the job's count.
--
-- Reads: job_gpu_totals
-- Summary: the job's GPUs looked busy but did almost nothing for {hollow_pct} of their time
-- Evidence:
--   For {hollow_pct} of their sampled time, the job's GPUs reported high utilization while {sign}.
--   That is {gpu_hours} GPU-hours.
-- Action:
--   Utilization says only that some kernel ran. Look for a collective that waits for a dead or slow rank, and give collectives a
--   timeout. If the job makes progress, its kernels are too small for this GPU: use larger batches.
-- Parameters:
--   $min_job_ns              threshold, declared in job_gpu_totals
--   $job_hollow_pct = 25     The share of a job's GPU time that must be busy without work. Healthy jobs spend less than this in
--                            collectives.
-- Columns:
--   job_key                  the job
--   hollow_pct               that share
--   sign                     the reading that shows it, as text
--   gpu_hours                that time
--   priority                 'high' from 8 GPU-hours, else 'medium'
SELECT job_key, 100 * sum(hollow_s) / sum(sampled_s) AS hollow_pct,
    CASE WHEN count(sm_active_pct) > 0 THEN 'hardly any of their SMs were active' ELSE 'they drew far less power than GPUs at work' END AS sign,
    sum(hollow_s) / 3600 AS gpu_hours, CASE WHEN gpu_hours >= 8 THEN 'high' ELSE 'medium' END AS priority
FROM job_gpu_totals
WHERE known AND judged AND NOT shared
GROUP BY job_key
HAVING hollow_pct >= $job_hollow_pct AND 1e9 * max(hollow_s) >= $min_job_ns
ORDER BY job_key
