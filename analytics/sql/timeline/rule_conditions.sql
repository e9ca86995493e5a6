-- What does the timeline have that a rule could find? Each row is a term for the "Only with" line of a rule, which is skipped
-- unless the amount is positive.
--
-- Reads: gpus, op_names, ops, device_time, host_calls, stall_activities, program
-- Parameters:
--   $min_copy_bytes    threshold, declared in calls
--   $stack_activities  as in program
--   $min_moved_bytes   threshold, declared in low_bandwidth
--   $min_slow_pct      threshold, declared in low_bandwidth
-- Columns:
--   term    the term's name
--   amount  how many there are
UNPIVOT (
    FROM (
        SELECT count(*) FILTER (fp32) AS "fp32 kernels", count(*) FILTER (tf32) AS "tf32 kernels", count(*) FILTER (converts_layout) AS "layout kernels",
            count(*) FILTER (name ILIKE '%softmax%') AS "softmax kernels", count(*) FILTER (work = 'communication') AS "collective kernels",
            count(*) FILTER (work = 'communication' AND name LIKE '%Broadcast%') AS "broadcast kernels",
            count(*) FILTER (work = 'compute' AND NOT library) AS "own kernels"
        FROM op_names
    ), (
        SELECT count(*) FILTER (direction <> 'DtoD' AND bytes >= $min_copy_bytes) AS "large copies",
            count(*) FILTER (direction <> 'DtoD' AND bytes >= $min_copy_bytes AND host_memory = 'pageable') AS "pageable copies",
            -- Whether they take long enough for low_bandwidth to fire, if all of them are slow.
            coalesce(100 * sum(full_duration_ns) FILTER (coalesce(direction, 'DtoD') = 'DtoD' AND bytes >= $min_moved_bytes / 2)
                >= $min_slow_pct * (SELECT sum(span_ns) FROM device_time), false)::BIGINT AS "large moves"
        FROM ops WHERE bytes >= least($min_copy_bytes, $min_moved_bytes / 2)
    ), (
        SELECT count(*) FILTER (role = 'sync') AS "blocking calls", count(*) FILTER (role IN ('alloc', 'free')) AS "allocating calls",
            count(*) FILTER (role = 'driver') AS "driver calls", count(*) FILTER (direction <> 'DtoD') AS "copying calls"
        FROM host_calls
    ), (SELECT count(*) AS "compiling stalls" FROM stall_activities WHERE work = 'compilation'),
    (SELECT coalesce($stack_activities LIKE '%"a result from the GPU"%', false)::BIGINT AS "waits without a call"),
    (SELECT count(*) FILTER (compute_capability IS NULL OR sms IS NULL OR threads_per_sm IS NULL) AS "unknown GPUs" FROM gpus),
    (SELECT training::BIGINT AS training, vllm::BIGINT AS vllm, xla::BIGINT AS xla, optimizer::BIGINT AS "optimizer steps" FROM program)
) ON * INTO NAME term VALUE amount
