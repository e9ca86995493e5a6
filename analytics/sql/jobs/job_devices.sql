-- Which GPUs did a job have, and how much did it use each? The readings of a GPU that only may have been the job's are not shown,
-- as they may be those of another user's job.
--
-- Reads: job_gpu_totals, job_unknown_gpus
-- Columns:
--   job_key             the job
--   host                the host
--   device              the GPU's number; NULL for unknown GPUs, which share one row for each host
--   gpu_uuid            the GPU; NULL for unknown GPUs
--   model               its model
--   gpus                how many GPUs the row stands for
--   allocated_s         the job's time on each
--   sampled_pct         the share of that time with samples
--   util_pct            as in job_gpu_totals
--   sm_active_pct       as in job_gpu_totals
--   tensor_active_pct   as in job_gpu_totals
--   power_w             as in job_gpu_totals
--   peak_memory_bytes   as in job_gpu_totals
--   memory_total_bytes  as in job_gpu_totals
--   energy_kwh          the mean power times the sampled time
--   shared              as in job_gpu_totals
--   judged              as in job_gpu_totals or job_unknown_gpus
--   interval_s          as in job_gpu_totals
--   choices             as in job_unknown_gpus
--   least_util_pct      as in job_unknown_gpus
--   most_util_pct       as in job_unknown_gpus
SELECT job_key, host, device, gpu_uuid, model, 1::BIGINT AS gpus, allocated_s, coalesce(round(100 * sampled_s / nullif(allocated_s, 0), 1), 0) AS sampled_pct,
    round(COLUMNS('^(util_pct|.*_active_pct|power_w)$'), 1), peak_memory_bytes, memory_total_bytes, round(job_gpu_totals.power_w * sampled_s / 3.6e6, 4) AS energy_kwh,
    shared, judged, interval_s
FROM job_gpu_totals
WHERE known
UNION ALL BY NAME
SELECT job_key, host, model, gpus, allocated_s, divided AS shared, judged, choices, round(COLUMNS('_pct$'), 1) FROM job_unknown_gpus
ORDER BY job_key, host, device NULLS LAST, gpu_uuid
