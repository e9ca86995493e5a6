-- When each GPU was sampled, and when each job or pod was seen on a GPU, for the rows that have moved to the archive.
-- The views about jobs read these small tables instead of the archive. See spans.go.
CREATE TABLE raw.gpu_spans (source_id UUID, gpu_uuid VARCHAR, device INTEGER, first_ts TIMESTAMP, last_ts TIMESTAMP);
CREATE TABLE raw.job_spans (source_id UUID, gpu_uuid VARCHAR, mig_instance INTEGER, slurm_job VARCHAR, pod VARCHAR, namespace VARCHAR, pod_uid VARCHAR,
    user_name VARCHAR, name VARCHAR, by_process BOOLEAN, first_ts TIMESTAMP, last_ts TIMESTAMP);
