-- Do blocking calls make the host wait for the GPU, so that the GPU then runs out of work and waits for the host?
--
-- Saving: The calls no longer wait, and the small copies that fetch their results go. The wait after a large copy from pageable
--   memory is left to pageable_copy. JAX waits without a call, so the stalls in which its stacks show a wait go too.
-- Reads: host_calls, copy_syncs, ops, stall_activities, program
-- Only with: blocking calls + waits without a call
-- Fix: avoid synchronizing
-- Summary: {saving_pct} of this run is lost to {call_label}; avoid that synchronization
-- Evidence:
--   The host waited for the GPU {sum:syncs} times, for {sum:waited_ns} in all, and could queue no work meanwhile.
--   {call_label} made it wait {syncs} times.
-- Action:
--   {fix}
--   {hint}
-- Parameters:
--   $min_copy_bytes  threshold, declared in calls
--   $stall_ns        threshold, declared in stalls
--   $from_ns         start of the time window, or NULL
--   $to_ns           end of the time window, or NULL
--   $first_step_ns   as in stall_times
-- Columns:
--   call_name   the blocking call, or the line at which JAX waits
--   operator    the operator or NVTX range that made the call, if known
--   call_label  the call and its operator, as text
--   syncs       how often it was made within the time window
--   waited_ns   its total duration
--   fix         the advice
--   hint        if the program names none of its parts, how to record the operator; else NULL
--   edits       how the fix changes the timeline
WITH syncs AS (
    SELECT c.*, CASE WHEN before.direction = 'DtoH' THEN before.correlation WHEN c.direction = 'DtoH' THEN c.correlation END AS copy_correlation,
        coalesce(before.direction = 'HtoD', false) AND c.name LIKE '%StreamSync%' AS after_upload,
        coalesce(c.end_ns >= $from_ns::BIGINT AND c.start_ns <= $to_ns::BIGINT, true) AS in_window
    FROM host_calls AS c LEFT JOIN (FROM host_calls JOIN copy_syncs ON call = copy_call) AS before ON before.sync_call = c.call
    WHERE c.role = 'sync' AND before.role IS DISTINCT FROM 'staging'
), small_copies AS (
    SELECT source_id, correlation AS copy_correlation, min(op) AS op FROM ops WHERE direction = 'DtoH' AND bytes < $min_copy_bytes GROUP BY ALL
), callers AS (
    SELECT source_id, external_id, min(name) AS operator FROM host_ops SEMI JOIN syncs USING (source_id, external_id)
    WHERE kind IN ('operator', 'annotation') GROUP BY ALL
), waits AS (
    -- Damaged records can last for centuries, so their sum may not fit in a BIGINT.
    SELECT name, operator, count(*) FILTER (in_window) AS syncs, sum((end_ns - start_ns)::DOUBLE) FILTER (in_window) AS waited_ns,
        count(*) FILTER (in_window AND coalesce(end_ns >= $first_step_ns::BIGINT, true)) > 1 AS recurs, bool_and(after_upload) AS after_upload,
        [{'change': 'unblock', 'ids': list(call), 'ns': 0}, {'change': 'merge', 'ids': list(op) FILTER (op > 0)},
            {'change': 'shorten', 'ids': list(op) FILTER (op > 0), 'keep': 0}] AS edits
    FROM syncs LEFT JOIN callers USING (source_id, external_id) LEFT JOIN small_copies USING (source_id, copy_correlation)
    GROUP BY name, operator
    UNION ALL
    SELECT activity, NULL, stalls, total_ns, stalls > 1, false, [{'change': 'offload', 'ids': calls, 'ns': $stall_ns, 'keep': 0}]
    FROM stall_activities WHERE work = 'a result from the GPU' AND priced_as = work
)
SELECT name AS call_name, operator,
    concat('`', name, '`', ' in `' || CASE operator WHEN 'aten::_local_scalar_dense' THEN '.item()' ELSE operator END || '`') AS call_label,
    syncs, waited_ns,
    CASE
        WHEN vllm THEN 'Pass `--async-scheduling`, so that vLLM prepares the next batch while this one runs. Recent versions do so by default, and log at start-up whether they do.'
        WHEN jax THEN 'JAX runs ahead of the GPU until the program needs a value. Keep results as arrays, and call `float()`, `.item()`, `np.asarray`, `print` or `block_until_ready()` only once in many steps, or on the result of the step before. `jax.config.update("jax_transfer_guard_device_to_host", "log")` logs the transfers that you did not ask for.'
        WHEN generates AND NOT training AND name NOT LIKE '%DeviceSynchronize' THEN '`generate` waits for the GPU after each token, to see whether all sequences have ended. Generate for more prompts at once, or use a serving engine such as vLLM. In your own code, call `.item()`, `.cpu()` or `print` less often.'
        WHEN pytorch AND name LIKE '%DeviceSynchronize' THEN 'Remove `torch.cuda.synchronize()` from the loop: work on one stream runs in order without it. To time the GPU, use `torch.cuda.Event(enable_timing=True)`.'
        WHEN pytorch AND after_upload THEN 'A copy to the GPU waits for all earlier work, unless you write `x.to("cuda", non_blocking=True)`. Create constants once, outside the loop, or with `torch.full(shape, value, device="cuda")` instead of `torch.tensor`.'
        WHEN pytorch THEN 'Keep results on the GPU, as in `total += loss.detach()`, and call `.item()`, `.cpu()` or `print` only once in many steps. Replace `x[mask]` with `torch.where(mask, x, 0)`. `torch.cuda.set_sync_debug_mode("warn")` shows each line that synchronizes.'
        ELSE 'Queue the next work before you wait: work on one stream runs in order without `cudaDeviceSynchronize`. Fetch results with `cudaMemcpyAsync` into pinned memory, and wait for an event only when you need them.'
    END AS fix,
    CASE WHEN operator IS NULL AND NOT has_ranges AND NOT vllm AND NOT jax THEN CASE WHEN pytorch
        THEN 'To see which operator waits, run the loop under `with torch.autograd.profiler.emit_nvtx():`.'
        ELSE 'To see which part of the code waits, mark the parts with `nvtxRangePushA` and `nvtxRangePop`.' END END AS hint,
    edits
FROM waits, program
QUALIFY sum(syncs) OVER () > 0
-- A call that is made once is usually the end of the program, or the profiler's own. One before the steps is part of start-up.
ORDER BY recurs DESC, waited_ns DESC, call_name, operator
