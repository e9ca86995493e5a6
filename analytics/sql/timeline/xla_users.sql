-- Which of the frameworks that can use XLA are in the program's sampled call stacks?
--
-- Reads: gpu_sources
-- Only with: sampled runs
-- Otherwise: library VARCHAR
-- Columns:
--   library  as in stack_frames
SELECT DISTINCT library FROM stack_frames SEMI JOIN gpu_sources USING (source_id) WHERE library IN ('jax', 'tensorflow', 'torch_xla')
