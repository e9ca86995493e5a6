-- Do consecutive kernels pass tensors through memory that one fused kernel could keep in registers?
--
-- The fusion planner has already grouped the kernels of each repeating sequence and estimated each group's speed-up; see planFusion
-- in fusion_rule.go.
--
-- Saving: Those kernels become as much shorter as the fusion planner expects. What fewer launches save on the host is left to
--   launch_bound.
-- Reads: program
-- Only with: fusion groups
-- Not with: vllm
-- Fix: {remedy}
-- Effort: high
-- Summary: {saving_pct} of this run could be saved by fusing kernels; {remedy}
-- Evidence:
--   {operators} ran in a row {repeats} times, taking {unfused_ns} each time. Fused into one kernel, they would move {saved_bytes} less and take about {fused_ns}.
--   These kernels compute {pattern}.
--   Other groups of kernels included in the saving: {others}.
--   The trace does not record which kernel reads which result, so that is inferred, with a confidence of {confidence_pct}.
-- Action:
--   {fix}
--   PyTorch also has one call for it: {call}.
--   `gpudyno fuse --run NAME` lists the groups.
-- Parameters:
--   $fusion_groups  the planner's groups, as a JSON array of fusionGroup
-- Columns:
--   sequence        the number of the group's sequence
--   operators       the group's operators, or else its kernels, as text
--   pattern         what the group computes, such as RMSNorm, or NULL if that is not recognized
--   call            the PyTorch call that computes the pattern, or NULL
--   kernels         number of kernels in the group
--   repeats         how often the sequence ran
--   unfused_ns      their total duration in one repetition
--   fused_ns        the estimated duration of the fused kernel
--   saved_bytes     the bytes that the fused kernel need not read or write
--   confidence_pct  the planner's confidence that each kernel reads the result of the one before
--   others          the number of other rows, or NULL
--   remedy          short advice for the summary; it depends on the framework that launched the kernels
--   fix             the full advice
--   saved_ns        the kernel time that the group saves over all repetitions
--   edits           how the fix changes the timeline
SELECT sequence, operators, pattern, CASE WHEN NOT xla THEN call END AS call, kernels, repeats, unfused_ns, fused_ns, saved_bytes, confidence_pct,
    nullif(count(*) OVER () - 1, 0) AS others,
    CASE CASE WHEN jax THEN 'jax' ELSE launched_by END WHEN 'jax' THEN 'use jax.jit'
        WHEN 'epilogue' THEN 'use the matrix product''s epilogue' WHEN 'optimizer' THEN 'use a fused optimizer'
        WHEN 'torch' THEN CASE WHEN compiled THEN 'compile more of the step' ELSE 'use torch.compile' END ELSE 'write them as one kernel' END AS remedy,
    CASE CASE WHEN jax THEN 'jax' ELSE launched_by END
        WHEN 'jax' THEN 'Put one `jax.jit` around the function that runs them all: XLA fuses only within one compiled function. If they are in one already, write them as a Pallas kernel.'
        WHEN 'epilogue' THEN 'Let the matrix product apply the bias and activation as it stores its result. Use a cuBLASLt epilogue, which torch.nn.Linear uses for its bias, or torch.compile with mode="max-autotune".'
        WHEN 'optimizer' THEN 'Pass fused=True to the optimizer, or wrap its step in torch.compile.'
        WHEN 'torch' THEN CASE WHEN compiled
            THEN 'These kernels run outside the compiled code. Move the code that calls them, such as the loss, into the function that torch.compile gets. If it is there already, `TORCH_LOGS=graph_breaks` says why it was left out.'
            ELSE 'Put torch.compile around the function that calls ' || operators || '. If they are part of a backward pass, put it around the forward module.' END
        WHEN 'cupy' THEN 'Put @cupy.fuse() on a function that does these steps, or write them as one cupy.ElementwiseKernel.'
        WHEN 'tensorflow' THEN 'Put tf.function(jit_compile=True) around these operations.'
        ELSE 'Write them as one kernel. `gpudyno fuse --save-graph FILE` saves them as a graph; name each operation in that file, and `gpudyno fuse FILE --emit DIR` writes the CUDA code.'
    END AS fix,
    saved_ns, [{'change': 'shorten', 'group': number, 'keep': keep}] AS edits
FROM (
    SELECT unnest(from_json($fusion_groups, '[{"number": "INTEGER", "sequence": "INTEGER", "operators": "VARCHAR", "pattern": "VARCHAR", "call": "VARCHAR",
        "kernels": "INTEGER", "repeats": "BIGINT", "unfused_ns": "DOUBLE", "fused_ns": "DOUBLE", "saved_bytes": "BIGINT", "confidence_pct": "DOUBLE",
        "launched_by": "VARCHAR", "saved_ns": "BIGINT", "keep": "DOUBLE"}]'), max_depth := 2)
), program
-- XLA chooses the epilogues of its matrix products itself.
WHERE NOT (xla AND launched_by = 'epilogue')
ORDER BY saved_ns DESC, number
