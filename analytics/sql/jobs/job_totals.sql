-- How much did each job use the GPUs that are known to have been its own?
--
-- Reads: job_gpu_totals, job_unknown_gpus
-- Columns:
--   job_key           the job
--   unknown_gpus      how many of its GPUs are not known
--   sampled_pct       the share of the known GPUs' time that has samples
--   util_pct          their mean utilization
--   unused_gpu_hours  their sampled time, less the share of it that was utilized
--   energy_kwh        their mean power times their sampled time
SELECT job_key, coalesce(any_value(unknown.gpus), 0)::BIGINT AS unknown_gpus, round(100 * sum(sampled_s) / nullif(sum(allocated_s), 0), 1) AS sampled_pct,
    round(weighted_avg(t.util_pct, sampled_s), 1) AS util_pct, round(sum(sampled_s * (1 - t.util_pct / 100)) / 3600, 3) AS unused_gpu_hours,
    round(sum(power_w * sampled_s) / 3.6e6, 4) AS energy_kwh
FROM (FROM job_gpu_totals WHERE known) AS t
FULL JOIN (SELECT job_key, sum(gpus) AS gpus FROM job_unknown_gpus GROUP BY job_key) AS unknown USING (job_key)
GROUP BY job_key
ORDER BY job_key
