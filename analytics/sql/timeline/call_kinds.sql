-- Which CUDA or HIP functions did each thread call, and what does each do, judging by its name?
--
-- Reads: gpu_sources
-- Parameters:
--   $first_call_ns  the column first_ns of call_range, or NULL without a time window
--   $last_call_ns   the column last_ns of call_range, or NULL
--   $device         the only device number to report on, or NULL for all
-- Columns:
--   call_kind       a number that identifies the row within one report, from 1
--   source_id       as in host_ops
--   kind            as in host_ops: 'api' or 'overhead'
--   pid             as in host_ops
--   thread          as in host_ops, or 0
--   name            as in host_ops
--   source_number   as in gpu_sources
--   usual_role      the role in host_calls, unless a call's duration or its op says otherwise; NULL for a query
--   usual_gpu       the GPU that the call launches work on, if that is known without finding its op
--   needs_op        whether a call's op must be found, to learn its GPU or what it copies
SELECT row_number() OVER (ORDER BY source_id, pid, thread, kind, name)::INTEGER AS call_kind, * EXCLUDE (only_gpu),
    CASE
        -- CUPTI also reports the driver's loading and compiling as overhead, although both happen without a profiler too.
        WHEN kind = 'overhead' THEN CASE WHEN regexp_matches(name, '(?i)(function|module) loading|driver.*compiler') THEN 'driver' ELSE 'profiler' END
        WHEN regexp_matches(name, 'Malloc|Alloc|MemCreate|MemMap|MemSetAccess|HostRegister') THEN 'alloc'
        WHEN regexp_matches(name, 'Free|MemRelease|MemUnmap|HostUnregister') THEN 'free'
        -- JAX waits for an array without a CUDA call, so the importer stores its own ranges as calls.
        WHEN regexp_matches(name, 'Synchronize|jax\.Array|block_until_ready') OR (name LIKE '%Memcpy%' AND name NOT LIKE '%Async%') THEN 'sync'
        WHEN regexp_matches(name, 'Launch|Memcpy|Memset') THEN 'launch'
        WHEN regexp_matches(name, 'EventRecord|StreamWaitEvent') THEN 'event'
    END AS usual_role,
    CASE WHEN kind = 'api' AND regexp_matches(name, 'Launch|Memcpy|Memset') AND name NOT LIKE '%HostFunc%' THEN only_gpu END AS usual_gpu,
    only_gpu IS NULL OR name LIKE '%Memcpy%' AS needs_op
FROM (
    SELECT DISTINCT source_id, kind, pid, coalesce(thread, 0) AS thread, name, source_number, only_gpu
    FROM host_ops JOIN (
        SELECT source_id, source_number, CASE WHEN count(*) = 1 AND $device::INTEGER IS NULL THEN min(gpu) END AS only_gpu FROM gpu_sources GROUP BY ALL
    ) USING (source_id)
    -- CUPTI reports a full launch queue as profiler overhead, but the host is really waiting for the GPU then.
    WHERE (kind = 'api' OR kind = 'overhead' AND name NOT ILIKE 'Command Buffer Full%')
        AND ($first_call_ns IS NULL OR start_ns BETWEEN $first_call_ns AND $last_call_ns)
)
ORDER BY call_kind
