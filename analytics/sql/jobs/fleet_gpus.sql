-- Which GPUs do the fleet's hosts have, or have had? A traced process is no witness, because it has its own numbers for the few GPUs
-- that it sees.
--
-- Columns:
--   node                the host's name without case, domain and port
--   host                the host, as the latest source spells it
--   gpu_uuid            the GPU
--   device              its latest number
--   model               its model
--   memory_total_bytes  its memory, if known
SELECT raw.node_of(d.host) AS node, arg_max(d.host, d.arrived) AS host, gpu_uuid, arg_max(device, d.arrived) AS device, arg_max(name, d.arrived) AS model, max(memory_bytes) AS memory_total_bytes
FROM devices AS d
WHERE gpu_uuid IS NOT NULL AND parent_uuid IS NULL AND d.host IS NOT NULL
    AND source_id NOT IN (SELECT source_id FROM sources WHERE kind IN ('cupti', 'run', 'operations', 'bench', 'tune', 'fuse', 'nsys', 'pytorch', 'xla'))
GROUP BY node, gpu_uuid
