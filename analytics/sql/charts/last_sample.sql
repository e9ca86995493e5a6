-- When was the last sample taken? A page with nothing in its window points there.
--
-- Parameters:
--   $gpu   as in readings
-- Columns:
--   at_ms  its Unix time, or NULL
SELECT epoch_ms(max(last_ts)) AS at_ms FROM sample_minutes WHERE $gpu::VARCHAR IS NULL OR coalesce(gpu_uuid, concat(source_id, ':', device)) = $gpu::VARCHAR
