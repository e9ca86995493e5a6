-- Do collectives run while the GPU computes nothing?
--
-- Saving: The collectives run beside the other work, and nothing waits for them. This is an upper bound, because the next kernel may
--   need the result.
-- Reads: op_names, ops, device_time, program
-- Only with: collective kernels
-- Fix: {remedy}
-- Summary: up to {saving_pct} of this run is the GPU only communicating; {remedy}
-- Evidence:
--   Collectives ran for {communication_ns} while no other kernel did; `{kernel}` took the most time.
--   Compute already overlaps {overlap_pct} of the time of all collectives.
-- Action:
--   {fix}
-- Parameters:
--   $small_collective_ns  threshold, declared in small_collectives
-- Columns:
--   kernel            the collective
--   total_ns          its total duration
--   communication_ns  as in device_time, over all GPUs
--   overlap_pct       as in device_time, over all GPUs
--   remedy            short advice
--   fix               the full advice
--   edits             how the fix changes the timeline
SELECT op_names.name AS kernel, sum(full_duration_ns)::BIGINT AS total_ns, communication_ns, overlap_pct,
    CASE
        WHEN vllm THEN 'use less tensor parallelism'
        WHEN pytorch AND training AND kernel LIKE '%AllReduce%' AND median(full_duration_ns) < $small_collective_ns THEN 'merge and overlap the all-reduces'
        ELSE 'overlap collectives with compute'
    END AS remedy,
    CASE
        WHEN vllm THEN 'Use fewer GPUs for each request with a lower `--tensor-parallel-size`, and add `--data-parallel-size` replicas instead.'
        WHEN jax THEN 'Let XLA run them beside other work: set `XLA_FLAGS=--xla_gpu_enable_latency_hiding_scheduler=true`, and `JAX_ENABLE_PGLE=true` to schedule by measured times. It can only overlap what is in the same `jax.jit`. Or send less, with 16-bit gradients or a sharding that needs fewer collectives.'
        WHEN NOT pytorch THEN 'Launch the collectives on a stream of their own, as early as their input is ready, and make the compute stream wait for them only where it needs the result.'
        WHEN remedy LIKE 'merge%'
            THEN 'Most are tiny, so merge them. DistributedDataParallel with `bucket_cap_mb=25` or more reduces the gradients in a few large buckets, during the backward pass.'
        WHEN training AND kernel LIKE '%AllReduce%'
            THEN 'Start them earlier and wait for them later: use `async_op=True`, or a smaller `bucket_cap_mb` for DDP. Or send less, with gradient accumulation under `model.no_sync()` or 16-bit gradients.'
        WHEN training AND regexp_matches(kernel, 'AllGather|ReduceScatter')
            THEN 'Start them earlier and wait for them later: use `async_op=True`, or with FSDP `forward_prefetch=True` and `backward_prefetch=BackwardPrefetch.BACKWARD_PRE`.'
        ELSE 'Start collectives earlier and wait for them later: pass `async_op=True`, launch other work, and only then call `wait()` on the result.'
    END AS fix,
    [{'change': 'overlap', 'ids': list(op)}] AS edits
FROM ops JOIN op_names USING (name_id), program,
    (SELECT sum(communication_ns)::BIGINT AS communication_ns, 100 * sum(hidden_ns) / nullif(sum(hidden_ns + communication_ns), 0) AS overlap_pct FROM device_time)
WHERE ops.work = 'communication'
GROUP BY kernel, communication_ns, overlap_pct, vllm, pytorch, jax, training
ORDER BY total_ns DESC, kernel
