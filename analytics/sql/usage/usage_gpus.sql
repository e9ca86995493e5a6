-- Which GPUs are known, on which host, and of which model?
--
-- Reads: usage_inventory, usage_nodes, source_logs
-- Columns:
--   gpu       the UUID, or else the numbering (see source_logs) and device number
--   host      as in usage_nodes; empty if not known
--   device    the host's number for the GPU, or NULL
--   model     the model; empty if not known
--   first_ms  time of the first sample; NULL for a MIG instance, a GPU without a UUID, and where a run gave a host of the fleet another name
--   last_ms   time of the last sample, or NULL
SELECT gpu_uuid AS gpu, coalesce(usage_nodes.host, '') AS host, CASE WHEN NOT in_run AND parent_uuid IS NULL THEN device END AS device,
    coalesce(model, '') AS model,
    CASE WHEN counts THEN epoch_ms(first_ts) END AS first_ms, CASE WHEN counts THEN epoch_ms(last_ts) END AS last_ms
FROM (SELECT *, parent_uuid IS NULL AND in_run = bool_and(in_run) OVER (PARTITION BY gpu_uuid) AS counts FROM usage_inventory) LEFT JOIN usage_nodes USING (node)
UNION ALL
SELECT concat(numbering, ':', device), '', NULL, min(name), NULL, NULL
FROM devices JOIN source_logs USING (source_id)
WHERE gpu_uuid IS NULL AND name IS NOT NULL
GROUP BY numbering, device
ORDER BY ALL
