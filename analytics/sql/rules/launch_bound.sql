-- Does the GPU finish ops faster than the host launches them?
--
-- Saving: The launches between two blocking calls or stalls become one launch of a CUDA graph, in which kernels also follow each
--   other more closely. A stall that the stacks show to be inside the model goes too.
-- Reads: op_names, ops, launching_threads, stall_activities, program
-- Fix: {remedy}
-- Effort: high
-- Summary: {saving_pct} of this run is lost to launching; {remedy}
-- Evidence:
--   The host launched {ops} ops, whose median runs for {median_op_ns}.
--   {late_launches} of them found the GPU's queue empty, most often `{kernel}`.
-- Action:
--   {fix}
-- Parameters:
--   $stall_ns           threshold, declared in stalls
--   $launch_latency_ns  threshold, declared in thresholds.go
-- Columns:
--   ops            number of ops with a launch
--   median_op_ns   their median duration
--   late_launches  how many started as soon as they were launched, or NULL
--   kernel         the commonest of those
--   remedy         short advice; it depends on whether most launches are of CUDA graphs already
--   fix            the full advice
--   edits          how the fix changes the timeline
WITH late AS (
    SELECT sum(launches)::BIGINT AS late_launches, first(name ORDER BY launches DESC, name DESC) AS kernel
    FROM (SELECT name_id, count(*) AS launches FROM ops WHERE start_ns - launch_end_ns < $launch_latency_ns GROUP BY name_id) JOIN op_names USING (name_id)
)
SELECT ops, median_op_ns, late_launches, kernel,
    CASE WHEN jax THEN 'put more work into each jax.jit' WHEN uses_graphs THEN 'put more work into each graph' ELSE 'use CUDA graphs' END AS remedy,
    CASE
        WHEN vllm THEN 'If you pass `--enforce-eager`, remove it. A step with more tokens than `--max-cudagraph-capture-size` also runs without a graph, so raise that. A higher `--max-num-seqs` gives a busy server more work for each launch.'
        WHEN jax THEN 'Each operation outside `jax.jit` is launched by itself, so jit the whole step, with the update of the parameters. If it is jitted already, run several steps in one call with `jax.lax.scan`, or raise the batch size.'
            || CASE WHEN has_graphs THEN '' ELSE ' XLA replays a compiled function from CUDA graphs, which it calls command buffers, unless `XLA_FLAGS` has an empty `--xla_gpu_enable_command_buffer=`; `--xla_gpu_graph_min_graph_size=1` includes short functions.' END
        WHEN uses_graphs THEN 'Capture several steps in one graph, raise the batch size, or prepare the next replay while this one runs.'
        WHEN generates THEN 'Pass `cache_implementation="static"` to `generate`, and set `model.forward = torch.compile(model.forward, mode="reduce-overhead")`, which replays each token from a CUDA graph. Or generate for more prompts at once.'
        WHEN compiled THEN 'Pass `mode="reduce-overhead"` to `torch.compile`, which then replays the compiled code from a CUDA graph. The loss and the optimizer''s step gain only if they are compiled too. Or raise the batch size.'
        WHEN pytorch THEN 'Replay the step from a CUDA graph: `model = torch.compile(model, mode="reduce-overhead")`, or capture it under `with torch.cuda.graph(g):` and call `g.replay()`. Or raise the batch size.'
        WHEN hip THEN 'Record the launches between `hipStreamBeginCapture` and `hipStreamEndCapture`, and replay them with `hipGraphLaunch`. Or give each kernel more work.'
        ELSE 'Record the launches between `cudaStreamBeginCapture` and `cudaStreamEndCapture`, and replay them with `cudaGraphLaunch`. Or give each kernel more work.'
    END AS fix,
    -- The stacks show which stalls are only the framework preparing a launch.
    [{'change': 'capture', 'ids': [], 'ns': $stall_ns},
        {'change': 'offload', 'ids': (SELECT flatten(list(calls)) FROM stall_activities WHERE work IN ('model', 'generate')), 'ns': $stall_ns}] AS edits
FROM (SELECT count(*) AS ops, median(full_duration_ns) AS median_op_ns FROM ops WHERE launch_start_ns IS NOT NULL), late, program,
    (SELECT 2 * sum(graph_launches) >= sum(launches) AS uses_graphs, sum(graph_launches) > 0 AS has_graphs, bool_or(hip) AS hip FROM launching_threads)
WHERE ops > 0
