-- Which op is each GPU's first after the time window? It explains the gap at the window's end.
--
-- Reads: gpu_sources
-- Parameters:
--   $to_ns           end of the time window
-- Columns:
--   gpu              as in gpus
--   start_ns         as in gpu_ops
--   end_ns           as in gpu_ops
--   launched         as in replay_ops
--   launch_start_ns  as in replay_ops
--   launch_end_ns    as in replay_ops
--   is_first         as in replay_ops
--   benchmarked      as in replay_ops
--   to_host          as in replay_ops
SELECT DISTINCT ON (gpu) gpu, start_ns, end_ns, launch_start_ns IS NOT NULL AS launched, coalesce(launch_start_ns, 0) AS launch_start_ns,
    coalesce(launch_end_ns, o.launch_start_ns, 0) AS launch_end_ns, start_ns = first_ns AS is_first, timed_by = 'events' AS benchmarked,
    coalesce(direction = 'DtoH', false) AS to_host
FROM gpu_ops AS o
JOIN gpu_sources AS s ON o.source_id = s.source_id AND o.device = s.device AND o.gpu_uuid IS NOT DISTINCT FROM s.gpu_uuid
WHERE start_ns >= $to_ns::BIGINT
ORDER BY gpu, start_ns
