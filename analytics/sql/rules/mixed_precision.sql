-- Do matrix products use the tensor cores, but on 32-bit inputs? While most do not use them at all, no_tensor_cores comes first.
--
-- Saving: In 16 bits, TF32 products take half the time, as both their peak rate and the elements in a byte double, and FP32
--   attention takes a fifth. Activation functions and layout conversions move half the bytes. Other kernels keep their time, because
--   autocast leaves many in 32 bits and adds conversions.
-- Reads: op_names, ops, program
-- Only with: tf32 kernels
-- Fix: use bfloat16
-- Summary: {saving_pct} of this run could be saved by computing in 16 bits; {remedy}
-- Evidence:
--   `{kernel}` and similar kernels ran {sum:calls} times on 32-bit inputs, for {sum:total_ns} in all.
-- Action:
--   {fix} Check that the loss of precision is acceptable.
-- Parameters:
--   $kernel_floor_ns  threshold, declared in launch_configs
-- Columns:
--   kernel    the kernel's full name
--   calls     how often it ran
--   total_ns  its total duration
--   remedy    short advice
--   fix       the advice
--   edits     how the fix changes the timeline
SELECT name AS kernel, count(*) AS calls, sum(full_duration_ns)::BIGINT AS total_ns,
    CASE WHEN xla THEN 'use bfloat16' ELSE 'use autocast' END AS remedy,
    CASE WHEN vllm THEN 'If the model runs in 32 bits, pass `--dtype bfloat16`.'
        WHEN pytorch THEN 'Run the forward pass and the loss under `with torch.autocast("cuda", dtype=torch.bfloat16):`.'
        WHEN jax THEN 'Cast the parameters and inputs with `.astype(jnp.bfloat16)` inside the jitted step, or pass `dtype=jnp.bfloat16` to Flax''s layers. Keep the stored parameters and the loss in 32 bits.'
        ELSE 'Store the matrices as bfloat16, and accumulate in 32 bits.' END AS fix,
    [{'change': 'shorten', 'ids': list(op),
        'keep': 1 - (1 - CASE WHEN name LIKE '%fmha%' THEN 0.2 ELSE 0.5 END) * sum(greatest(0, full_duration_ns - $kernel_floor_ns)) / greatest(1, total_ns)}] AS edits
FROM ops JOIN op_names USING (name_id), program
WHERE (tf32 OR regexp_matches(name, 'fmha_cutlass[FB]_f32')
    OR (converts_layout OR role = 'elementwise' AND regexp_matches(name, '(?i)gelu|silu|clamp|threshold')) AND NOT regexp_matches(name, '(?i)half|bfloat'))
    AND (SELECT sum(full_duration_ns * (tf32::INTEGER - fp32::INTEGER)) > 0 FROM ops JOIN op_names USING (name_id))
GROUP BY name, tf32, vllm, pytorch, xla, jax
ORDER BY tf32 DESC, total_ns DESC, kernel
