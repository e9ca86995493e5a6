-- The rows of raw.job_spans for $processes, a relation with the columns of gpu_processes. There is one for each hour, so
-- no row spans a gap of more than an hour. A row made from dcgm-exporter's labels has no pid.
SELECT source_id, gpu_uuid, mig_instance, slurm_job, pod, namespace, pod_uid, user_name, name, max(pid) > 0 AS by_process, min(ts) AS first_ts, max(ts) AS last_ts
FROM $processes
WHERE slurm_job IS NOT NULL OR pod IS NOT NULL
GROUP BY source_id, gpu_uuid, mig_instance, slurm_job, pod, namespace, pod_uid, user_name, name, epoch_us(ts) // 3600000000
