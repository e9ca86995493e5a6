-- Which runs did a token begin? A run has the id of its first source.
--
-- Parameters:
--   $publisher  the token's id
-- Columns:
--   run         label
SELECT run FROM runs WHERE run_id IN (SELECT source_id FROM sources WHERE publisher = $publisher::VARCHAR) ORDER BY run
