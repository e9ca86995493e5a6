-- Which jobs reserved GPUs that they did not use? If it is not known which GPUs of a host a job had, the rule counts those that must
-- have been unused even if every busy one was the job's.
--
-- Reads: job_gpu_totals, job_unknown_gpus
-- Summary: the job left {which} unused
-- Evidence:
--   The job left {which} unused, throughout {sampled_s} of samples.
--   No work ran on {places}.
--   That is {gpu_hours} GPU-hours.
-- Action:
--   {advice}
-- Parameters:
--   $held_bytes  threshold, declared in sample_counts
-- Columns:
--   job_key    the job
--   which      how many of its GPUs were unused, as text
--   places     the unused GPUs, as text; NULL if any is unknown, or if they are on many hosts
--   sampled_s  the least sampled time of an unused GPU
--   gpu_hours  the sampled time of the unused GPUs
--   advice     what to do
--   priority   'high' from 8 GPU-hours, else 'medium'
WITH hosts AS (
    SELECT job_key, host, count(*) AS gpus, count(*) FILTER (unused) AS unused_count, bool_and(judged) AS exact,
        bool_or(peak_memory_bytes >= $held_bytes) AS held, min(sampled_s) FILTER (unused) AS least_s, sum(sampled_s) FILTER (unused) AS lost_s,
        concat(CASE WHEN unused_count = 1 THEN 'GPU ' ELSE 'GPUs ' END,
            string_agg(coalesce(device::VARCHAR, gpu_uuid), ', ' ORDER BY device, gpu_uuid) FILTER (unused), ' of ', host) AS place
    FROM job_gpu_totals
    WHERE known
    GROUP BY job_key, host
    UNION ALL
    SELECT job_key, host, gpus, unused, unused = gpus, NULL, CASE WHEN unused > 0 THEN unused_s END, unused * unused_s, NULL FROM job_unknown_gpus
), totals AS (
    SELECT job_key, sum(gpus) AS total, sum(unused_count) AS unused, bool_and(exact) AS exact, bool_or(held) AS held,
        bool_and(unused_count IN (0, gpus)) AS whole_hosts, min(least_s) AS sampled_s, sum(lost_s) / 3600 AS gpu_hours,
        list(place ORDER BY host) FILTER (unused_count > 0) AS place_list
    FROM hosts
    GROUP BY job_key
)
SELECT job_key,
    CASE
        WHEN total = 1 THEN 'its GPU'
        WHEN unused = total AND total = 2 THEN 'both of its GPUs'
        WHEN unused = total THEN concat('all of its ', total, ' GPUs')
        ELSE concat(CASE WHEN NOT exact THEN 'at least ' END, unused, ' of its ', total, ' GPUs')
    END AS which,
    CASE WHEN unused < total AND len(place_list) <= 4 AND list_count(place_list) = len(place_list) THEN array_to_string(place_list, ', or ') END AS places,
    sampled_s, gpu_hours,
    CASE
        WHEN unused = total AND held THEN 'The program allocated GPU memory, and then ran next to nothing. Look for a hang, a wait for input, or a notebook that was left open.'
        WHEN unused = total THEN 'Check that the program finds a GPU, as `torch.cuda.is_available()` does, and that it neither hangs nor waits for input. If it needs no GPU, ask for none.'
        WHEN whole_hosts THEN 'Ask for fewer hosts, or start the program on each, as `srun` does. A batch script runs only on the first host.'
        ELSE concat('Ask for ', CASE WHEN NOT exact THEN 'at most ' END, total - unused, CASE WHEN total - unused = 1 THEN ' GPU' ELSE ' GPUs' END,
            ', or start a process for each GPU, as `torchrun --nproc-per-node` does. A program uses only the first GPU unless it is written for several.')
    END AS advice,
    CASE WHEN gpu_hours >= 8 THEN 'high' ELSE 'medium' END AS priority
FROM totals
WHERE unused > 0
ORDER BY job_key
