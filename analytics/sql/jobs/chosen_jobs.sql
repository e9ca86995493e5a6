-- Which attempts of jobs pass a filter? A text that is NULL passes all.
--
-- Parameters:
--   $job_id         a job_id, raw_job_id or job_key, or the id of an array for all its tasks; without it, jobs without GPUs are left out
--   $job_user       the user
--   $job_account    the account or namespace
--   $job_partition  the partition
--   $job_state      the state, in any case
--   $host           one of the job's hosts, in any case, and with or without its domain
--   $since_ns       the job must have run at or after this time
--   $until_ns       the job must have started by this time
--   $max_jobs       the most rows; those that started last are kept
-- Columns:
--   job_key         as in jobs
--   job_id          as in jobs
--   scheduler       as in jobs
--   cluster         as in jobs
--   name            as in jobs
--   user            user_name of jobs
--   account         as in jobs
--   partition       as in jobs
--   state           as in jobs
--   hosts           as in jobs
--   gpus            as in jobs
--   raw_job_id      as in jobs
--   recorded        as in jobs
--   start           start_ts of jobs, in RFC 3339
--   end             end_ts of jobs, in RFC 3339
--   duration_s      from the start to the end, or to the last time at which the job is known to have run
SELECT job_key, job_id, scheduler, cluster, name, user_name AS "user", account, partition, state, coalesce(hosts, []) AS hosts, gpus, raw_job_id, recorded,
    strftime(start_ts, '%Y-%m-%dT%H:%M:%S.%fZ') AS start, strftime(end_ts, '%Y-%m-%dT%H:%M:%S.%fZ') AS "end",
    epoch(coalesce(end_ts, seen_ts) - start_ts) AS duration_s
FROM jobs_between(make_timestamp($since_ns::BIGINT // 1000), make_timestamp($until_ns::BIGINT // 1000), only_job := $job_id::VARCHAR)
WHERE ($job_id::VARCHAR IS NOT NULL OR gpus IS DISTINCT FROM 0)
    AND ($job_user::VARCHAR IS NULL OR user_name = $job_user::VARCHAR)
    AND ($job_account::VARCHAR IS NULL OR account = $job_account::VARCHAR)
    AND ($job_partition::VARCHAR IS NULL OR partition = $job_partition::VARCHAR)
    AND ($job_state::VARCHAR IS NULL OR lower(state) = lower($job_state::VARCHAR))
    AND ($host::VARCHAR IS NULL OR list_contains(list_transform(hosts, lambda h: raw.node_of(h)), raw.node_of($host::VARCHAR)))
ORDER BY start_ts DESC, job_key
LIMIT $max_jobs
