-- Which GPUs did each job have in the window?
--
-- A MIG profile such as 3g.40gb has 3 of a GPU's 7 slices, or of 4 on an A30 or RTX PRO 6000, or of 2 on an RTX PRO 5000 or 4500.
--
-- Reads: usage_inventory, usage_nodes
-- Parameters:
--   $from_ns   start of the window
--   $to_ns     end of the window
-- Columns:
--   job_key    the job; this column and the other texts are empty if not known
--   user_name  as in jobs
--   account    as in jobs
--   partition  as in jobs
--   running    as in job_gpus
--   host       as in usage_nodes
--   gpu_uuid   the GPU
--   instance   the UUID of the MIG instance
--   model      as in job_gpus
--   gpus       the number of GPUs; a MIG instance is its share of a GPU, if its profile is known
--   is_part    whether the job had MIG instances
--   spread     whether the job's GPUs were spread evenly over its nodes here, because it is not known how many each node gave
--   reserved   whether Slurm gave the job a whole GPU to itself
--   start_ms   start of the allocation, in Unix milliseconds
--   end_ms     its end
WITH allocated AS MATERIALIZED (
    SELECT job_key, job_id, user_name, account, partition, host, gpu_uuid, mig_instance, gpus, start_ts, end_ts, gpu_model, sharing, reserved, running
    FROM job_gpus_between(make_timestamp($from_ns::BIGINT // 1000), make_timestamp($to_ns::BIGINT // 1000))
), records AS (
    -- The view jobs has these too, but takes much longer.
    SELECT job_id, start_ts, arg_max(nodes, ts) AS nodes, arg_max(gpu_type, ts) AS gpu_type
    FROM job_records SEMI JOIN (FROM allocated WHERE host IS NULL OR sharing = 'mig') AS wanted USING (job_id, start_ts)
    GROUP BY ALL
), held AS NOT MATERIALIZED (
    SELECT * EXCLUDE (nodes), CASE WHEN host IS NULL AND gpu_uuid IS NULL THEN string_split(nodes, ',') END AS hosts
    FROM allocated LEFT JOIN records USING (job_id, start_ts)
), placed AS NOT MATERIALIZED (
    SELECT * EXCLUDE (hosts), false AS spread FROM held WHERE hosts IS NULL
    UNION ALL
    SELECT * EXCLUDE (hosts) REPLACE (unnest(hosts) AS host, gpus / len(hosts) AS gpus), true FROM held WHERE hosts IS NOT NULL
), host_names AS (
    SELECT name AS host, coalesce(usage_nodes.host, raw.node_of(name)) AS counted_host
    FROM (SELECT host AS name FROM allocated UNION SELECT unnest(string_split(nodes, ',')) FROM records)
    LEFT JOIN usage_nodes ON node = raw.node_of(name)
), instances AS (
    -- An instance's id is used again after MIG is set up anew, so the one that overlaps the job the most counts.
    SELECT job_key, allocated.gpu_uuid, mig_instance,
        arg_max({uuid: i.gpu_uuid, model: model}, epoch_us(least(last_ts, end_ts)) - epoch_us(greatest(first_ts, start_ts))) AS instance
    FROM allocated JOIN usage_inventory AS i USING (mig_instance)
    WHERE i.parent_uuid = allocated.gpu_uuid AND first_ts <= end_ts AND last_ts >= start_ts
    GROUP BY ALL
), sized AS (
    SELECT *, sharing = 'mig' OR mig_instance IS NOT NULL AS is_part,
        CASE WHEN is_part THEN try_cast(regexp_extract(concat_ws(' ', instance.model, gpu_type), '(\d)g\.\d+gb', 1) AS INTEGER) END AS slices
    FROM placed LEFT JOIN instances USING (job_key, gpu_uuid, mig_instance)
)
SELECT job_key, coalesce(user_name, '') AS user_name, coalesce(account, '') AS account, coalesce(partition, '') AS partition, running,
    coalesce(counted_host, '') AS host, coalesce(gpu_uuid, '') AS gpu_uuid, coalesce(instance.uuid, '') AS instance, coalesce(gpu_model, '') AS model,
    gpus::DOUBLE * CASE
        WHEN slices IS NULL THEN 1
        WHEN regexp_matches(gpu_model, '(?i)(^|[^a-z0-9])(a30|rtx.pro.6000)($|[^0-9])') THEN least(slices / 4, 1)
        WHEN regexp_matches(gpu_model, '(?i)rtx.pro.(5000|4500)') THEN least(slices / 2, 1)
        ELSE least(slices / 7, 1)
    END AS gpus,
    coalesce(is_part, false) AS is_part, spread, reserved AND mig_instance IS NULL AS reserved, epoch_ms(start_ts) AS start_ms, epoch_ms(end_ts) AS end_ms
FROM sized LEFT JOIN host_names USING (host)
