-- Is the host busy with something else for long, such as loading the next batch, and makes no GPU call meanwhile?
--
-- Saving: That work moves to another thread or process, which is taken to keep up. With stacks, a stall in the
--   framework stays, unless the advice is about it.
-- Reads: stall_activities, program
-- Fix: {short_fix}
-- Summary: {saving_pct} of this run is the GPU waiting for {activity_label}; {remedy}
-- Evidence:
--   The host made no GPU call for {sum:total_ns}, in {sum:stalls} stalls.
--   {total_ns} of that was in `{activity}`, where the longest stall took {longest_ns}.
-- Action:
--   {fix}
--   {hint}
-- Parameters:
--   $stall_ns  threshold, declared in stalls
-- Columns:
--   activity        as in stall_activities
--   activity_label  the activity as text for the summary
--   remedy          short advice for the summary; it depends on the kind of work, or else on whether the activity's name or text suggests loading
--   short_fix       the same for the plan
--   fix             the full advice
--   hint            if the activity is unknown, how to record it; else NULL
--   stalls          as in stall_activities
--   longest_ns      as in stall_activities
--   total_ns        as in stall_activities
--   edits           how the fix changes the timeline
SELECT activity,
    CASE
        WHEN work LIKE 'loader%' OR activity LIKE 'enumerate(DataLoader)%' THEN 'the DataLoader''s next batch'
        WHEN work = 'garbage collection' THEN 'Python''s garbage collector'
        WHEN work IN ('tokenizer', 'optimizer') THEN 'the ' || work
        ELSE coalesce(CASE work WHEN 'checkpoint' THEN 'a checkpoint' ELSE work END, '`' || activity || '`', 'work on the host')
    END AS activity_label,
    CASE work
        WHEN 'garbage collection' THEN 'collect less often'
        WHEN 'checkpoint' THEN 'save in the background'
        WHEN 'tokenizer' THEN 'tokenize ahead'
        WHEN 'logging' THEN 'log less often'
        WHEN 'optimizer' THEN 'use a fused optimizer'
        WHEN 'a jitted call''s arguments' THEN 'send them ahead'
        ELSE CASE WHEN loads THEN 'prefetch it' ELSE 'shorten or overlap it' END
    END AS remedy,
    CASE WHEN loads AND has_workers THEN 'speed up the loader' WHEN loads THEN 'load data in workers' WHEN work IS NULL THEN 'overlap the host''s work'
        ELSE remedy END AS short_fix,
    CASE
        WHEN vllm THEN 'If vLLM was waiting for requests, send it more at a time. If not, pass `--async-scheduling` unless it is on already, and give each of its processes a CPU core.'
        WHEN work = 'garbage collection' THEN 'Call `gc.freeze()` once the model is built, so that collections skip its objects. Or call `gc.disable()`, and `gc.collect()` yourself once in many steps.'
        WHEN work = 'checkpoint' AND jax THEN 'Save less often, or in the background with Orbax''s `AsyncCheckpointer`.'
        WHEN work = 'checkpoint' THEN 'Save less often, or in the background: `torch.distributed.checkpoint.async_save(state, checkpoint_id=path)` returns once the state is copied.'
        WHEN work = 'tokenizer' THEN 'Tokenize the data once beforehand, or in the workers of a DataLoader. Give the tokenizer a whole batch in each call.'
        WHEN work = 'logging' THEN 'Log once in many steps, and leave slow output, such as images and histograms, to another thread.'
        WHEN remedy = 'send them ahead' THEN 'A jitted call first copies its NumPy arguments into pinned memory, which takes long for a large batch. Call `jax.device_put` on the next batch while this step runs, and on constant arrays once.'
        WHEN work = 'optimizer' THEN 'The optimizer walks through all parameters in Python. Pass `fused=True` if it has that option, or create `step = torch.compile(optimizer.step)` once and call that instead.'
        WHEN NOT loads THEN 'Make this work shorter, move it to another thread or process, or queue more GPU work before it. If it loads input, prefetch that.'
        WHEN jax THEN 'Prepare batches in other threads or processes, with a queue or Grain''s `mp_prefetch`, and call `jax.device_put` on the next batch while this step runs. If you load with tf.data, keep TensorFlow from taking the GPU''s memory: `tf.config.set_visible_devices([], "GPU")`.'
        WHEN has_workers THEN 'The DataLoader''s workers do not keep up. Make each sample cheaper: cache or preprocess the data, or move decoding and augmentation to the GPU. If the stall comes once an epoch, set `persistent_workers=True`.'
        WHEN pytorch THEN 'Load the data in other processes while the GPU runs: `DataLoader(…, num_workers=8, pin_memory=True, persistent_workers=True)`.'
        ELSE 'Load the next input in another thread while the GPU works on this one.'
    END AS fix,
    CASE
        WHEN activity IS NOT NULL THEN NULL
        WHEN vllm THEN 'To see what the host is doing, set `VLLM_CUSTOM_SCOPES_FOR_PROFILING=1` for torch.profiler, or else `VLLM_NVTX_SCOPES_FOR_PROFILING=1`.'
        WHEN has_ranges THEN 'None of the program''s stacks or named ranges covers it, so look between them.'
        WHEN jax THEN 'To see what the host is doing, record with `jax.profiler.trace`, and wrap each likely part of the code in `with jax.profiler.TraceAnnotation("load"):`.'
        WHEN pytorch THEN 'To see what the host is doing, wrap each likely part of the code in `with torch.cuda.nvtx.range("load"):`, or for torch.profiler in `with torch.profiler.record_function("load"):`.'
        ELSE 'To see what the host is doing, put each likely part of the code between `nvtxRangePushA("load")` and `nvtxRangePop()`.'
    END AS hint,
    stalls, longest_ns, total_ns, [{'change': 'offload', 'ids': calls, 'ns': $stall_ns}] AS edits
FROM (
    SELECT *, coalesce(work LIKE 'loader%', regexp_matches(lower(concat(activity, ' ', text)), 'load|data[^p]|batch|next|read|fetch|decode|input|collate|h2d')) AS loads,
        coalesce(work = 'loader with workers', loader = 'workers') AS has_workers
    FROM stall_activities, program
    -- startup, launch_bound and host_sync price these. The framework's other work stays, unless the advice is about it.
    WHERE coalesce(work, '') NOT IN ('compilation', 'model', 'generate', 'a result from the GPU')
    QUALIFY coalesce(work, '') NOT IN ('optimizer', 'a jitted call''s arguments') OR work = first_value(work) OVER (ORDER BY total_ns DESC, activity)
)
QUALIFY sum(stalls) OVER () > 0
-- One kind of work may be spread over several places, as a loader's is over the dataset and the collating.
ORDER BY CASE WHEN work IS NULL THEN total_ns ELSE sum(total_ns) OVER (PARTITION BY work) END DESC, total_ns DESC, activity
