-- What kind of program was traced? Rules read this single row to give advice that the program can follow.
--
-- Reads: gpu_sources, op_names, xla_users
-- Parameters:
--   $stack_activities  NULL without Python stacks; else a JSON array of each Activity of package stacks that they show
-- Columns:
--   pytorch     whether it uses PyTorch
--   xla         whether XLA, and not PyTorch, runs its kernels
--   jax         whether it uses JAX. A program that uses XLA is taken to, unless it shows signs of TensorFlow or of PyTorch on XLA
--   vllm        whether it is vLLM, and not a training program that uses vLLM
--   training    whether it runs a backward pass or an optimizer
--   has_ranges  whether it names parts of its code, with annotations other than steps and XLA's own, or with Python stacks
--   optimizer   whether an optimizer's steps are recorded
--   loader      'workers' if it has a DataLoader with workers, 'single' if it has one without, and else NULL
--   compiled    whether it runs kernels that torch.compile generated
--   generates   whether it calls generate() of a Hugging Face model
WITH host_names AS (
    SELECT DISTINCT kind, name FROM host_ops SEMI JOIN gpu_sources USING (source_id) WHERE kind <> 'api'
), all_names AS (
    FROM host_names UNION ALL SELECT kind, name FROM op_names UNION ALL SELECT 'library', 'import ' || library FROM xla_users
)
SELECT count(*) FILTER (regexp_matches(name, '^aten::|^ProfilerStep#|at::native|_ZN2at6native|^triton_(poi|red|per)_')) > 0 AS pytorch,
    -- XLA names a kernel after its instruction. Under a tracer, it also marks each program and instruction with a range.
    count(*) FILTER (regexp_matches(name, '^((loop|input)_(\w+_)?fusion|gemm_fusion_dot\w*|fusion_\d+|wrapped_(add|subtract|multiply|divide|convert|broadcast|slice|transpose))(_\d+)*$'
        || '|^(TSL:)?XlaModule:|^PjitFunction\(|^import jax$')) > 0 AND NOT pytorch AS xla,
    xla AND (count(*) FILTER (regexp_matches(name, '^PjitFunction\(|^p?jit\(|hlo_module=(jit|pjit|pmap)_|^import jax$')) > 0
        OR count(*) FILTER (regexp_matches(name, '_GPU_DT_|tensorflow::|^TFE_|^EagerExecute|(hlo_module=|^)(cluster_\d|a_inference_|SyncTensorsGraph)|^import (tensorflow|torch_xla)$')) = 0) AS jax,
    count(*) FILTER (regexp_matches(name, '\bvllm(::|/)|_ZN4vllm|^gpu_model_runner: |^execute_((\d+_)?context_\d+\(|new_\d+_cached_)')) > 0
        AND count(*) FILTER (name LIKE 'Optimizer.%') = 0 AS vllm,
    count(*) FILTER (regexp_matches(name, '^autograd::|^Optimizer\.|[Bb]ackward|[dw]grad|multi_tensor_apply|transpose\(jvp\(')) > 0 AS training,
    $stack_activities IS NOT NULL OR count(*) FILTER (kind = 'annotation' AND NOT regexp_matches(lower(name), '^(profiler)?(step|iter)|^(tsl:)?(xla\w+|thunk):')) > 0 AS has_ranges,
    count(*) FILTER (name LIKE 'Optimizer.step#%') > 0 AS optimizer,
    coalesce(max(CASE WHEN name LIKE '%\_MultiProcessingDataLoaderIter%' ESCAPE '\' THEN 'workers'
        WHEN name LIKE '%\_SingleProcessDataLoaderIter%' ESCAPE '\' THEN 'single' END),
        CASE WHEN $stack_activities LIKE '%"loader with workers"%' THEN 'workers' WHEN $stack_activities LIKE '%"loader"%' THEN 'single' END) AS loader,
    count(*) FILTER (regexp_matches(name, '^triton_(poi|red|per|tem)_')) > 0 AS compiled,
    coalesce($stack_activities LIKE '%"generate"%', false) AS generates
FROM all_names
