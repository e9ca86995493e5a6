-- The views jobs and job_gpus, which docs/reference/tables.md describes and docs/jobs.md explains. spans.go fills in the
-- files that are named with a dollar sign.

-- Slurm and the samples spell a host differently. A node is the name without case, domain and port.
CREATE OR REPLACE MACRO raw.node_of(host) AS
    CASE WHEN host[1] <= '9' AND regexp_matches(host, '^[\d.]+(:\d+)?$') THEN split_part(host, ':', 1) ELSE lower(split_part(split_part(host, ':', 1), '.', 1)) END;

-- Does a text name a job? The id of an array or a heterogeneous job names all its parts.
CREATE OR REPLACE MACRO raw.is_job(text, job_id, raw_job_id, job_key) AS
    text IN (job_id, raw_job_id, job_key) OR starts_with(job_id, text || '_') OR starts_with(job_id, text || '+');

-- A run or a log may have been recorded inside a job, but not a Prometheus's history.
CREATE OR REPLACE VIEW raw.source_nodes WITH (DEFER_BINDING) AS
SELECT source_id, host, raw.node_of(host) AS node, run_id IS NOT NULL AND source_id NOT IN (SELECT source_id FROM raw.sources WHERE kind = 'prometheus') AS in_run
FROM raw.shown;

-- The model of each node whose GPUs are all alike.
CREATE OR REPLACE VIEW raw.node_models WITH (DEFER_BINDING) AS
SELECT node, min(name) AS model
FROM raw.devices JOIN raw.source_nodes USING (source_id)
WHERE parent_uuid IS NULL
GROUP BY node
HAVING min(name) = max(name);

-- One row for each GPU and MIG instance that was sampled on a node. Inside a job, NVML numbers only the job's own GPUs, so
-- the numbers of a run count last.
CREATE OR REPLACE VIEW raw.node_gpus WITH (DEFER_BINDING) AS
SELECT node, gpu_uuid, arg_max(COLUMNS('^(host|device|in_run)$'), (NOT in_run, last_ts, host)), min(first_ts) AS first_ts, max(last_ts) AS last_ts
FROM (FROM raw.gpu_spans UNION ALL BY NAME FROM $gpu_spans) JOIN raw.source_nodes USING (source_id)
GROUP BY node, gpu_uuid;

-- When was each job or pod seen on each GPU?
CREATE OR REPLACE VIEW raw.job_sightings WITH (DEFER_BINDING) AS
SELECT spans.*, host, node
FROM (FROM raw.job_spans UNION ALL BY NAME FROM $job_spans) AS spans JOIN raw.source_nodes USING (source_id);

-- The records, with the last time at which each shows its job as running.
CREATE OR REPLACE VIEW raw.dated_records WITH (DEFER_BINDING) AS
SELECT records.*, greatest(ts, CASE WHEN end_ts IS NULL THEN polled_ts END) AS seen_ts
FROM raw.job_records AS records SEMI JOIN raw.shown USING (source_id)
LEFT JOIN (SELECT source_id, max(ts) AS polled_ts FROM raw.job_polls GROUP BY ALL) USING (source_id);

-- Parsing the long queries takes a tenth of a second. As strings they are parsed when used, and not for each new data folder.
CREATE OR REPLACE VIEW jobs WITH (DEFER_BINDING) AS
WITH records AS NOT MATERIALIZED (FROM raw.dated_records), spans AS (FROM raw.job_sightings)
FROM query($sql$WITH $job_attempts $job_rows$sql$);

CREATE OR REPLACE VIEW job_gpus WITH (DEFER_BINDING) AS
WITH records AS NOT MATERIALIZED (FROM raw.dated_records), spans AS (FROM raw.job_sightings)
FROM query($sql$WITH $job_attempts, $job_gpus$sql$);

-- A view works out all jobs before a filter applies. These give the same rows for the jobs that ran between two times, and
-- read only what bears on those. DuckDB would bind a constant string at once, so an empty part of only_job is added to it.
CREATE OR REPLACE MACRO jobs_between(since, until, only_job := NULL) AS TABLE
WITH wanted AS NOT MATERIALIZED (SELECT since::TIMESTAMP AS wanted_from, until::TIMESTAMP AS wanted_to, only_job::VARCHAR AS wanted_job)
FROM query(concat($sql$WITH $job_scope, $job_attempts $job_rows$sql$, left(only_job::VARCHAR, 0)))
WHERE seen_ts >= since::TIMESTAMP AND start_ts <= until::TIMESTAMP AND (only_job IS NULL OR raw.is_job(only_job::VARCHAR, job_id, raw_job_id, job_key));

CREATE OR REPLACE MACRO job_gpus_between(since, until, only_job := NULL) AS TABLE
WITH wanted AS NOT MATERIALIZED (SELECT since::TIMESTAMP AS wanted_from, until::TIMESTAMP AS wanted_to, only_job::VARCHAR AS wanted_job)
FROM query(concat($sql$WITH $job_scope, $job_attempts, $job_gpus$sql$, left(only_job::VARCHAR, 0)))
WHERE end_ts >= since::TIMESTAMP AND start_ts <= until::TIMESTAMP AND (only_job IS NULL OR raw.is_job(only_job::VARCHAR, job_id, raw_job_id, job_key));
