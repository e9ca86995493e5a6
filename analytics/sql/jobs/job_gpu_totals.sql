-- How much was each GPU of job_choices used, over the whole job and while the job worked?
--
-- Reads: job_choices, job_minutes, job_work
-- Parameters:
--   $min_job_ns = 600000000000        The least time for which a job must have had a GPU to be judged. Starting a program can take minutes.
--   $min_readings = 3                 The fewest minutes with a sample on which a GPU is judged. A sample is of one moment, however long the
--                                     interval is.
--   $min_sampled_pct = 50             The share of a job's time on a GPU that must have samples for the GPU to be judged.
--   $enough_sampled_ns = 21600000000000  Sampled time from which a GPU is judged, whatever its share of the job.
--   $unused_pct = 1                   A GPU that works for less than this share of its sampled time is unused. Creating a CUDA
--                                     context shows as a moment of work. One that works for $min_job_ns in all is never unused.
-- Columns:
--   job_key                           as in job_choices
--   host                              as in job_choices
--   gpu_uuid                          as in job_choices
--   device                            as in job_choices
--   gpu_label                         the GPU and its host, as text
--   model                             as in job_choices
--   known                             as in job_choices
--   pool                              as in job_choices
--   unknown_gpus                      as in job_choices
--   start_ts                          as in job_choices
--   end_ts                            as in job_choices
--   shared                            as in job_choices
--   divided                           as in job_choices
--   allocated_s                       the job's time on the GPU
--   sampled_s                         the part of that time with samples
--   util_pct                          mean utilization
--   sm_active_pct                     mean SM activity
--   tensor_active_pct                 mean activity of the tensor cores
--   power_w                           mean power
--   peak_memory_bytes                 the most memory that was allocated
--   memory_total_bytes                installed memory
--   interval_s                        the longest time that one row of job_minutes stands for
--   hollow_s                          time in which the GPU was busy and did almost nothing
--   slowed_s                          time in which a fault lowered its clocks
--   judged                            whether it has enough samples to be judged
--   unused                            whether it was judged, and did next to no work
--   idle_before_s                     sampled time without work before the job's work began
--   idle_after_s                      the same, after the job's work ended
--   work_s                            sampled time between the beginning and the end of the job's work
--   work_util_pct                     mean utilization in that time
--   work_sm_pct                       mean SM activity in that time
--   work_power_w                      mean power in that time
--   demand_pct                        the share of the GPU's SMs or bandwidth that was enough in 9 of 10 minutes of that time;
--                                     utilization stands in where SM activity is not measured, as it is never lower
WITH totals AS (
    SELECT job_key, gpu_uuid, sum(sampled_s) AS sampled_s, sum(judged_s) AS judged_s, sum(working_s) AS working_s, count(judged_s) AS readings,
        weighted_avg(COLUMNS('^(util_pct|(sm|tensor)_active_pct|power_w)$'), judged_s),
        max(memory_bytes) AS peak_memory_bytes, max(memory_total_bytes) AS sampled_total_bytes, max(sampled_s) AS interval_s,
        sum(hollow_s) AS hollow_s, sum(slowed_s) AS slowed_s,
        sum(judged_s - working_s) FILTER (minute < began) AS idle_before_s, sum(judged_s - working_s) FILTER (minute >= ended) AS idle_after_s,
        sum(work_s) AS work_s, weighted_avg(util_pct, work_s) AS work_util_pct, weighted_avg(sm_active_pct, work_s) AS work_sm_pct,
        weighted_avg(power_w, work_s) AS work_power_w,
        quantile_disc(greatest(coalesce(sm_active_pct, util_pct), dram_active_pct), 0.9) FILTER (work_s > 0) AS demand_pct
    FROM (SELECT *, CASE WHEN minute >= began AND minute < ended THEN judged_s END AS work_s FROM job_minutes LEFT JOIN job_work USING (job_key))
    GROUP BY job_key, gpu_uuid
)
SELECT job_key, host, gpu_uuid, device, concat('GPU ', coalesce(device::VARCHAR, gpu_uuid), ' on ', host) AS gpu_label, model, known, pool, unknown_gpus,
    start_ts, end_ts, shared, divided, epoch(end_ts - start_ts) AS allocated_s, coalesce(sampled_s, 0) AS sampled_s,
    util_pct, sm_active_pct, tensor_active_pct, power_w, peak_memory_bytes, coalesce(sampled_total_bytes, memory_total_bytes) AS memory_total_bytes, interval_s, hollow_s, slowed_s,
    coalesce(1e9 * allocated_s >= $min_job_ns AND readings >= $min_readings
        AND (100 * judged_s >= $min_sampled_pct * allocated_s OR 1e9 * judged_s >= $enough_sampled_ns), false) AS judged,
    judged AND 100 * working_s < $unused_pct * judged_s AND 1e9 * working_s < $min_job_ns AS unused,
    coalesce(idle_before_s, 0) AS idle_before_s, coalesce(idle_after_s, 0) AS idle_after_s, work_s, work_util_pct, work_sm_pct, work_power_w, demand_pct
FROM job_choices LEFT JOIN totals USING (job_key, gpu_uuid)
-- Of the GPUs that have had the same number on a host, as before and after a repair, only one was there during the job.
QUALIFY known OR device IS NULL OR row_number() OVER (PARTITION BY job_key, host, device ORDER BY known DESC, totals.sampled_s DESC NULLS LAST, gpu_uuid) = 1
