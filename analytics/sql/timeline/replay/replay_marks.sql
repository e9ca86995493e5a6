-- Which ranges on the host mark a step, or a pause in tracing?
--
-- Reads: gpu_sources
-- Columns:
--   source_number  as in gpu_sources
--   pid            as in host_ops, or -1
--   name           as in host_ops
--   mark           0 for a pause, or else the kind of mark, from the most reliable: 1 for vLLM's annotation of a step, such as
--                  execute_context_1(512)_generation_8(8); 2 for PyTorch's ProfilerStep; 3 for an NVTX range with a name such as
--                  "step 12"; 4 for the Python frame of vLLM's execute_model; 5 for vLLM's range for the first part of a step
--   start_ns       as in host_ops
--   end_ns         as in host_ops
SELECT source_number, coalesce(pid, -1) AS pid, name,
    CASE
        WHEN kind = 'pause' THEN 0
        WHEN kind = 'annotation' AND regexp_matches(name, '^execute_((\d+_)?context_\d+\(|new_\d+_cached_)') THEN 1
        WHEN name LIKE 'ProfilerStep#%' THEN 2
        WHEN kind = 'annotation' AND regexp_full_match(lower(name), '(train(ing)?[ _])?(step|iter|iteration)[ _#:]*\d*') THEN 3
        WHEN kind = 'python' AND name LIKE '%vllm/%model_runner.py(%): execute_model' THEN 4
        WHEN name = 'gpu_model_runner: preprocess' THEN 5
    END AS mark, start_ns, end_ns
FROM (
    FROM host_ops JOIN (SELECT DISTINCT source_id, source_number FROM gpu_sources) USING (source_id)
    WHERE kind IN ('annotation', 'pause') OR name LIKE 'ProfilerStep#%' OR name LIKE '%: execute_model'
)
WHERE mark IS NOT NULL
