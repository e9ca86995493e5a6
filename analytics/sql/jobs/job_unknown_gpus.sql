-- What is certain about the GPUs that a job had on a host, if it is not known which they were? Each figure holds for every choice
-- among the GPUs that they may have been.
--
-- Reads: job_gpu_totals
-- Columns:
--   job_key         the job
--   host            the host; NULL if they may have been on any of the job's hosts
--   gpus            how many of the job's GPUs there are unknown
--   model           their model, if the host has only one
--   allocated_s     the job's time on each
--   choices         how many GPUs of which there are samples they may have been
--   judged          whether every GPU that they may have been has enough samples to be judged
--   divided         whether the job had only parts of them
--   unused          how many of them were unused at least
--   unused_s        the least sampled time of such a GPU
--   sampled_pct     the least share of their time that has samples
--   least_util_pct  the lowest that their mean utilization can be; NULL unless judged
--   most_util_pct   the highest that it can be; NULL unless judged
WITH hosts AS (
    -- With fewer choices than GPUs, the host has GPUs of which nothing is known.
    SELECT job_key, pool AS host, any_value(unknown_gpus) AS gpus, count(gpu_uuid) >= gpus AS enough, count(*) FILTER (sampled_s > 0) AS choices,
        CASE WHEN min(model) = max(model) THEN min(model) END AS model, max(allocated_s) AS allocated_s, bool_and(judged) AS all_judged, bool_or(divided) AS divided,
        count(*) FILTER (NOT unused) AS maybe_used, min(sampled_s) FILTER (unused) AS unused_s,
        list(100 * sampled_s / nullif(allocated_s, 0) ORDER BY sampled_s) AS coverages, list(util_pct ORDER BY util_pct) AS utilizations
    FROM job_gpu_totals
    WHERE NOT known
    GROUP BY job_key, pool
)
SELECT job_key, host, gpus, model, allocated_s, choices, enough AND all_judged AS judged, divided,
    CASE WHEN enough THEN greatest(gpus - maybe_used, 0) ELSE 0 END AS unused,
    unused_s, coalesce(CASE WHEN enough THEN list_avg(coverages[:gpus]) END, 0) AS sampled_pct,
    CASE WHEN judged THEN list_avg(utilizations[:gpus]) END AS least_util_pct, CASE WHEN judged THEN list_avg(utilizations[-gpus:]) END AS most_util_pct
FROM hosts
