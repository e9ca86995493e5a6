-- Which hosts have GPUs that stand unused, with no work and no memory allocated? A GPU on which a job holds memory is left to
-- idle_allocated.
--
-- Every GPU waits between jobs, and many rest at night. So this takes a window of about a day or more, and the hub's own checks,
-- which look at minutes, never alert on it.
--
-- Reads: gpu_minutes, sampled_gpus
-- Only with: untraced samples
-- Summary: {gpu_label} stood unused for {unused_pct} of the time
-- Evidence:
--   {gpu_label} stood unused for {unused_pct} of the time sampled.
--   That is {gpu_hours} GPU-hours of {models}.
-- Total:
--   {cases} hosts have GPUs that stand unused.
--   Those {sum:gpus} GPUs left {sum:gpu_hours} GPU-hours unused.
-- Action:
--   `gpudyno usage --by host` shows whether jobs had them allocated. If none did, check that the host is not drained or reserved,
--   and that jobs can ask for these GPUs; then offer them to others, or switch the host off.
-- Parameters:
--   $min_unused_ns = 72000000000000  The least time for which a GPU must stand unused. This is longer than a night, and fits into
--                                    a report on one day.
--   $min_unused_pct = 75             The share of its sampled time for which a GPU must stand unused. One that works through office
--                                    hours and a little beyond stays below this.
-- Columns:
--   subject                          the host in lower case; if it is not known, the GPU
--   host                             host, if known
--   gpu_uuid                         the GPU, if there is only one
--   gpus                             number of such GPUs
--   gpu_label                        the GPU, or the number of GPUs and their host, as text
--   models                           their models, as text
--   gpu_hours                        the unused time, summed over the GPUs
--   unused_pct                       that time as a share of the time sampled
--   gpu_uuids                        the GPUs, separated by commas, if there are several
--   priority                         'high' from 1,000 GPU-hours, 'medium' from 100, else 'low'
WITH unused AS (
    SELECT gpu, sum(per_sample_s * (samples - working - idle)) AS unused_s, sum(per_sample_s * samples) AS measured_s
    FROM gpu_minutes
    WHERE has_times AND util_pct IS NOT NULL
    GROUP BY gpu
    HAVING unused_s > 0 AND 1e9 * unused_s >= $min_unused_ns AND 100 * unused_s >= $min_unused_pct * measured_s
)
SELECT coalesce(lower(sampled_gpus.host), gpu) AS subject, min(sampled_gpus.host) AS host, CASE WHEN count(*) = 1 THEN min(gpu_uuid) END AS gpu_uuid,
    count(*) AS gpus, CASE WHEN count(*) = 1 THEN min(sampled_gpus.gpu_label) ELSE concat(count(*), ' GPUs on ', min(sampled_gpus.host)) END AS gpu_label,
    coalesce(string_agg(DISTINCT model, ' and ' ORDER BY model), 'an unknown model') AS models,
    sum(unused_s) / 3600 AS gpu_hours, 100 * sum(unused_s) / sum(measured_s) AS unused_pct,
    CASE WHEN count(*) > 1 THEN string_agg(gpu_uuid, ',' ORDER BY gpu_uuid) END AS gpu_uuids,
    CASE WHEN gpu_hours >= 1000 THEN 'high' WHEN gpu_hours >= 100 THEN 'medium' ELSE 'low' END AS priority
FROM unused JOIN sampled_gpus USING (gpu)
GROUP BY subject
ORDER BY sum(unused_s) DESC, subject
