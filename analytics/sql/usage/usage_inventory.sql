-- Which GPUs and MIG instances has each node had, and from when to when?
--
-- Columns:
--   node          the host's name without case, domain and port
--   host          the name under which the samples are stored
--   gpu_uuid      the GPU or instance
--   device        its number
--   in_run        whether only runs sampled it, whose numbers are those of their job
--   first_ts      time of its first sample
--   last_ts       time of its last sample
--   model         its model, if known
--   parent_uuid   for an instance, its GPU
--   mig_instance  for an instance, its id
SELECT node, host, gpu_uuid, device, in_run, first_ts, last_ts, model, parent_uuid, mig_instance
FROM raw.node_gpus
LEFT JOIN (SELECT gpu_uuid, min(name) AS model, min(parent_uuid) AS parent_uuid, min(mig_instance) AS mig_instance FROM devices GROUP BY gpu_uuid) USING (gpu_uuid)
