-- Does the host allocate and free GPU memory over and over?
--
-- Saving: Those calls take no time, and a free no longer waits for the GPU.
-- Reads: allocations, program
-- Only with: allocating calls
-- Not with: vllm
-- Fix: reuse memory
-- Summary: {saving_pct} of this run goes to calls like `{call_name}`; reuse the memory
-- Evidence:
--   Between its launches the host allocated or freed memory {sum:calls} times, which took {sum:total_ns}.
--   `{call_name}` was called {calls} times and took {total_ns}.
-- Action:
--   {fix}
-- Columns:
--   call_name  the allocating or freeing call
--   calls      how often it was made
--   total_ns   its total duration
--   fix        the advice
--   edits      how the fix changes the timeline
SELECT name AS call_name, count(*) AS calls, sum(end_ns - start_ns)::BIGINT AS total_ns,
    CASE WHEN pytorch
        THEN 'Remove `torch.cuda.empty_cache()` from the loop, and allocate pinned buffers once. If shapes vary, set `PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`.'
        WHEN jax THEN 'Let JAX keep its pool of memory: leave `XLA_PYTHON_CLIENT_ALLOCATOR` and `XLA_PYTHON_CLIENT_PREALLOCATE` unset. With `jax.jit(step, donate_argnums=…)`, a step writes its results into the buffers of its arguments.'
        ELSE 'Allocate device and pinned buffers once and reuse them, or use `cudaMallocAsync(&p, size, stream)` and `cudaFreeAsync(p, stream)`.' END AS fix,
    [{'change': 'unblock', 'ids': list(call)}] AS edits
FROM allocations, program
WHERE churn
GROUP BY name, pytorch, jax
ORDER BY total_ns DESC, call_name
