-- Where on a timeline is the time that each rule blames?
--
-- Reads: gpu_sources, names, ops, gaps, idle_time, launches, sequences, rules/low_bandwidth
-- Only with: gpu_sources
-- Parameters:
--   $origin_ns  as in marks
--   $planned    as in fusion
-- Columns:
--   rule        the rule
--   source_id   a source that saw the GPU
--   device      its number for that
--   start_ns    start of one of the rule's 500 longest stretches, from the origin
--   length_ns   its length
--   stretches   how many the rule has in all
WITH fused AS (
    SELECT unnest(list_select(kernels, places)).name AS name
    FROM (SELECT unnest(from_json($planned::VARCHAR, '[{"number": "BIGINT", "places": ["INTEGER"]}]'), max_depth := 2)) JOIN sequences USING (number)
), slow_operators AS (
    SELECT source_id, external_id FROM host_ops SEMI JOIN gpu_sources USING (source_id) WHERE kind = 'operator' AND name IN (SELECT kernel FROM low_bandwidth)
), blamed AS (
    SELECT cause AS rule, i.gpu, source_id, min(i.start_ns) AS from_ns, max(i.end_ns) AS to_ns
    FROM idle_time AS i JOIN gaps USING (gap)
    WHERE cause IN ('input_stall', 'host_sync', 'launch_bound', 'alloc_churn', 'pageable_copy')
    GROUP BY gap, cause, i.gpu, source_id
    UNION ALL
    SELECT 'low_utilization', gpu, source_id, start_ns, end_ns FROM gaps
    UNION ALL
    SELECT rule, o.gpu, source_id, start_ns, end_ns
    FROM ops AS o JOIN launches AS l ON o.gpu = l.gpu AND o.name_id = l.name_id AND o.blocks IS NOT DISTINCT FROM l.blocks AND o.threads IS NOT DISTINCT FROM l.threads
        AND o.registers IS NOT DISTINCT FROM l.registers AND o.shared_bytes IS NOT DISTINCT FROM l.shared_bytes
    WHERE rule IS NOT NULL
    UNION ALL
    SELECT unnest(CASE WHEN work = 'communication' THEN ['exposed_communication', 'straggler', 'transfer_bound']
        WHEN host_memory = 'pageable' THEN ['pageable_copy', 'exposed_copy', 'transfer_bound'] ELSE ['exposed_copy', 'transfer_bound'] END), gpu, source_id, start_ns, end_ns
    FROM ops
    WHERE work = 'communication' OR direction IN ('HtoD', 'DtoH')
    UNION ALL
    SELECT 'fusion', gpu, source_id, start_ns, end_ns FROM ops JOIN names USING (name_id) WHERE name IN (FROM fused)
    UNION ALL
    SELECT 'low_bandwidth', gpu, source_id, start_ns, end_ns
    FROM ops JOIN names USING (name_id)
    WHERE name IN (SELECT kernel FROM low_bandwidth) OR (source_id, external_id) IN (SELECT (source_id, external_id) FROM slow_operators)
), longest AS (
    SELECT rule, count(*) AS stretches, unnest(arg_max({'gpu': gpu, 'source': source_id, 'from_ns': from_ns, 'to_ns': to_ns}, to_ns - from_ns, 500), max_depth := 2)
    FROM blamed
    GROUP BY rule
)
SELECT rule, source_id, device, from_ns - $origin_ns::BIGINT AS start_ns, to_ns - from_ns AS length_ns, stretches
FROM longest JOIN gpu_sources AS s ON s.gpu = longest.gpu AND s.source_id = coalesce(source, s.source_id)
ORDER BY rule, length_ns DESC, start_ns
