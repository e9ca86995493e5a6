-- What kind of program was traced? Rules read this single row to give advice that the program can follow.
--
-- Reads: gpu_sources, op_names
-- Columns:
--   pytorch     whether it uses PyTorch
--   vllm        whether it is vLLM, and not a training program that uses vLLM
--   training    whether it runs a backward pass or an optimizer
--   has_ranges  whether it names parts of its code, with annotations other than steps, or with Python stacks
--   optimizer   whether an optimizer's steps are recorded
--   loader      'workers' if it has a DataLoader with workers, 'single' if it has one without, and else NULL
WITH host_names AS (
    SELECT DISTINCT kind, name FROM host_ops SEMI JOIN gpu_sources USING (source_id) WHERE kind <> 'api'
), all_names AS (
    FROM host_names UNION ALL SELECT kind, name FROM op_names
)
SELECT count(*) FILTER (regexp_matches(name, '^aten::|^ProfilerStep#|at::native|_ZN2at6native|^triton_(poi|red|per)_')) > 0 AS pytorch,
    count(*) FILTER (regexp_matches(name, '\bvllm(::|/)|_ZN4vllm|^gpu_model_runner: |^execute_((\d+_)?context_\d+\(|new_\d+_cached_)')) > 0
        AND count(*) FILTER (name LIKE 'Optimizer.%') = 0 AS vllm,
    count(*) FILTER (regexp_matches(name, '^autograd::|^Optimizer\.|[Bb]ackward|[dw]grad|multi_tensor_apply')) > 0 AS training,
    count(*) FILTER (kind = 'python' OR kind = 'annotation' AND NOT regexp_matches(lower(name), '^(profiler)?(step|iter)')) > 0 AS has_ranges,
    count(*) FILTER (name LIKE 'Optimizer.step#%') > 0 AS optimizer,
    max(CASE WHEN name LIKE '%\_MultiProcessingDataLoaderIter%' ESCAPE '\' THEN 'workers'
        WHEN name LIKE '%\_SingleProcessDataLoaderIter%' ESCAPE '\' THEN 'single' END) AS loader
FROM all_names
