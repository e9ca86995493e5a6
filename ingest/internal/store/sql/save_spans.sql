-- Adds new spans to raw.gpu_spans and raw.job_spans, and drops those of sources that are no longer visible.
CREATE OR REPLACE TABLE raw.gpu_spans AS
SELECT source_id, gpu_uuid, device, min(first_ts) AS first_ts, max(last_ts) AS last_ts
FROM (FROM raw.gpu_spans UNION ALL BY NAME FROM $gpu_spans) SEMI JOIN raw.shown USING (source_id)
GROUP BY ALL;

-- A job's spans on a GPU are joined if at most an hour lies between them. Only those that end near or after the first new
-- one are rewritten.
CREATE TEMP TABLE changed_spans AS FROM $job_spans SEMI JOIN raw.shown USING (source_id);
CREATE TEMP TABLE changed_since AS SELECT source_id, min(first_ts) - INTERVAL 1 HOUR AS since FROM changed_spans GROUP BY ALL;
INSERT INTO changed_spans BY NAME SELECT job_spans.* FROM raw.job_spans JOIN changed_since USING (source_id) WHERE last_ts >= since;
DELETE FROM raw.job_spans USING changed_since WHERE job_spans.source_id = changed_since.source_id AND last_ts >= since;
DELETE FROM raw.job_spans WHERE source_id NOT IN (SELECT source_id FROM raw.shown);

INSERT INTO raw.job_spans BY NAME
WITH marked AS (
    SELECT *, first_ts > INTERVAL 1 HOUR + max(last_ts) OVER (PARTITION BY source_id, gpu_uuid, mig_instance, slurm_job, pod, namespace, pod_uid
        ORDER BY first_ts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS follows_gap
    FROM changed_spans
), numbered AS (
    SELECT *, count(nullif(follows_gap, false)) OVER (PARTITION BY source_id, gpu_uuid, mig_instance, slurm_job, pod, namespace, pod_uid ORDER BY first_ts) AS span
    FROM marked
)
SELECT source_id, gpu_uuid, mig_instance, slurm_job, pod, namespace, pod_uid,
    min(user_name) AS user_name, min(name) AS name, bool_or(by_process) AS by_process, min(first_ts) AS first_ts, max(last_ts) AS last_ts
FROM numbered
GROUP BY source_id, gpu_uuid, mig_instance, slurm_job, pod, namespace, pod_uid, span;

DROP TABLE changed_spans;
DROP TABLE changed_since
