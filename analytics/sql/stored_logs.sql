-- Which logs have been imported? One that has grown since adds only its new rows. A tuner's file
-- whose trials were forgotten does not count.
--
-- Parameters:
--   $kind         as in sources
-- Columns:
--   run           label of the run that holds the log
--   content_hash  hash of its rows
--   content_rows  their number
SELECT run, content_hash, content_rows
FROM sources
WHERE kind = $kind AND status = 'stored' AND content_rows IS NOT NULL
    AND ((row_counts->>'trials') IS NULL OR source_id IN (SELECT source_id FROM trials))
ORDER BY arrived, source_id
