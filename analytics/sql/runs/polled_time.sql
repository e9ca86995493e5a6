-- For which time are a Slurm cluster's jobs stored from polls?
--
-- Parameters:
--   $cluster  the cluster's name
-- Columns:
--   first     the time of the earliest poll; NULL if the cluster has never been polled
--   last      the time of the latest poll, or NULL
SELECT strftime(min(ts), '%Y-%m-%dT%H:%M:%S.%fZ') AS first, strftime(max(ts), '%Y-%m-%dT%H:%M:%S.%fZ') AS last FROM job_polls WHERE cluster = $cluster::VARCHAR
