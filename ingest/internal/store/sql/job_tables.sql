-- The start of the WITH clause of the views jobs and job_gpus. It matches what was seen on the GPUs to Slurm's records,
-- and ends with two tables: attempts, with a row for each row of jobs, and seen_gpus, with the GPUs that each was seen on.
WITH recorded AS MATERIALIZED (
    FROM raw.recorded_jobs
), sightings AS MATERIALIZED (
    SELECT row_number() OVER () AS sighting, * FROM raw.job_sightings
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
), unmatched AS (
    -- A Slurm job may span nodes. A pod cannot, and a later pod may have its name.
    SELECT *, CASE WHEN slurm_job IS NULL THEN concat_ws(' ', 'pod', namespace, pod, node) ELSE slurm_job END AS identity,
        first_ts > INTERVAL 1 HOUR + max(last_ts) OVER (PARTITION BY identity ORDER BY first_ts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS follows_gap
    FROM sightings ANTI JOIN matched USING (sighting)
), unrecorded AS MATERIALIZED (
    -- Without a record, an hour in which a job was not seen ends its attempt.
    SELECT *, 'seen-' || left(md5(concat(identity, ' ',
        max(CASE WHEN follows_gap IS NOT FALSE THEN first_ts END) OVER (PARTITION BY identity ORDER BY first_ts))), 16) AS job_key
    FROM unmatched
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
        string_split(nodes, ',') AS hosts, coalesce(gpus, seen_count) AS gpus, gpu_type, sharing, raw_job_id, gpu_indexes, true AS recorded
    FROM recorded LEFT JOIN superseded USING (job_key) LEFT JOIN seen_jobs USING (job_key)
    UNION ALL BY NAME
    -- Agents list processes every 10 seconds, and Prometheus takes a series as ended after 5 minutes.
    SELECT *, CASE WHEN seen_ts < now()::TIMESTAMP - INTERVAL 5 MINUTES THEN seen_ts END AS end_ts, CASE WHEN end_ts IS NULL THEN 'RUNNING' ELSE 'UNKNOWN' END AS state
    FROM (
        SELECT job_key, min(coalesce(slurm_job, pod)) AS job_id, min(slurm_job) AS raw_job_id, CASE WHEN min(slurm_job) IS NULL THEN 'kubernetes' ELSE 'slurm' END AS scheduler,
            min(name) AS name, min(user_name) AS user_name, CASE WHEN min(slurm_job) IS NULL THEN min(namespace) END AS account,
            min(first_ts) AS start_ts, max(last_ts) AS seen_ts, list_sort(list(DISTINCT host) FILTER (host IS NOT NULL)) AS hosts,
            count(DISTINCT (gpu_uuid, mig_instance))::INTEGER AS gpus, CASE WHEN count(mig_instance) > 0 THEN 'mig' END AS sharing, false AS recorded
        FROM unrecorded
        GROUP BY job_key
    )
)
