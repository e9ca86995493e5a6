-- From when to when did each job work on its GPUs? A GPU that may have been the job's counts too, so the job did no work outside
-- this time, whichever GPUs it had.
--
-- A program may touch a GPU for a moment, as when it loads a model and then prepares its data for hours. So work begins with a GPU's
-- third minute of work, or with an earlier one that the third follows closely. It ends in the same way.
--
-- Reads: job_minutes
-- Columns:
--   job_key  the job
--   began    the first minute of work
--   ended    the end of the minutes that the last sample of work stands for
WITH edges AS (
    SELECT job_key, min(minute, 3) AS firsts, max(minute, 3) AS lasts, to_seconds(2 * greatest(max(judged_s), 60) + 30) AS closely,
        to_minutes(greatest(floor(median(judged_s) / 60), 1)::BIGINT) AS step
    FROM job_minutes
    WHERE working_s > 0
    GROUP BY job_key, gpu_uuid
)
SELECT job_key, min(list_min(list_filter(firsts, lambda m: m >= firsts[-1] - closely))) AS began,
    max(list_max(list_filter(lasts, lambda m: m <= lasts[-1] + closely)) + step) AS ended
FROM edges
GROUP BY job_key
