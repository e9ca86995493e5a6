-- Up to when were samples archived without sample_hours, which came with format 5?
--
-- Columns:
--   last_ns  the last arrival of such samples, or NULL
SELECT epoch_ns(max(last_arrived)) AS last_ns FROM raw.archive WHERE table_name = 'sample_minutes' AND format < 5
