-- For which jobs can all GPUs be judged? A rule that says something of a whole job reads this file.
--
-- Reads: job_gpu_totals, job_unknown_gpus
-- Columns:
--   job_key    the job
--   gpus       number of its GPUs
--   all_known  whether it is known which they all were
--   all_idle   whether they were all unused
--   divided    whether it had only parts of GPUs. The readings are then those of more than the job had
SELECT job_key, count(*) FILTER (known) + coalesce(any_value(unknown.gpus), 0) AS gpus, bool_and(known) AS all_known, bool_and(unused) AS all_idle,
    bool_or(divided) AS divided
FROM job_gpu_totals
LEFT JOIN (SELECT job_key, sum(gpus) AS gpus, bool_and(judged) AS all_judged FROM job_unknown_gpus GROUP BY job_key) AS unknown USING (job_key)
GROUP BY job_key
HAVING bool_and(judged AND all_judged IS NOT false)
