-- The tables records and spans for job_attempts.sql, cut down to what bears on the jobs that the table wanted asks for:
-- all that is stored under the ids of those jobs, and of the jobs that shared a node with them.
all_spans AS MATERIALIZED (
    FROM raw.job_sightings
), stays AS NOT MATERIALIZED (
    -- A job that no record shows as ended may have been seen at any later time.
    SELECT job_id, raw_job_id, sluid, nodes, start_ts, coalesce(end_ts, TIMESTAMP '9999-01-01') AS until_ts FROM (
        FROM raw.job_records WHERE end_ts IS NOT NULL
        UNION ALL
        FROM (FROM raw.job_records WHERE end_ts IS NULL) ANTI JOIN (FROM raw.job_records WHERE end_ts IS NOT NULL) USING (job_id, start_ts, nodes)
    )
), reach AS MATERIALIZED (
    -- For each node, the time in which the wanted jobs had it. A key starts with its job's id.
    SELECT node, min(start_ts) - INTERVAL 1 HOUR AS from_ts, max(until_ts) + INTERVAL 1 HOUR AS to_ts
    FROM (
        SELECT raw.node_of(name) AS node, start_ts, until_ts
        FROM (
            SELECT unnest(coalesce(string_split(nodes, ','), [''])) AS name, start_ts, until_ts
            FROM stays, (SELECT *, nullif(regexp_extract(wanted_job, '^\d+'), '') AS wanted_number FROM wanted)
            WHERE until_ts >= wanted_from AND start_ts <= wanted_to AND (wanted_job IS NULL OR raw_job_id = wanted_job OR starts_with(job_id, wanted_number))
        )
        UNION ALL
        SELECT coalesce(node, ''), first_ts, last_ts
        FROM all_spans, (SELECT *, regexp_replace(wanted_job, '-seen\w{16}$', '') AS wanted_id FROM wanted)
        WHERE last_ts + INTERVAL 1 HOUR >= wanted_from AND first_ts - INTERVAL 1 HOUR <= wanted_to AND (wanted_job IS NULL OR coalesce(slurm_job, pod) = wanted_id)
    )
    GROUP BY node
), ids AS MATERIALIZED (
    SELECT unnest([job_id, raw_job_id, sluid]) AS id
    FROM (
        SELECT *, unnest(coalesce(string_split(nodes, ','), [''])) AS name
        FROM stays
        WHERE until_ts >= (SELECT min(from_ts) FROM reach) AND start_ts <= (SELECT max(to_ts) FROM reach)
    )
    JOIN reach ON node = raw.node_of(name) AND until_ts >= from_ts AND start_ts <= to_ts
    UNION
    SELECT coalesce(slurm_job, pod) FROM all_spans JOIN reach ON reach.node = coalesce(all_spans.node, '') AND last_ts >= from_ts AND first_ts <= to_ts
), records AS MATERIALIZED (
    FROM raw.dated_records WHERE job_id IN (FROM ids)
), spans AS (
    FROM all_spans WHERE coalesce(slurm_job, pod) IN (FROM ids)
)
