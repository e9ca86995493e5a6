-- Does the hub have any samples or GPU events? A folder that holds only timelines has none, and is spared planning the fleet rules.
--
-- Columns:
--   found  whether it has
SELECT EXISTS (SELECT 1 FROM gpu_samples) OR EXISTS (SELECT 1 FROM gpu_events) AS found
