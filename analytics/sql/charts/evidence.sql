-- Which parts of a timeline does each timeline rule blame? The timeline page highlights these ranges when a finding is selected.
--
-- A rule with a fix needs no branch here, because $blamed has its ops and its idle time. A symptom needs a branch in the CTE `blamed`.
--
-- Reads: gpu_sources, ops, collective_matches, straggler_waits, low_bandwidth
-- Only with: gpu_sources
-- Parameters:
--   $origin_ns       the time that the page counts from; see processes
--   $blamed          a JSON array with the ops and the idle time that each rule blames; see bindBlamed in charts_evidence.go
--   $min_copy_bytes  threshold, declared in calls
-- Columns:
--   rule             the rule
--   source_id        a source that recorded the GPU
--   device           that source's device number for the GPU
--   start_ns         start of the range, relative to $origin_ns; only the 500 longest ranges of each rule are listed
--   length_ns        length of the range
--   stretches        how many ranges the rule has in all
WITH by_rule AS (
    SELECT unnest(from_json($blamed::VARCHAR,
        '[{"rule": "VARCHAR", "op_ids": ["INTEGER"], "idle": [{"gpu": "INTEGER", "from_ns": "BIGINT", "to_ns": "BIGINT"}], "unlisted": "BIGINT"}]'), max_depth := 2)
), collective_waits AS (
    SELECT op, full_duration_ns - min(full_duration_ns) OVER (PARTITION BY collective) AS wait_ns FROM collective_matches
), blamed(rule, gpu, source, from_ns, to_ns) AS (
    SELECT rule, gpu, source_id, start_ns, end_ns FROM (SELECT DISTINCT rule, unnest(op_ids) AS op FROM by_rule) JOIN ops USING (op)
    UNION ALL
    SELECT rule, gpu, NULL, from_ns, to_ns FROM (SELECT rule, unnest(idle, max_depth := 2) FROM by_rule)
    UNION ALL
    -- The fix of a straggler changes the slow GPU, but the time is lost on the others.
    SELECT 'straggler', gpu, source_id, start_ns, least(end_ns, start_ns + wait_ns) FROM ops JOIN collective_waits USING (op)
    WHERE gpu IN (SELECT gpu FROM straggler_waits)
    UNION ALL
    SELECT 'transfer_bound', gpu, source_id, start_ns, end_ns FROM ops
    WHERE work = 'communication' OR direction IN ('HtoD', 'DtoH', 'PtoP') AND bytes >= $min_copy_bytes
    UNION ALL
    SELECT 'low_bandwidth', gpu, source_id, start_ns, end_ns
    FROM (SELECT unnest(ops) AS op FROM low_bandwidth) JOIN ops USING (op)
), longest_ranges AS (
    SELECT rule, count(*) AS stretches,
        unnest(arg_max({'gpu': gpu, 'source': source, 'from_ns': from_ns, 'to_ns': to_ns}, to_ns - from_ns, 500), max_depth := 2)
    FROM blamed
    WHERE to_ns > from_ns
    GROUP BY rule
)
SELECT rule, source_id, device, from_ns - $origin_ns::BIGINT AS start_ns, to_ns - from_ns AS length_ns, stretches + coalesce(unlisted, 0) AS stretches
FROM longest_ranges LEFT JOIN by_rule USING (rule) JOIN gpu_sources AS s ON s.gpu = longest_ranges.gpu AND s.source_id = coalesce(source, s.source_id)
QUALIFY row_number() OVER (PARTITION BY rule, s.gpu, from_ns, to_ns ORDER BY from_ns BETWEEN first_ns AND last_ns DESC, source_id) = 1
ORDER BY rule, length_ns DESC, start_ns
