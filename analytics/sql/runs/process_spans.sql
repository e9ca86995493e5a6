-- For which stretches of time does each GPU have rows from each imported log of processes? Another import leaves those times out.
--
-- A pause of over five minutes ends a stretch, so that another log can fill it.
--
-- Parameters:
--   $publisher  a token's id, to see only what that token sent; or NULL for all
-- Columns:
--   gpu_uuid    the GPU
--   first_ms    Unix time of the stretch's first row
--   last_ms     Unix time of its last row
--   run         the run that holds the rows
--   columns     always empty
WITH minutes AS (
    SELECT source_id, run, gpu_uuid, epoch_ms(min(ts)) AS first_ms, epoch_ms(max(ts)) AS last_ms
    FROM gpu_processes
    WHERE source_id IN (SELECT source_id FROM sources WHERE kind = 'smi_processes' AND ($publisher::VARCHAR IS NULL OR publisher = $publisher::VARCHAR))
    GROUP BY source_id, run, gpu_uuid, epoch_us(ts) // 60000000
), gaps AS (
    SELECT *, first_ms - lag(last_ms) OVER (PARTITION BY source_id, gpu_uuid ORDER BY first_ms) > 300000 AS after_gap FROM minutes
), numbered AS (
    SELECT *, count(*) FILTER (after_gap) OVER (PARTITION BY source_id, gpu_uuid ORDER BY first_ms) AS stretch FROM gaps
)
SELECT gpu_uuid, min(first_ms) AS first_ms, max(last_ms) AS last_ms, run, []::VARCHAR[] AS columns
FROM numbered
GROUP BY source_id, run, gpu_uuid, stretch
ORDER BY gpu_uuid, first_ms, last_ms
