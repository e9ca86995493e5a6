-- What do the chosen runs hold? A file whose header says "Only with:" is not run without that, as planning it
-- costs more than running it.
--
-- Reads: gpu_sources
-- Parameters:
--   $run_ids  as in gpu_sources
-- Columns:
--   text      'ops'; or 'telemetry', if there may be samples or events of their GPUs
SELECT 'ops' AS text FROM gpu_sources HAVING count(*) > 0
UNION ALL
SELECT 'telemetry' FROM gpu_sources HAVING count(gpu_uuid) > 0
UNION ALL
SELECT 'telemetry' FROM sources WHERE run_id IN (SELECT unnest($run_ids::UUID[])) AND (row_counts = '{}' OR row_counts LIKE '%gpu_samples%' OR row_counts LIKE '%gpu_events%')
