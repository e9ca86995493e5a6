-- Which host threads launched work on a GPU?
--
-- Reads: call_kinds, calls
-- Columns:
--   thread_number   a number that identifies the thread within one report, from 1
--   process_number  the same for its process
--   source_id       as in call_kinds
--   source_number   as in call_kinds
--   pid             as in call_kinds
--   thread          as in call_kinds
--   target_gpus     the GPUs that the thread launched work on, as target_gpu in calls
--   first_ns        the start of its first launch on a GPU that the report covers
--   last_ns         the start of its last such launch
--   launches        the number of its launches
--   graph_launches  how many of them launched a graph
--   hip             whether it launched through HIP
SELECT (row_number() OVER (ORDER BY source_id, pid, thread))::INTEGER AS thread_number, (dense_rank() OVER (ORDER BY source_id, pid))::INTEGER AS process_number,
    source_id, source_number, pid, thread, list(DISTINCT target_gpu) AS target_gpus,
    min(first_ns) FILTER (target_gpu > 0) AS first_ns, max(last_ns) FILTER (target_gpu > 0) AS last_ns,
    sum(calls)::BIGINT AS launches, sum(calls * (name LIKE '%GraphLaunch%')::INTEGER)::BIGINT AS graph_launches, bool_or(name LIKE 'hip%') AS hip
FROM (
    SELECT call_kind, target_gpu, count(*) AS calls, min(start_ns) AS first_ns, max(start_ns) AS last_ns FROM calls WHERE target_gpu IS NOT NULL GROUP BY ALL
)
JOIN call_kinds USING (call_kind)
GROUP BY source_id, source_number, pid, thread
ORDER BY thread_number
