-- How long did each compute kernel run for each operator that launched it? The report sorts these rows into kinds of work.
--
-- Reads: gpu_sources, op_names, ops, steps, optimizer_ops
-- Only with: gpu_sources
-- Columns:
--   kernel        the kernel's name as recorded
--   operator      the operator's name, or NULL
--   in_optimizer  whether the kernel was launched during a PyTorch optimizer's step
--   total_ns      the total duration
--   steps_ns      the part of it from the start of the GPU's first step to the end of its last
WITH launchers AS (
    SELECT source_id, external_id, min(name) AS operator FROM host_ops SEMI JOIN gpu_sources USING (source_id) SEMI JOIN ops USING (source_id, external_id)
    WHERE kind = 'operator'
    GROUP BY ALL
), loops AS (
    SELECT gpu, min(start_ns) AS first_ns, max(end_ns) AS last_ns FROM steps GROUP BY gpu
)
SELECT name AS kernel, operator, in_optimizer, total_ns, steps_ns
FROM (
    SELECT name_id, operator, optimizer_ops.op IS NOT NULL AS in_optimizer, sum(end_ns - start_ns)::BIGINT AS total_ns,
        coalesce(sum(end_ns - start_ns) FILTER (start_ns >= first_ns AND start_ns < last_ns), 0)::BIGINT AS steps_ns
    FROM ops LEFT JOIN launchers USING (source_id, external_id) LEFT JOIN (SELECT op FROM optimizer_ops) AS optimizer_ops USING (op) LEFT JOIN loops USING (gpu)
    WHERE work = 'compute'
    GROUP BY ALL
)
JOIN op_names USING (name_id)
ORDER BY ALL
