-- Is the host busy with something else for long, such as loading the next batch, and makes no GPU call meanwhile?
--
-- Saving: That work moves to another thread or process, which is taken to keep up. With stacks, a stall in the
--   framework stays, unless the advice is about it.
-- Reads: stall_activities, program
-- Fix: {short_fix}
-- Summary: {saving_pct} of this run is the GPU waiting for {activity_label}; {remedy}
-- Evidence:
--   The host made no GPU call for {sum:total_ns}, in {sum:stalls} stalls.
--   Of that time, {places}. The longest stall took {longest_ns}.
-- Action:
--   {fix}
--   {hint}
-- Parameters:
--   $stall_ns  threshold, declared in stalls
-- Columns:
--   activity        as in stall_activities
--   activity_label  the kinds of work that take a tenth of the stalls' time or more, with their shares unless one takes nearly all
--   places          the activities that take a twentieth or more, with their shares; NULL if none is known
--   remedy          short advice for the summary
--   short_fix       short advice on each of those kinds of work, for the plan
--   fix             the full advice on each
--   hint            if the activity is unknown, how to record it; else NULL
--   stalls          as in stall_activities
--   longest_ns      the longest of all stalls
--   total_ns        as in stall_activities
--   edits           how the fix changes the timeline
WITH parts AS MATERIALIZED (
    -- Where no library shows the kind of work, whole words can: those of a range, or of a function and its line without strings and comments.
    SELECT *, 100 * total_ns / sum(total_ns) OVER () AS pct,
        CASE
            WHEN work NOT IN ('compilation', 'model', 'generate', 'a result from the GPU') THEN work
            WHEN activity LIKE 'enumerate(DataLoader)%' THEN if(loader = 'workers', 'loader with workers', 'loader')
            WHEN work IS NULL AND regexp_matches(
                regexp_replace(coalesce(regexp_replace(text, '#.*|"[^"]*"|''[^'']*''', '', 'g'), activity), '([a-z])([A-Z])|[^A-Za-z\d:]+', '\1 \2', 'g'),
                '^ ?(load|loading|data|input|read|fetch|h2d)[ \d]*(:|$)|\b((data)?loader|prefetch|collate|(data|batch|input) load(ing)?'
                    || '|(load|read|fetch|get|next|make|prepare) (batch|data|dataset|input|image)(e?s)?)\b', 'i')
                -- Stacks would have shown the DataLoader.
                THEN if(loader = 'workers' AND text IS NULL, 'loader with workers', 'input')
            ELSE 'other'
        END AS kind
    FROM program, (
        FROM stall_activities
        -- startup, launch_bound and host_sync price these. The framework's other work stays, unless the advice is about it.
        WHERE coalesce(priced_as, '') NOT IN ('compilation', 'model', 'generate', 'a result from the GPU')
        QUALIFY priced_as IS NULL OR priced_as = first_value(priced_as) OVER (ORDER BY total_ns DESC, activity)
    )
), kinds AS (
    SELECT (-sum(pct), kind) AS rank, if(sum(pct) > 90, '', ' (' || round(sum(pct))::INTEGER || '%)') AS share,
        CASE
            WHEN kind LIKE 'loader%' THEN 'the DataLoader''s next batch'
            WHEN kind = 'garbage collection' THEN 'Python''s garbage collector'
            WHEN kind IN ('tokenizer', 'optimizer') THEN 'the ' || kind
            WHEN kind = 'checkpoint' THEN 'a checkpoint'
            WHEN kind IN ('input', 'other') THEN coalesce(max('`' || activity || '`') FILTER (pct >= 0.8 * kind_pct), if(kind = 'input', 'input', 'work on the host'))
            ELSE kind
        END AS label,
        CASE kind
            WHEN 'garbage collection' THEN 'collect less often'
            WHEN 'checkpoint' THEN 'save in the background'
            WHEN 'tokenizer' THEN 'tokenize ahead'
            WHEN 'logging' THEN 'log less often'
            WHEN 'optimizer' THEN 'use a fused optimizer'
            WHEN 'a jitted call''s arguments' THEN 'send them ahead'
            WHEN 'other' THEN 'shorten or overlap it'
            ELSE 'prefetch it'
        END AS remedy,
        CASE WHEN kind = 'loader with workers' THEN 'speed up the loader' WHEN kind IN ('loader', 'input') THEN 'load data in workers'
            WHEN kind = 'other' THEN 'overlap the host''s work' ELSE remedy END AS short_fix,
        CASE
            WHEN vllm THEN 'If vLLM was waiting for requests, send it more at a time. If not, pass `--async-scheduling` unless it is on already, and give each of its processes a CPU core.'
            WHEN kind = 'garbage collection' THEN 'Call `gc.freeze()` once the model is built, so that collections skip its objects. Or call `gc.disable()`, and `gc.collect()` yourself once in many steps.'
            WHEN kind = 'checkpoint' AND jax THEN 'Save less often, or in the background with Orbax''s `AsyncCheckpointer`.'
            WHEN kind = 'checkpoint' THEN 'Save less often, or in the background: `torch.distributed.checkpoint.async_save(state, checkpoint_id=path)` returns once the state is copied.'
            WHEN kind = 'tokenizer' THEN 'Tokenize the data once beforehand, or in the workers of a DataLoader. Give the tokenizer a whole batch in each call.'
            WHEN kind = 'logging' THEN 'Log once in many steps, and leave slow output, such as images and histograms, to another thread.'
            WHEN remedy = 'send them ahead' THEN 'A jitted call first copies its NumPy arguments into pinned memory, which takes long for a large batch. Call `jax.device_put` on the next batch while this step runs, and on constant arrays once.'
            WHEN kind = 'optimizer' THEN 'The optimizer walks through all parameters in Python. Pass `fused=True` if it has that option, or create `step = torch.compile(optimizer.step)` once and call that instead.'
            WHEN kind = 'other' THEN 'Make this work shorter, move it to another thread or process, or queue more GPU work before it. If it loads input, prefetch that.'
            WHEN jax THEN 'Prepare batches in other threads or processes, with a queue or Grain''s `mp_prefetch`, and call `jax.device_put` on the next batch while this step runs. If you load with tf.data, keep TensorFlow from taking the GPU''s memory: `tf.config.set_visible_devices([], "GPU")`.'
            WHEN kind = 'loader with workers' THEN 'The DataLoader''s workers do not keep up. Make each sample cheaper: cache or preprocess the data, or move decoding and augmentation to the GPU. If the stall comes once an epoch, set `persistent_workers=True`.'
            WHEN pytorch THEN 'Load the data in other processes while the GPU runs: `DataLoader(…, num_workers=8, pin_memory=True, persistent_workers=True)`.'
            ELSE 'Load the next input in another thread while the GPU works on this one.'
        END AS fix
    FROM (SELECT *, sum(pct) OVER (PARTITION BY kind) AS kind_pct FROM parts)
    GROUP BY kind, vllm, jax, pytorch
    QUALIFY sum(pct) >= least(10, max(sum(pct)) OVER ())
), advice AS (
    SELECT string_agg(label || share, ', ' ORDER BY rank) AS activity_label, if(count(*) = 1, min(remedy), 'each has its own fix') AS remedy,
        string_agg(short_fix, ', ' ORDER BY rank) AS short_fix,
        if(count(DISTINCT fix) = 1, min(fix), string_agg('For ' || label || share || ': ' || fix, ' ' ORDER BY rank)) AS fix
    FROM kinds
), places AS (
    SELECT string_agg(round(pct)::INTEGER || '% was in `' || left(activity, 70) || '`', ', ' ORDER BY pct DESC, activity) AS places
    FROM (SELECT activity, sum(pct) AS pct FROM parts GROUP BY activity HAVING sum(pct) >= 5)
)
SELECT activity, activity_label, places, remedy, short_fix, fix,
    CASE
        WHEN activity IS NOT NULL THEN NULL
        WHEN vllm THEN 'To see what the host is doing, set `VLLM_CUSTOM_SCOPES_FOR_PROFILING=1` for torch.profiler, or else `VLLM_NVTX_SCOPES_FOR_PROFILING=1`.'
        WHEN has_ranges THEN 'None of the program''s stacks or named ranges covers it, so look between them.'
        WHEN jax THEN 'To see what the host is doing, record with `jax.profiler.trace`, and wrap each likely part of the code in `with jax.profiler.TraceAnnotation("load"):`.'
        WHEN pytorch THEN 'To see what the host is doing, wrap each likely part of the code in `with torch.cuda.nvtx.range("load"):`, or for torch.profiler in `with torch.profiler.record_function("load"):`.'
        ELSE 'To see what the host is doing, put each likely part of the code between `nvtxRangePushA("load")` and `nvtxRangePop()`.'
    END AS hint,
    stalls, max(longest_ns) OVER () AS longest_ns, total_ns, [{'change': 'offload', 'ids': calls, 'ns': $stall_ns}] AS edits
FROM parts, advice, places
QUALIFY sum(stalls) OVER () > 0
ORDER BY total_ns DESC, activity
