-- The view jobs, which docs/reference/tables.md describes, and the internal views that it shares with job_gpus.sql.
-- spans.go fills in the spans of the rows that are not archived yet.

-- Slurm and the samples spell a host differently. A node is the name without case, domain and port.
CREATE OR REPLACE MACRO raw.node_of(host) AS
    CASE WHEN regexp_matches(host, '^[\d.]+(:\d+)?$') THEN split_part(host, ':', 1) ELSE lower(split_part(split_part(host, ':', 1), '.', 1)) END;

CREATE OR REPLACE VIEW raw.source_nodes WITH (DEFER_BINDING) AS
SELECT source_id, host, raw.node_of(host) AS node, run_id IS NOT NULL AS in_run FROM raw.shown;

-- The model of each node whose GPUs are all alike.
CREATE OR REPLACE VIEW raw.node_models WITH (DEFER_BINDING) AS
SELECT node, min(name) AS model
FROM raw.devices JOIN raw.source_nodes USING (source_id)
WHERE parent_uuid IS NULL
GROUP BY node
HAVING min(name) = max(name);

-- One row for each attempt that Slurm reported. An attempt is identified by its id and start, because not every file has
-- the cluster and the nodes. Those only tell apart two jobs that agree in both.
CREATE OR REPLACE VIEW raw.recorded_jobs WITH (DEFER_BINDING) AS
WITH records AS NOT MATERIALIZED (
    FROM raw.job_records SEMI JOIN raw.shown USING (source_id)
), twins AS (
    SELECT job_id, start_ts, min(cluster) AS first_cluster, min(nodes) AS first_nodes
    FROM records
    GROUP BY ALL
    HAVING min(cluster) <> max(cluster) OR min(nodes) <> max(nodes)
), polls AS (
    SELECT source_id, cluster, max(ts) AS polled_ts FROM raw.job_polls GROUP BY ALL
), ranked AS (
    SELECT records.*, greatest(ts, CASE WHEN end_ts IS NULL THEN polled_ts END) AS seen_ts,
        -- A record of the end outranks any other, in whichever order they arrived.
        epoch_us(seen_ts) + CASE WHEN end_ts IS NULL THEN 0 ELSE 1::BIGINT << 60 END AS rank,
        CASE WHEN twins.job_id IS NOT NULL THEN left(md5(concat(coalesce(cluster, first_cluster), ' ', coalesce(nodes, first_nodes))), 8) END AS twin
    FROM records LEFT JOIN twins USING (job_id, start_ts) LEFT JOIN polls USING (source_id, cluster)
)
SELECT concat_ws('-', replace(job_id, '+', '.'), epoch_us(start_ts) // 1000000, twin) AS job_key, job_id, start_ts, max(end_ts) AS end_ts,
    arg_max(COLUMNS('^(seen_ts|cluster|raw_job_id|sluid|name|user_name|account|partition|state|nodes|gpus|gpu_type|sharing|gpu_indexes)$'), rank)
FROM ranked
GROUP BY job_id, start_ts, twin;

-- When was each job or pod seen on each GPU?
CREATE OR REPLACE VIEW raw.job_sightings WITH (DEFER_BINDING) AS
SELECT spans.*, host, node
FROM (FROM raw.job_spans UNION ALL BY NAME FROM $job_spans) AS spans JOIN raw.source_nodes USING (source_id);

-- views.go fills in job_tables.sql.
CREATE OR REPLACE VIEW jobs WITH (DEFER_BINDING) AS
$job_tables
SELECT job_key, job_id, scheduler, cluster, name, user_name, account, partition, state, start_ts, end_ts, seen_ts, hosts, gpus,
    CASE WHEN sharing = 'mig' THEN coalesce(gpu_type, model) ELSE coalesce(model, gpu_type) END AS gpu_model, sharing, raw_job_id, recorded
FROM attempts LEFT JOIN raw.node_models ON node = raw.node_of(hosts[1]);
