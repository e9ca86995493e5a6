-- In which jobs do the GPUs seem to wait for one of them? Utilization alone cannot tell: a rank that waits in a collective spins at
-- 100%, on a few SMs and at low power. So the rule looks for GPUs that are always busy and all alike, and for one that does much more
-- work than they do for each percent of its utilization.
--
-- That one is either as busy as the others, because it has more work or lower clocks, or less busy, because it waits for its host.
-- A GPU that only has less to do is less busy and does as much less work, and is not reported. Without SM activity, power shows the
-- work. Samples cannot tell ranks from unrelated tasks, so the rule needs three GPUs of one model, and its finding says "seem".
--
-- Reads: judged_jobs, job_gpu_totals
-- Summary: the job's other GPUs seem to wait for {gpu_label}
-- Evidence:
--   The job's other {others} GPUs seem to wait for {gpu_label}. They were {others_util_pct} utilized, as GPUs that wait in a
--   collective are, and it was {util_pct} utilized.
--   Yet their SMs were only {others_sm_pct} active, and its SMs {sm_pct}.
--   Yet they drew only {others_power_w}, and it drew {power_w}.
-- Action:
--   {advice}
--   If the GPUs run unrelated tasks, there is nothing to fix.
-- Parameters:
--   $busy_util_pct        threshold, declared in sample_counts
--   $min_job_ns           threshold, declared in job_gpu_totals
--   $rank_gap_pct = 25    How much more work one GPU must do than any other for the others to count as waiting. They must also be
--                         within this of each other. GPUs of one model differ by about 10% in power.
-- Columns:
--   job_key               the job
--   host                  the host of the GPU that is behind
--   gpu_uuid              that GPU
--   gpu_label             that GPU, as text
--   others                number of other GPUs in use
--   util_pct              its mean utilization while the job worked
--   others_util_pct       that of the others
--   sm_pct                its mean SM activity, or NULL
--   others_sm_pct         that of the others
--   power_w               its mean power, if SM activity was not measured
--   others_power_w        that of the others
--   advice                what to do
--   priority              'high' if the others were held for 8 GPU-hours, else 'medium'
WITH ranks AS (
    SELECT *, bool_and(work_sm_pct IS NOT NULL) OVER job AS metered, CASE WHEN metered THEN 100 * work_sm_pct / work_util_pct ELSE work_power_w END AS effort,
        -- Means can be compared only if they cover about the same time.
        count(*) OVER job >= 3 AND min(model) OVER job IS NOT DISTINCT FROM max(model) OVER job AND min(work_s) OVER job >= 0.9 * max(work_s) OVER job
            AND NOT bool_or(shared) OVER job AS comparable
    FROM job_gpu_totals SEMI JOIN (FROM judged_jobs WHERE all_known) USING (job_key)
    WHERE NOT unused AND work_util_pct > 0
    WINDOW job AS (PARTITION BY job_key)
), compared AS (
    SELECT *, count(*) OVER rest AS others, count(effort) OVER rest = count(*) OVER rest AS all_measured,
        min(effort) OVER rest AS least_effort, max(effort) OVER rest AS most_effort, min(work_util_pct) OVER rest AS least_util_pct,
        avg(work_util_pct) OVER rest AS others_util_pct, avg(work_sm_pct) OVER rest AS others_sm_pct, avg(work_power_w) OVER rest AS others_power_w,
        100 * work_util_pct <= (100 - $rank_gap_pct) * least_util_pct AS starved
    FROM ranks
    WHERE comparable
    WINDOW rest AS (PARTITION BY job_key ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW)
)
SELECT job_key, host, gpu_uuid, gpu_label, others, work_util_pct AS util_pct, others_util_pct,
    CASE WHEN metered THEN work_sm_pct END AS sm_pct, others_sm_pct, CASE WHEN NOT metered THEN work_power_w END AS power_w, others_power_w,
    CASE
        WHEN slowed_s > 0.1 * work_s THEN 'Heat or a power fault lowered the clocks of that GPU. Tell the operators, and run on another host meanwhile.'
        WHEN starved THEN 'That rank waits for its host. Look at what it does and the others do not, such as logging, saving or reading larger files, and at its share of the CPU cores.'
        ELSE 'That rank has more work than the others, or a slower GPU. Look for uneven batches, layers or experts. If other jobs wait for the same GPU, tell the operators.'
    END AS advice,
    CASE WHEN others * work_s >= 8 * 3600 THEN 'high' ELSE 'medium' END AS priority
FROM compared
WHERE all_measured AND 1e9 * work_s >= $min_job_ns AND least_util_pct >= $busy_util_pct AND 100 * most_effort < (100 + $rank_gap_pct) * least_effort
    -- Power does not fall to zero with utilization, so it is not divided by it. A starved rank draws nearly as much as those that wait.
    AND (100 * effort >= (100 + $rank_gap_pct) * most_effort OR NOT metered AND starved AND effort >= 0.9 * others_power_w)
ORDER BY job_key
