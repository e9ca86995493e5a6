-- Which GPUs did the selected jobs have, or may they have had, and when? If it is not known which GPUs of a host a job had, there is
-- a row for each GPU of the host that neither this job nor another is known to have had meanwhile.
--
-- Reads: allocations_meanwhile, fleet_gpus
-- Parameters:
--   $selected_jobs      the jobs, as a JSON array of objects with job_key and hosts
-- Columns:
--   job_key             the job
--   host                the GPU's host
--   gpu_uuid            the GPU; NULL if nothing is known of the GPUs that the job may have had
--   device              its number
--   model               its model
--   memory_total_bytes  its memory, if known
--   known               whether it is known to have been the job's
--   pool                if not, the host among whose GPUs the job had some; NULL if they may have been on any of its hosts
--   unknown_gpus        how many GPUs of that pool the job had
--   divided             whether the job had only parts of GPUs
--   shared              whether it did, or another job had this known GPU at the same time
--   start_ts            when the job got the GPU
--   end_ts              when it gave it back, or was last known to run
WITH own AS MATERIALIZED (
    SELECT *, CASE WHEN node IS NULL THEN list_transform(hosts, lambda h: raw.node_of(h)) ELSE [node] END AS nodes
    FROM allocations_meanwhile
    JOIN (SELECT unnest(from_json($selected_jobs::VARCHAR, '[{"job_key": "VARCHAR", "hosts": ["VARCHAR"]}]'), max_depth := 2)) USING (job_key)
), own_nodes AS (
    SELECT job_key, gpu_uuid, host AS pool, unnest(nodes) AS node, start_ts, end_ts FROM own
), taken AS MATERIALIZED (
    -- The times of jobs that agents saw are not exact, so a short overlap of two jobs means nothing.
    SELECT DISTINCT own.job_key, node, other.gpu_uuid, other.device, other.job_key <> own.job_key AS by_another
    FROM (SELECT DISTINCT job_key, node, start_ts, end_ts FROM own_nodes) AS own JOIN allocations_meanwhile AS other USING (node)
    WHERE other.gpu_uuid IS NOT NULL AND other.end_ts >= own.start_ts AND other.start_ts <= own.end_ts
        AND (other.job_key = own.job_key OR least(own.end_ts, other.end_ts) - greatest(own.start_ts, other.start_ts) > INTERVAL 2 MINUTE)
), choices AS (
    SELECT job_key, pool, g.*
    FROM (FROM own_nodes WHERE gpu_uuid IS NULL) AS own JOIN fleet_gpus AS g USING (node)
    ANTI JOIN taken AS t ON t.job_key = own.job_key AND t.node = g.node AND (t.gpu_uuid = g.gpu_uuid OR t.device = g.device)
)
SELECT job_key, own.host, gpu_uuid, coalesce(own.device, g.device) AS device, model, memory_total_bytes, true AS known, NULL::VARCHAR AS pool,
    NULL::BIGINT AS unknown_gpus, divided, divided OR (job_key, gpu_uuid) IN (SELECT (job_key, gpu_uuid) FROM taken WHERE by_another) AS shared, start_ts, end_ts
FROM own LEFT JOIN fleet_gpus AS g USING (node, gpu_uuid)
WHERE gpu_uuid IS NOT NULL
UNION ALL
-- Parts of GPUs may all lie in one GPU, and in one that other jobs have too. Nothing follows from the readings then.
SELECT own.job_key, coalesce(own.host, c.host), c.gpu_uuid, c.device, model, memory_total_bytes, false, own.host, gpus, divided, divided, start_ts, end_ts
FROM own LEFT JOIN choices AS c ON c.job_key = own.job_key AND c.pool IS NOT DISTINCT FROM own.host AND NOT divided
WHERE own.gpu_uuid IS NULL
