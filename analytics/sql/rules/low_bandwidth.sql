-- Do elementwise operators, copies within the GPU or benchmarks run far below the peak memory bandwidth?
--
-- The rule gives no saving, because the trace does not show whether strides, alignment or arithmetic is the cause.
--
-- Reads: gpus, op_names, ops, operators, device_time, program
-- Only with: operator_shapes + large moves
-- Not with: vllm
-- Summary: `{kernel}` reaches only {peak_pct} of the memory's bandwidth
-- Evidence:
--   `{kernel}` moved {bytes} per call at {gb_per_s}, which is {peak_pct} of the peak. Ops this slow take {slow_pct} of the run.
--   Its input shapes are {shapes}.
-- Action:
--   {fix}
-- Parameters:
--   $min_bandwidth_pct = 40      A memory-bound op below this share of the peak bandwidth is slow. Contiguous streaming reaches 80
--                                to 90.
--   $min_moved_bytes = 16777216  The least that an op must read and write for its bandwidth to be checked. A smaller op ends before
--                                it saturates the memory.
--   $min_slow_pct = 5            The share of the span that ops with low bandwidth must take.
-- Columns:
--   kernel                       name of the operator or op
--   shapes                       as in operators, or NULL
--   bytes                        bytes read and written per call
--   total_ns                     total duration
--   gb_per_s                     achieved bandwidth
--   peak_pct                     that bandwidth as a share of the peak
--   ops                          the ops, as in ops; they tell where in the code the finding is
--   slow_pct                     share of the span that all rows together take
--   fix                          the advice
--   priority                     'high' if such ops take 50% of the span, 'medium' from 20%, else 'low'
WITH memory_ops AS (
    SELECT gpu, operator AS kernel, shapes, bytes, calls, total_ns, ops FROM operators WHERE flops IS NULL
    UNION ALL
    -- A copy both reads and writes its bytes. If shapes were recorded, a copy that an operator made is counted with the operator
    -- above.
    SELECT gpu, name, NULL, bytes * CASE WHEN direction = 'DtoD' THEN 2 ELSE 1 END, count(*), sum(full_duration_ns), list(op)
    FROM ops JOIN op_names USING (name_id)
    WHERE bytes > 0 AND coalesce(direction, 'DtoD') = 'DtoD' AND NOT tiled AND ops.work <> 'communication'
        AND (external_id IS NULL OR gpu NOT IN (SELECT gpu FROM operators))
    GROUP BY ALL
), slow_ops AS (
    SELECT kernel, shapes, bytes, sum(total_ns)::BIGINT AS total_ns, bytes * sum(calls) / sum(memory_ops.total_ns) AS gb_per_s,
        100 * gb_per_s / memory_gb_per_s AS peak_pct, flatten(list(ops)) AS ops
    FROM memory_ops JOIN gpus USING (gpu)
    WHERE bytes >= $min_moved_bytes
    GROUP BY kernel, shapes, bytes, memory_gb_per_s
    HAVING peak_pct < $min_bandwidth_pct
)
SELECT slow_ops.*, 100 * sum(total_ns) OVER () / span_ns AS slow_pct,
    CASE WHEN jax THEN 'Avoid the copies: keep the work on an array within one `jax.jit`, and pass `donate_argnums` for the arguments that it updates.'
        ELSE 'Make neighbouring threads access neighbouring addresses: give the operands the same layout, avoid transposed and sliced views, and load 16 bytes per thread. torch.compile tiles such operators automatically.'
    END AS fix,
    CASE WHEN slow_pct >= 50 THEN 'high' WHEN slow_pct >= 20 THEN 'medium' ELSE 'low' END AS priority
FROM slow_ops, program, (SELECT sum(span_ns) AS span_ns FROM device_time)
QUALIFY slow_pct >= $min_slow_pct
ORDER BY total_ns DESC, kernel, shapes, bytes
