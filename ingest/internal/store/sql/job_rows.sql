-- The rows of jobs, after job_attempts.sql.
SELECT job_key, job_id, scheduler, cluster, name, user_name, account, partition, state, start_ts, end_ts, seen_ts, hosts, gpus,
    CASE WHEN sharing = 'mig' THEN coalesce(gpu_type, model) ELSE coalesce(model, gpu_type) END AS gpu_model, sharing, raw_job_id, recorded
FROM attempts LEFT JOIN raw.node_models ON node = raw.node_of(hosts[1])
