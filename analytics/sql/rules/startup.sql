-- Does the report's time include start-up: creating a context, first allocations, loading kernels on first use, or compiling?
--
-- Saving: Those calls and stalls take no time.
-- Reads: op_names, ops, call_kinds, calls, host_calls, allocations, stall_activities, program
-- Only with: driver calls + allocating calls + compiling stalls
-- Fix: {remedy}
-- Summary: {saving_pct} of this run goes to start-up or compiling; {remedy}
-- Evidence:
--   The host spent {sum:total_ns} loading or compiling code, or setting up the GPU and its memory. `{activity}` did so {times} times, for {total_ns}.
-- Action:
--   {fix}
--   {if_recurring}
-- Parameters:
--   $stall_ns             threshold, declared in stalls
--   $min_recompiles = 10  A line that compiles this many times does so for each new shape, and not only at the start.
-- Columns:
--   activity      the slow call, or the stall's activity
--   times         how often it was slow
--   total_ns      its total duration
--   remedy        short advice
--   fix           the full advice
--   if_recurring  advice for the case that this activity recurs, or NULL
--   edits         how the fix changes the timeline
WITH loading AS (
    FROM host_calls WHERE role = 'driver' AND kind = 'overhead'
), lazy_launches AS (
    -- CUPTI records the loading of a kernel within the call that first launches it, however short that is.
    SELECT DISTINCT launch.call, launch.source_id, launch.name, launch.start_ns, launch.end_ns
    FROM loading ASOF JOIN (
        FROM calls JOIN call_kinds USING (call_kind) WHERE start_ns <= (SELECT max(start_ns) FROM loading) AND coalesce(details[1].role, 'launch') = 'launch'
    ) AS launch ON loading.source_id = launch.source_id AND loading.start_ns >= launch.start_ns
    WHERE loading.end_ns <= launch.end_ns
), slow_calls AS (
    SELECT call, source_id, name, start_ns, end_ns FROM host_calls WHERE role = 'driver' AND kind = 'api'
    UNION ALL FROM lazy_launches
    UNION ALL SELECT * EXCLUDE (churn) FROM allocations WHERE NOT churn
), slow_parts AS (
    SELECT name AS activity, false AS compiling, count(*) AS times, sum(end_ns - start_ns)::BIGINT AS total_ns,
        {'change': 'unblock', 'ids': list(call), 'ns': 0} AS edit
    FROM slow_calls JOIN (SELECT source_id, min(start_ns) AS first_ns, max(end_ns) AS last_ns FROM ops GROUP BY source_id) USING (source_id)
    WHERE end_ns > first_ns AND start_ns < last_ns
    GROUP BY name
    UNION ALL
    SELECT activity, true, stalls, total_ns, {'change': 'offload', 'ids': calls, 'ns': $stall_ns} FROM stall_activities WHERE work = 'compilation' AND priced_as = work
)
SELECT activity, times, total_ns, if(by_cudnn, 'turn off cuDNN''s attention', 'warm up first') AS remedy,
    if(by_cudnn, 'cuDNN compiles an attention kernel for each new sequence length. Call `torch.backends.cuda.enable_cudnn_sdp(False)`, so that PyTorch uses kernels that take any length. Or pad inputs to a few lengths, and use a static cache when you generate.',
        'If this happens only at the start, leave it out with `--steady`, or record after a few steps of warm-up. For a server, run each shape once before it takes requests.') AS fix,
    CASE
        WHEN by_cudnn THEN NULL
        WHEN jax AND (compiling OR regexp_matches(activity, '^cu(Module|Library|Link)'))
            THEN 'If it recurs, shapes or static arguments keep changing, or `jax.jit` gets a new function each time: `jax.config.update("jax_explain_cache_misses", True)` says which. Pad inputs to a few shapes. With `jax.config.update("jax_compilation_cache_dir", PATH)`, later runs reuse what was compiled.'
        WHEN compiling AND pytorch AND NOT vllm
            THEN 'If it recurs, shapes keep changing: `TORCH_LOGS=recompiles` says why, and `torch.compile(…, dynamic=True)` or padding avoids it.'
        WHEN regexp_matches(activity, '^cu.*Launch') THEN 'To load all kernels at the start, set `CUDA_MODULE_LOADING=EAGER`.'
    END AS if_recurring,
    [edit] AS edits
FROM (
    SELECT *, compiling AND times >= $min_recompiles AND pytorch AND NOT compiled AND EXISTS (FROM op_names WHERE name LIKE 'cudnn_generated%sdpa%') AS by_cudnn
    FROM slow_parts, program
)
ORDER BY total_ns DESC, activity
