-- Which users and jobs hold GPU memory without using the GPU? A GPU's idle time is divided among its jobs in proportion to their
-- memory.
--
-- Every job pauses now and then. So idle time counts only if it is a large share of the time for which the job held the GPU, or if
-- its wholly idle minutes add up to a long time.
--
-- On a GPU that is paired with a Grace CPU, memory stays in use after its process has ended (see nvmlDeviceGetMemoryInfo in
-- nvml.h). Such a GPU counts as held only if a process is listed on it.
--
-- The scheduler's records supply the user of a job whose processes do not name one, and the job on a GPU without listed processes.
--
-- Reads: gpu_minutes, sampled_gpus, gpu_owners
-- Only with: untraced samples
-- Summary: {holder} holds {gpu_label} idle
-- Evidence:
--   {holder} held {gpu_label} idle for {idle_pct} of the time, with up to {held_bytes} allocated.
--   That is {gpu_hours} GPU-hours.
-- Total:
--   {cases} jobs or processes left GPUs idle.
--   They lost {sum:gpu_hours} GPU-hours in all.
-- Action:
--   Ask the owner to release the GPUs. Look for a notebook left open, a job that hangs, or a job that asked for more GPUs than it
--   uses.
-- Parameters:
--   $since_ns                      start of the fleet's window; NULL in a report on runs
--   $rollup_cutoff_ns              see rollup_cutoff; NULL to read only raw rows
--   $min_idle_pct = 25             The share of its time on a GPU that a job must leave idle. Loading and checkpoints take less
--                                  than this in a healthy job.
--   $min_idle_ns = 5000000000      The least total time for which a job must leave a GPU idle. Creating a CUDA context takes less.
--   $long_idle_ns = 1800000000000  If a job's wholly idle minutes add up to this, it is reported whatever their share.
-- Columns:
--   subject                        the user and job; if no processes are known, the GPU
--   host                           host, if there is only one
--   gpu_uuid                       the GPU, if there is only one
--   user_name                      as in gpu_processes
--   job                            the Slurm job, pod, container or process, as text
--   holder                         the job and its user, as text
--   gpus                           number of GPUs
--   gpu_label                      the GPU, or the number of GPUs and their hosts, as text
--   gpu_hours                      the idle time, summed over the GPUs; NULL for a log without times
--   idle_pct                       the idle time as a share of the time for which the GPUs were held
--   held_bytes                     the most memory held on one GPU
--   gpu_uuids                      the GPUs, separated by commas, if there are several
--   shares                         for each GPU, its id and the seconds for which it was idle and held
--   priority                       'high' from 8 GPU-hours, 'medium' from 10 GPU-minutes, else 'low'
WITH held_minutes AS (
    SELECT gpu, source_id, gpu_uuid, minute, per_sample_s * held AS held_s, per_sample_s * idle AS idle_s, idle = samples AS wholly_idle, held_bytes
    FROM gpu_minutes
    WHERE held > 0 AND gpu IN (SELECT gpu FROM gpu_minutes GROUP BY gpu
        HAVING 1e9 * sum(per_sample_s * idle) >= least($min_idle_ns, $long_idle_ns) AND sum(idle) > 0)
), processes AS (
    SELECT gpu_uuid, epoch_us(ts) // 60000000 AS minute, host, pid, name, user_name, slurm_job, namespace, pod, pod_uid, container,
        max(memory_bytes) AS bytes
    FROM (
        FROM gpu_processes WHERE $rollup_cutoff_ns::BIGINT IS NULL OR arrived > make_timestamp($rollup_cutoff_ns::BIGINT // 1000)
        UNION ALL BY NAME
        SELECT * RENAME (minute AS ts) FROM process_minutes WHERE archived AND $rollup_cutoff_ns::BIGINT IS NOT NULL
    )
    WHERE gpu_uuid IN (SELECT gpu_uuid FROM held_minutes) AND ts >= (SELECT make_timestamp(60000000 * min(minute)) FROM held_minutes)
        AND ($since_ns::BIGINT IS NULL OR arrived >= make_timestamp($since_ns::BIGINT // 1000 - 60000000))
    GROUP BY ALL
), job_shares AS (
    SELECT p.gpu_uuid, minute, coalesce(o.user_name, p.user_name) AS user_name,
        coalesce(o.job, 'Slurm job ' || slurm_job, concat('pod ', namespace || '/') || pod, 'pod ' || pod_uid,
            'container ' || left(container, 12), concat('process ', pid, ' (' || name || ')', ' on ' || host)) AS job,
        sum(bytes) AS bytes, greatest(sum(bytes), 1) / sum(greatest(sum(bytes), 1)) OVER (PARTITION BY p.gpu_uuid, minute) AS share
    FROM processes AS p
    LEFT JOIN (SELECT *, unnest([job_id, nullif(raw_job_id, job_id)]) AS id FROM gpu_owners) AS o
        ON o.gpu_uuid = p.gpu_uuid AND id = slurm_job AND minute BETWEEN epoch(start_ts)::BIGINT // 60 AND epoch(end_ts)::BIGINT // 60
    GROUP BY 1, 2, 3, 4
), holders AS (
    SELECT m.*, coalesce(s.user_name, o.user_name) AS user_name, coalesce(s.job, o.job) AS job, bytes, share, s.job IS NOT NULL AS listed
    FROM held_minutes AS m LEFT JOIN job_shares AS s USING (gpu_uuid, minute)
    LEFT JOIN (FROM gpu_owners WHERE whole AND gpu_uuid NOT IN (SELECT gpu_uuid FROM job_shares)) AS o
        ON o.gpu_uuid = m.gpu_uuid AND 60 * minute + 30 >= epoch(start_ts) AND 60 * minute + 30 < epoch(end_ts)
    -- Processes are listed less often than samples are taken, so a minute at the edge of the window may have none. Skip such a
    -- minute, unless no process is known on the GPU at all.
    WHERE listed OR gpu NOT IN (SELECT gpu_uuid FROM job_shares)
), idle_by_job AS (
    SELECT gpu, user_name, job, sum(coalesce(share, 1) * idle_s) AS lost_s, sum(coalesce(share, 1) * held_s) AS job_held_s,
        max(coalesce(bytes, held_bytes)) AS held_bytes, bool_or(listed) AS listed
    FROM holders
    GROUP BY ALL
    HAVING 1e9 * lost_s >= $min_idle_ns AND 100 * lost_s >= $min_idle_pct * job_held_s
        OR 1e9 * sum(coalesce(share, 1) * idle_s) FILTER (wholly_idle) >= $long_idle_ns
)
SELECT coalesce(nullif(concat(user_name || ', ', job), ''), gpu) AS subject,
    CASE WHEN count(DISTINCT host) = 1 THEN min(host) END AS host, CASE WHEN count(*) = 1 THEN min(gpu_uuid) END AS gpu_uuid, user_name, job,
    concat(coalesce(job, 'an unknown process'), ' of user ' || user_name) AS holder, count(*) AS gpus,
    CASE
        WHEN count(*) = 1 THEN min(sampled_gpus.gpu_label)
        WHEN count(DISTINCT host) > 1 THEN format('{} GPUs on {} hosts', count(*), count(DISTINCT host))
        ELSE concat(count(*), ' GPUs', ' on ' || min(host))
    END AS gpu_label,
    sum(lost_s) FILTER (has_times) / 3600 AS gpu_hours, 100 * sum(lost_s) / sum(job_held_s) AS idle_pct, max(held_bytes)::BIGINT AS held_bytes,
    CASE WHEN count(*) > 1 THEN string_agg(gpu_uuid, ',' ORDER BY gpu_uuid) END AS gpu_uuids,
    list({gpu: gpu, idle_s: lost_s, held_s: job_held_s} ORDER BY gpu) AS shares,
    CASE WHEN gpu_hours >= 8 THEN 'high' WHEN gpu_hours >= 1 / 6 THEN 'medium' ELSE 'low' END AS priority
FROM idle_by_job JOIN sampled_gpus USING (gpu)
WHERE listed OR NOT on_grace
GROUP BY subject, user_name, job
ORDER BY sum(lost_s) DESC, subject
