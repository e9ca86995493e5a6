-- Part of a WITH clause, after the tables records and spans. It merges Slurm's records of each attempt, and matches what was
-- seen on the GPUs to them. It ends with attempts, which has a row for each row of jobs, and seen_gpus.
irregular AS (
    -- Nearly all ids have one attempt, on which their records agree. The others get a closer look.
    SELECT coalesce(raw_job_id, job_id) AS number
    FROM records
    GROUP BY number
    HAVING min(start_ts) <> max(start_ts) OR min(hash(job_id)) <> max(hash(job_id))
        OR min(hash(cluster)) FILTER (cluster IS NOT NULL) <> max(hash(cluster)) FILTER (cluster IS NOT NULL)
        OR min(hash(nodes)) FILTER (nodes IS NOT NULL) <> max(hash(nodes)) FILTER (nodes IS NOT NULL)
), versions AS (
    -- Not every file has the cluster and the nodes, so those only tell jobs apart where both are known.
    SELECT number, job_id, start_ts, cluster, nodes, max(seen_ts) AS seen_ts,
        coalesce(nodes, min(nodes) OVER (PARTITION BY number, start_ts)) AS place
    FROM (SELECT *, coalesce(raw_job_id, job_id) AS number FROM records) SEMI JOIN irregular USING (number)
    GROUP BY number, job_id, start_ts, cluster, nodes
), placed AS (
    SELECT *, concat(coalesce(cluster, min(cluster) OVER (PARTITION BY number, place)), ' ', place) AS site FROM versions
), overlapping AS (
    -- Records that overlap in time are of one attempt. sacct --truncate moves a job's start to that of its window.
    SELECT *, start_ts >= max(seen_ts) OVER (PARTITION BY number, site ORDER BY start_ts RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW EXCLUDE GROUP) AS is_new
    FROM placed
), started AS (
    SELECT *, max(CASE WHEN is_new IS NOT FALSE THEN start_ts END) OVER (PARTITION BY number, site ORDER BY start_ts) AS first_start_ts FROM overlapping
), corrections AS (
    SELECT number, job_id, start_ts, cluster, nodes, first_start_ts,
        coalesce(min(nullif(job_id, number)) OVER (PARTITION BY number, site, first_start_ts), number) AS shown_id,
        CASE WHEN count(DISTINCT site) OVER (PARTITION BY number, first_start_ts) > 1 THEN left(md5(site), 8) END AS twin
    FROM started
), corrected AS (
    SELECT r.* REPLACE (coalesce(shown_id, r.job_id) AS job_id, coalesce(first_start_ts, r.start_ts) AS start_ts), twin,
        -- A record of the end outranks any other, in whichever order they arrived.
        epoch_us(seen_ts) + CASE WHEN end_ts IS NULL THEN 0 ELSE 1::BIGINT << 60 END AS rank
    FROM records AS r LEFT JOIN corrections AS c ON c.number = coalesce(r.raw_job_id, r.job_id) AND c.job_id = r.job_id AND c.start_ts = r.start_ts
        AND c.cluster IS NOT DISTINCT FROM r.cluster AND c.nodes IS NOT DISTINCT FROM r.nodes
), recorded AS MATERIALIZED (
    SELECT concat_ws('-', replace(job_id, '+', '.'), epoch_us(start_ts) // 1000000, twin) AS job_key, job_id, start_ts, max(end_ts) AS end_ts,
        arg_max(COLUMNS('^(seen_ts|cluster|raw_job_id|sluid|name|user_name|account|partition|state|nodes|gpus|gpu_type|sharing|gpu_indexes)$'), rank)
    FROM corrected
    GROUP BY job_id, start_ts, twin
), sightings AS MATERIALIZED (
    SELECT row_number() OVER () AS sighting, * FROM spans
), superseded AS (
    -- Without --duplicates, sacct shows only a job's last attempt, so the end of an earlier one may never be reported.
    SELECT earlier.job_key, min(later.start_ts) AS next_start_ts
    FROM recorded AS earlier JOIN recorded AS later USING (job_id)
    WHERE earlier.end_ts IS NULL AND later.start_ts > earlier.start_ts AND (earlier.cluster = later.cluster) IS NOT FALSE
    GROUP BY ALL
), recorded_nodes AS MATERIALIZED (
    SELECT job_key, job_id, raw_job_id, sluid, user_name, start_ts, coalesce(end_ts, next_start_ts, TIMESTAMP '9999-01-01') AS until_ts, raw.node_of(name) AS node
    FROM (SELECT * EXCLUDE (name), unnest(coalesce(string_split(nodes, ','), [NULL])) AS name FROM recorded) LEFT JOIN superseded USING (job_key)
), matched_by_id AS MATERIALIZED (
    -- Clocks differ, and a label outlives its job until the next scrape. So a sighting within ten minutes of an attempt is
    -- no job of its own. It counts as one of the attempt's GPUs only if it is more than the tail of an earlier attempt.
    SELECT sighting, job_key, first_ts < until_ts AND (first_ts >= start_ts OR last_ts > start_ts + INTERVAL 1 MINUTE) AS counts
    FROM sightings
    JOIN (SELECT *, unnest([raw_job_id, nullif(job_id, raw_job_id), sluid]) AS slurm_job FROM recorded_nodes) AS ids USING (slurm_job)
    WHERE (ids.node = sightings.node) IS NOT FALSE AND first_ts < until_ts + INTERVAL 10 MINUTES AND last_ts > start_ts - INTERVAL 10 MINUTES
), matched_by_time AS (
    -- The processes of an array's task have a number of their own, which a file without JobIDRaw lacks.
    SELECT sighting, min(job_key) AS job_key, count(*) = 1 AS counts
    FROM (FROM sightings ANTI JOIN matched_by_id USING (sighting)) AS seen
    JOIN (FROM recorded_nodes WHERE raw_job_id IS NULL) AS task USING (node)
    WHERE first_ts > start_ts - INTERVAL 1 MINUTE AND first_ts < until_ts AND last_ts < until_ts + INTERVAL 2 MINUTES
        AND try_cast(slurm_job AS BIGINT) >= try_cast(split_part(job_id, '_', 1) AS BIGINT) AND (seen.user_name = task.user_name) IS NOT FALSE
    GROUP BY sighting
), matched AS MATERIALIZED (
    FROM matched_by_id UNION ALL FROM matched_by_time
), strays AS MATERIALIZED (
    FROM sightings ANTI JOIN matched USING (sighting)
), stretches AS (
    SELECT sighting, slurm_job, gpu_uuid, first_ts, sighting NOT IN (SELECT sighting FROM strays) AS is_matched,
        first_ts > INTERVAL 1 HOUR + max(last_ts) OVER (PARTITION BY slurm_job, gpu_uuid ORDER BY first_ts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS follows_gap
    FROM sightings SEMI JOIN strays USING (slurm_job, gpu_uuid)
), lingering AS (
    -- A label or a process that outlives its job by hours is no job of its own either.
    SELECT sighting
    FROM (SELECT *, count(nullif(follows_gap, false)) OVER (PARTITION BY slurm_job, gpu_uuid ORDER BY first_ts) AS stretch FROM stretches)
    QUALIFY bool_or(is_matched) OVER (PARTITION BY slurm_job, gpu_uuid, stretch)
), scrapes AS (
    SELECT source_id, to_microseconds(least(max(try_cast(metadata->>'interval_ns' AS BIGINT)) // 1000, 3600000000)) AS step
    FROM raw.sources
    WHERE kind IN ('prometheus', 'remote_write') AND try_cast(metadata->>'interval_ns' AS BIGINT) > 0
    GROUP BY source_id
), unmatched AS (
    -- A Slurm job may span nodes. A pod cannot, and a later pod may have its name.
    SELECT *, CASE WHEN slurm_job IS NULL THEN concat_ws(' ', 'pod', namespace, pod, node) ELSE slurm_job END AS identity,
        first_ts > INTERVAL 1 HOUR + max(last_ts) OVER (PARTITION BY identity ORDER BY first_ts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS follows_gap
    FROM strays ANTI JOIN lingering USING (sighting)
), unrecorded AS MATERIALIZED (
    -- Without a record, an hour in which a job was not seen ends its attempt. A label stands for the time until the next scrape.
    SELECT * EXCLUDE (step) REPLACE (coalesce(last_ts + step, last_ts) AS last_ts), concat(regexp_replace(coalesce(slurm_job, pod), '[^\w.-]', '_', 'g'), '-seen', left(md5(concat(identity, ' ',
        max(CASE WHEN follows_gap IS NOT FALSE THEN first_ts END) OVER (PARTITION BY identity ORDER BY first_ts))), 16)) AS job_key
    FROM unmatched LEFT JOIN scrapes USING (source_id)
), seen_gpus AS MATERIALIZED (
    SELECT job_key, node, gpu_uuid, mig_instance, min(host) AS host, bool_or(by_process) AS by_process, min(first_ts) AS first_ts, max(last_ts) AS last_ts
    FROM (FROM sightings JOIN (FROM matched WHERE counts) USING (sighting) UNION ALL BY NAME FROM unrecorded)
    GROUP BY ALL
), seen_jobs AS (
    SELECT job_key, count(*)::INTEGER AS seen_count, max(last_ts) AS last_ts FROM seen_gpus GROUP BY ALL
), attempts AS MATERIALIZED (
    SELECT job_key, job_id, 'slurm' AS scheduler, cluster, name, user_name, account, partition,
        CASE WHEN next_start_ts IS NULL THEN state ELSE 'UNKNOWN' END AS state, start_ts,
        coalesce(recorded.end_ts, least(next_start_ts, greatest(recorded.seen_ts, last_ts))) AS seen_ts,
        CASE WHEN next_start_ts IS NULL THEN recorded.end_ts ELSE least(next_start_ts, greatest(recorded.seen_ts, last_ts)) END AS end_ts,
        string_split(nodes, ',') AS hosts, coalesce(gpus, seen_count) AS gpus, gpu_type, sharing, raw_job_id, sluid, gpu_indexes, true AS recorded,
        recorded.gpus IS NOT NULL AND sharing IS NULL AS reserved
    FROM recorded LEFT JOIN superseded USING (job_key) LEFT JOIN seen_jobs USING (job_key)
    UNION ALL BY NAME
    -- Agents list processes every 10 seconds, and Prometheus takes a series as ended after 5 minutes.
    SELECT *, CASE WHEN seen_ts < now()::TIMESTAMP - INTERVAL 5 MINUTES THEN seen_ts END AS end_ts, CASE WHEN end_ts IS NULL THEN 'RUNNING' ELSE 'UNKNOWN' END AS state
    FROM (
        SELECT job_key, min(coalesce(slurm_job, pod)) AS job_id, min(slurm_job) AS raw_job_id, CASE WHEN min(slurm_job) IS NULL THEN 'kubernetes' ELSE 'slurm' END AS scheduler,
            min(name) AS name, min(user_name) AS user_name, CASE WHEN min(slurm_job) IS NULL THEN min(namespace) END AS account,
            min(first_ts) AS start_ts, max(last_ts) AS seen_ts, list_sort(list(DISTINCT host) FILTER (host IS NOT NULL)) AS hosts,
            count(DISTINCT (gpu_uuid, mig_instance))::INTEGER AS gpus, CASE WHEN count(mig_instance) > 0 THEN 'mig' END AS sharing, false AS recorded, false AS reserved
        FROM unrecorded
        GROUP BY job_key
    )
)
