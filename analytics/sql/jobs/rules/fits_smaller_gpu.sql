-- Which jobs would fit a smaller GPU? A job must need little of its GPUs' memory, SMs and bandwidth. The rule names only a model that
-- the fleet's own hosts report, and compares it only by its memory, because samples do not say how fast another model is.
--
-- Reads: judged_jobs, job_gpu_totals, fleet_gpus
-- Summary: the job would fit a smaller GPU
-- Evidence:
--   The job allocated at most {peak_bytes} of a GPU's {total_bytes}.
--   In 9 of 10 minutes of its work it kept at most {demand_pct} of a GPU at work.
-- Action:
--   Try the fleet's {smaller_model}, which has {smaller_bytes}, and compare the time of a step.
--   {otherwise}
--   If you stay on this GPU, larger batches would use it better.
-- Parameters:
--   $well_sampled_pct         threshold, declared in job_idle_ends
--   $min_job_ns               threshold, declared in job_gpu_totals
--   $job_hollow_pct           threshold, declared in busy_without_work
--   $small_demand_pct = 25    The most of a GPU's SMs or bandwidth that a job may need to fit a smaller GPU. If the fleet has no
--                             smaller model, its memory must fit into this share too.
--   $memory_margin_pct = 25   How much more memory than its sampled peak a job must get, as a peak can fall between samples.
-- Columns:
--   job_key                   the job
--   peak_bytes                the most memory allocated on one GPU
--   total_bytes               the memory of its GPUs
--   demand_pct                the highest demand_pct of job_gpu_totals
--   smaller_model             the fleet's model with the least memory that is enough, or NULL
--   smaller_bytes             its memory
--   otherwise                 what to do if there is no such model; else NULL
--   priority                  'low'
WITH needs AS (
    SELECT job_key, max(peak_memory_bytes) AS peak_bytes, min(memory_total_bytes) AS total_bytes, max(demand_pct) AS demand_pct,
        peak_bytes * (1 + $memory_margin_pct / 100) AS needed_bytes
    FROM job_gpu_totals JOIN (SELECT job_key, gpus FROM judged_jobs WHERE NOT divided) USING (job_key)
    WHERE NOT unused
    GROUP BY job_key
    -- GPUs that wait in collectives show little demand, whatever the job needs.
    HAVING bool_and(coalesce(100 * sampled_s >= $well_sampled_pct * allocated_s AND 1e9 * work_s >= $min_job_ns AND peak_memory_bytes > 0
        AND memory_total_bytes > 0 AND demand_pct <= $small_demand_pct AND (gpus = 1 OR 100 * hollow_s < $job_hollow_pct * sampled_s), false))
), models AS (
    SELECT model, min(memory_total_bytes) AS bytes FROM fleet_gpus WHERE model IS NOT NULL GROUP BY model
)
SELECT job_key, peak_bytes, total_bytes, demand_pct, model AS smaller_model, bytes AS smaller_bytes,
    CASE WHEN model IS NULL THEN 'No GPU of this fleet is smaller and large enough. Ask for a share of a GPU, or run several such tasks on one.' END AS otherwise,
    'low' AS priority
-- Models of one size differ by a few percent in the memory that they report.
FROM needs LEFT JOIN models ON bytes >= needed_bytes AND bytes <= 0.75 * total_bytes
WHERE model IS NOT NULL OR 100 * needed_bytes <= $small_demand_pct * total_bytes
QUALIFY row_number() OVER (PARTITION BY job_key ORDER BY bytes, model) = 1
ORDER BY job_key
