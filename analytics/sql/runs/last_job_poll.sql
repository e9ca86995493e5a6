-- Up to when are a Slurm cluster's jobs stored? There is no row if the cluster has never been polled.
--
-- Parameters:
--   $cluster  the cluster's name
-- Columns:
--   ts        the time of the latest poll
--   cluster   the cluster's name
SELECT strftime(max(ts), '%Y-%m-%dT%H:%M:%S.%fZ') AS ts, cluster FROM job_polls WHERE cluster = $cluster::VARCHAR GROUP BY cluster
