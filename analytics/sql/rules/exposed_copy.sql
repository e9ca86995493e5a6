-- Do copies to or from the host or a peer GPU run while the GPU computes nothing?
--
-- Saving: The copies run beside the other work. A copy of pageable memory can do so only once that memory is pinned.
-- Reads: ops, program
-- Only with: large copies
-- Not with: vllm
-- Fix: overlap copies with compute
-- Summary: {saving_pct} of this run goes to copies while no kernel runs; overlap them with compute
-- Evidence:
--   {sum:copies} copies, mostly `Memcpy {direction}`, moved {sum:bytes} in {sum:total_ns}.
-- Action:
--   While one batch is computed, {fix} Or keep the data on the GPU.
-- Parameters:
--   $min_copy_bytes  threshold, declared in calls
-- Columns:
--   direction  as in gpu_ops
--   copies     number of copies
--   bytes      their total size
--   total_ns   their total duration
--   fix        the advice
--   edits      how the fix changes the timeline
SELECT direction, count(*) AS copies, sum(bytes) AS bytes, sum(full_duration_ns)::BIGINT AS total_ns,
    CASE
        WHEN jax AND direction = 'DtoH' THEN 'fetch the last result: call `y.copy_to_host_async()`, start the next step, and only then read `y`.'
        WHEN jax THEN 'copy the next: call `next_x = jax.device_put(batch)` a step ahead, before you read any result of this step.'
        WHEN pytorch THEN 'copy the next on a second stream, from pinned memory: `with torch.cuda.stream(side): next_x = x.cuda(non_blocking=True)`, and `torch.cuda.current_stream().wait_stream(side)` before its use.'
        ELSE 'copy the next on a second stream, from pinned memory: `cudaMemcpyAsync(…, side)`, and `cudaStreamWaitEvent` before its use.'
    END AS fix,
    [{'change': 'overlap', 'ids': list(op)}] AS edits
FROM ops, program
WHERE direction IN ('HtoD', 'DtoH', 'PtoP') AND bytes >= $min_copy_bytes
GROUP BY direction, pytorch, jax
ORDER BY total_ns DESC, direction
