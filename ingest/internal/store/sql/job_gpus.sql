-- The rest of a WITH clause after job_attempts.sql, and the rows of job_gpus.
node_gpus AS MATERIALIZED (
    FROM raw.node_gpus
), job_nodes AS MATERIALIZED (
    SELECT *, raw.node_of(node_name) AS node
    FROM (SELECT job_key, unnest(hosts) AS node_name, len(hosts) AS nodes, gpus, sharing, start_ts, seen_ts FROM attempts WHERE recorded)
), indexed AS MATERIALIZED (
    SELECT job_key, job_id, raw_job_id, sluid, start_ts, seen_ts, node, gpu_uuid, unnest(range(epoch_us(start_ts) // 86400000000, epoch_us(seen_ts) // 86400000000 + 1)) AS day
    FROM (SELECT *, unnest(string_split(gpu_indexes, ',')) AS entry FROM attempts WHERE sharing IS NULL)
    JOIN node_gpus ON node = raw.node_of(split_part(entry, ':', 1)) AND device = try_cast(split_part(entry, ':', 2) AS INTEGER)
    WHERE NOT in_run AND first_ts <= seen_ts AND last_ts >= start_ts
), misnumbered AS (
    -- Slurm's indexes follow gres.conf, which need not agree with NVML. They do not if the job was seen on other GPUs, or another
    -- job on these.
    SELECT job_key, node FROM seen_gpus SEMI JOIN indexed USING (job_key, node) ANTI JOIN indexed USING (job_key, node, gpu_uuid)
    UNION ALL
    SELECT job_key, node
    FROM indexed JOIN (SELECT *, unnest(range(epoch_us(first_ts) // 86400000000, epoch_us(last_ts) // 86400000000 + 1)) AS day FROM sightings) AS seen USING (node, gpu_uuid, day)
    WHERE first_ts < seen_ts - INTERVAL 2 MINUTES AND last_ts > start_ts + INTERVAL 2 MINUTES AND slurm_job NOT IN (job_id, coalesce(raw_job_id, ''), coalesce(sluid, ''))
), trusted AS MATERIALIZED (
    SELECT DISTINCT job_key, node, gpu_uuid FROM indexed ANTI JOIN misnumbered USING (job_key, node)
), evidence AS MATERIALIZED (
    SELECT job_key, node, gpu_uuid, NULL::INTEGER AS mig_instance, 'scheduler' AS known_by FROM trusted
    UNION ALL
    SELECT job_key, node, gpu_uuid, mig_instance, CASE WHEN by_process THEN 'process' ELSE 'label' END FROM seen_gpus ANTI JOIN trusted USING (job_key, node)
), counted AS MATERIALIZED (
    -- If a job was seen on more GPUs than it was given, nothing tells which of them were its own.
    SELECT job_key, coalesce(shown, 0) <= gpus OR sharing IN ('shard', 'mps') IS TRUE AS plausible, gpus - CASE WHEN plausible THEN coalesce(shown, 0) ELSE 0 END AS missing
    FROM attempts LEFT JOIN (SELECT job_key, count(*) AS shown FROM evidence GROUP BY ALL) USING (job_key)
), shown AS MATERIALIZED (
    FROM evidence SEMI JOIN (FROM counted WHERE plausible) USING (job_key)
), job_days AS MATERIALIZED (
    -- Joining on the day spares comparing each job with every other job of its node.
    SELECT job_key, node, start_ts, seen_ts, missing, sharing, unnest(range(epoch_us(start_ts) // 86400000000, epoch_us(seen_ts) // 86400000000 + 1)) AS day
    FROM job_nodes JOIN counted USING (job_key)
), neighbours AS MATERIALIZED (
    SELECT own.job_key, other.job_key AS other_key, other.missing AS other_missing
    FROM (FROM job_days WHERE missing > 0) AS own JOIN job_days AS other USING (node, day)
    WHERE own.start_ts < other.seen_ts AND other.start_ts < own.seen_ts AND own.job_key <> other.job_key
), solvable AS MATERIALIZED (
    FROM job_nodes JOIN (FROM counted WHERE missing > 0) USING (job_key) ANTI JOIN (FROM neighbours WHERE other_missing > 0) USING (job_key)
    WHERE sharing IS NULL
), taken AS (
    SELECT job_key, gpu_uuid FROM shown SEMI JOIN solvable USING (job_key)
    UNION ALL
    SELECT neighbours.job_key, gpu_uuid FROM neighbours JOIN shown ON shown.job_key = other_key
), free AS MATERIALIZED (
    SELECT job_key, node, gpu_uuid, missing
    FROM (FROM solvable JOIN node_gpus USING (node) WHERE first_ts <= seen_ts AND last_ts >= start_ts) ANTI JOIN taken USING (job_key, gpu_uuid)
), solved AS MATERIALIZED (
    -- If as many GPUs are left on a job's nodes as it lacks, they are its own.
    SELECT job_key, CASE WHEN job_key IN (SELECT job_key FROM neighbours) THEN 'elimination' ELSE 'whole node' END AS known_by
    FROM free
    GROUP BY job_key
    HAVING count(*) = min(missing)
), known AS (
    FROM shown UNION ALL BY NAME SELECT job_key, node, gpu_uuid, known_by FROM free JOIN solved USING (job_key)
), unsolved AS MATERIALIZED (
    FROM counted ANTI JOIN solved USING (job_key) WHERE missing > 0
), even_shares AS MATERIALIZED (
    -- sacct gives only the total of a job's nodes. They are taken to have equal shares, unless that cannot be.
    SELECT job_key, node, node_name, CASE WHEN gpus % nodes = 0 THEN gpus // nodes - coalesce(shown, 0) ELSE -1 END AS gpus
    FROM job_nodes SEMI JOIN unsolved USING (job_key) LEFT JOIN (SELECT job_key, node, count(*) AS shown FROM shown GROUP BY ALL) USING (job_key, node)
), even AS MATERIALIZED (
    FROM even_shares ANTI JOIN (FROM even_shares WHERE gpus < 0) USING (job_key) WHERE gpus > 0
), unknown AS (
    FROM even UNION ALL BY NAME SELECT job_key, missing AS gpus FROM unsolved ANTI JOIN even USING (job_key)
), node_hosts AS (
    SELECT node, arg_max(host, (NOT in_run, last_ts, host)) AS host FROM node_gpus GROUP BY node
), gpu_models AS (
    SELECT gpu_uuid, min(name) AS model FROM main.devices GROUP BY gpu_uuid
), seen_nodes AS (
    -- Without a record, a job is known to have had a node only while it was seen there.
    SELECT job_key, node, min(host) AS host, min(first_ts) AS first_ts, max(last_ts) AS last_ts FROM unrecorded GROUP BY ALL
)
SELECT job_key, job_id, coalesce(node_gpus.host, node_hosts.host, seen_nodes.host, node_name) AS host, held.gpu_uuid, device, mig_instance, held.gpus::INTEGER AS gpus,
    coalesce(seen_nodes.first_ts, start_ts) AS start_ts, coalesce(seen_nodes.last_ts, seen_ts) AS end_ts, known_by,
    coalesce(gpu_models.model, node_models.model, gpu_type) AS gpu_model, sharing, raw_job_id, scheduler, user_name, account, partition, attempts.end_ts IS NULL AS running, reserved
FROM (SELECT *, 1 AS gpus FROM known UNION ALL BY NAME FROM unknown) AS held
JOIN attempts USING (job_key)
LEFT JOIN node_gpus USING (node, gpu_uuid)
LEFT JOIN gpu_models USING (gpu_uuid)
LEFT JOIN node_hosts USING (node)
LEFT JOIN raw.node_models USING (node)
LEFT JOIN seen_nodes USING (job_key, node)
