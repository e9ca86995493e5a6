-- Which frames do the sampled stacks have?
--
-- Reads: code_samples, gpu_sources
-- Columns:
--   source_number  as in gpu_sources; the rows are sorted by source and stack, and then from the outermost frame
--   stack_id       as in stack_frames
--   file           as in stack_frames, or ''
--   line           as in stack_frames, or 0
--   function       as in stack_frames
--   text           as in stack_frames, or ''
--   own            whether the frame is in the program's own code
SELECT DISTINCT ON (source_number, stack_id, depth) source_number, stack_id, coalesce(file, '') AS file, coalesce(line, 0) AS line, function,
    coalesce(text, '') AS text, library IS NULL AND file IS NOT NULL AS own
FROM stack_frames JOIN (SELECT DISTINCT source_id, source_number FROM gpu_sources) USING (source_id) SEMI JOIN code_samples USING (source_number, stack_id)
ORDER BY source_number, stack_id, depth
