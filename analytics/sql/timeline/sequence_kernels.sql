-- How large was each of some kernels, and which operator launched it?
--
-- Reads: gpu_sources, ops
-- Parameters:
--   $sample_ops  the kernels, as a JSON array of their numbers in ops
-- Columns:
--   op           as in ops
--   threads      threads in the whole grid
--   operator     the operator's name, or NULL
--   input_dims   the operator's, as in host_ops
--   input_types  the operator's, as in host_ops
WITH kernels AS (
    SELECT op, source_id, external_id, blocks * threads AS threads FROM ops WHERE op IN (SELECT unnest(from_json($sample_ops, '["INTEGER"]')))
)
SELECT op, threads, operator, input_dims, input_types
FROM kernels LEFT JOIN (
    SELECT DISTINCT ON (source_id, external_id) source_id, external_id, name AS operator, input_dims, input_types
    FROM host_ops SEMI JOIN gpu_sources USING (source_id) SEMI JOIN kernels USING (source_id, external_id)
    WHERE kind = 'operator'
    ORDER BY start_ns DESC, name
) USING (source_id, external_id)
