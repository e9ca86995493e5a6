-- A checksum of all that bears on the jobs that were last seen before a time. It stays the same while agents sample, and
-- while later jobs start and end. $edge is an hour after that time, because records and sightings are matched with some leeway.
WITH records AS (
    SELECT DISTINCT * EXCLUDE (source_id, arrived) REPLACE (least(seen_ts, $edge) AS seen_ts)
    FROM raw.dated_records
    WHERE job_id IN (SELECT job_id FROM raw.dated_records WHERE seen_ts < $edge)
), sightings AS (
    SELECT * REPLACE (least(last_ts, $edge) AS last_ts) FROM raw.job_sightings WHERE first_ts < $edge
), lasting_jobs AS (
    -- A past job that is seen again becomes one of these. Without a record, a job's row for a node that it has left says
    -- whether the job still runs.
    SELECT * EXCLUDE (state, end_ts, seen_ts), NOT recorded AND len(hosts) > 1 AND end_ts IS NULL FROM temp.lake_jobs WHERE start_ts < $edge
), lasting_gpus AS (
    -- The GPUs that a job is known to have tell which ones its neighbours had.
    SELECT job_key, host, gpu_uuid FROM temp.lake_job_gpus WHERE start_ts < $edge AND known_by NOT IN ('elimination', 'whole node')
), gpus AS (
    SELECT * REPLACE (least(last_ts, $edge) AS last_ts) FROM temp.usage_inventory
)
SELECT [
    $edge::VARCHAR,
    (SELECT sum(hash(r))::VARCHAR FROM records AS r),
    (SELECT sum(hash(r))::VARCHAR FROM sightings AS r),
    (SELECT sum(hash(r))::VARCHAR FROM lasting_jobs AS r),
    (SELECT sum(hash(r))::VARCHAR FROM lasting_gpus AS r),
    (SELECT sum(hash(r))::VARCHAR FROM gpus AS r),
    (SELECT sum(hash(r))::VARCHAR FROM temp.usage_nodes AS r),
    (SELECT sum(hash(r))::VARCHAR FROM raw.node_models AS r)
]::VARCHAR
