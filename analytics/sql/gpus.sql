-- What are the GPUs of the chosen runs, and their limits?
--
-- Reads: gpu_sources
-- Columns:
--   gpu                  as in gpu_sources
--   run                  the run's label
--   host                 host, if known
--   rank                 rank, if known
--   device               the source's number for the GPU
--   place                rank, device and host in words
--   model                as name in devices
--   compute              compute capability times ten; NULL unless the GPU is NVIDIA's
--   sms                  as in devices
--   warp_size            as in devices
--   threads_per_sm       as in devices
--   blocks_per_sm        as in devices, or else what its compute capability allows
--   registers_per_sm     as in devices
--   shared_bytes_per_sm  as in devices
--   memory_gb_per_s      peak bandwidth from its attributes
SELECT DISTINCT ON (gpu) gpu, s.run, s.host, s.rank, s.device,
    concat('rank ' || s.rank || ', ', 'device ', s.device, ' on ' || s.host) AS place,
    d.name AS model,
    CASE WHEN warp_size = 32 AND d.name NOT ILIKE '%AMD%' THEN 10 * compute_major + compute_minor END AS compute,
    sms, warp_size, threads_per_sm,
    coalesce(d.blocks_per_sm, CASE WHEN compute IN (75, 86, 87) THEN 16 WHEN compute = 89 OR compute >= 110 THEN 24 ELSE 32 END) AS blocks_per_sm,
    registers_per_sm, shared_bytes_per_sm,
    coalesce(memory_bytes_per_s / 1e9, 2e-3 * max_memory_clock_mhz * memory_bus_bits / 8) AS memory_gb_per_s
FROM gpu_sources AS s
LEFT JOIN devices AS d ON d.source_id = s.source_id AND d.device = s.device AND coalesce(d.gpu_uuid = s.gpu_uuid, true)
ORDER BY gpu, s.source_id
