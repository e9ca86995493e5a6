-- From when to when does each imported log of processes cover each GPU? Another import leaves those times out.
--
-- Parameters:
--   $publisher  a token's id, to see only what that token sent; or NULL for all
-- Columns:
--   gpu_uuid    the GPU
--   first_ms    Unix time of its first row
--   last_ms     Unix time of its last row
--   run         the run that holds the rows
--   columns     always empty
SELECT gpu_uuid, epoch_ms(min(ts)) AS first_ms, epoch_ms(max(ts)) AS last_ms, run, []::VARCHAR[] AS columns
FROM gpu_processes
WHERE source_id IN (SELECT source_id FROM sources WHERE kind = 'smi_processes' AND ($publisher::VARCHAR IS NULL OR publisher = $publisher::VARCHAR))
GROUP BY source_id, run, gpu_uuid
ORDER BY gpu_uuid, first_ms, last_ms
