-- Do FP32 matrix products or convolutions run without the GPU's tensor cores? Such kernels are recognized by name.
--
-- The advice is TF32 on the GPUs where that is faster than FP32, and otherwise 16 bits.
--
-- Saving: With recorded shapes, each takes the time that the roofline gives at the faster precision. Without, it is taken to run at
--   70% of the FP32 peak now, and then at the same share of the faster peak as with shapes. If the peaks are unknown, it takes half the time.
-- Reads: gpus, op_names, ops, operators, recognized_kernels, program
-- Only with: fp32 kernels
-- Fix: allow {precision}
-- Summary: {saving_pct} of this run is lost to FP32 matrix products without tensor cores; allow {precision}
-- Evidence:
--   `{kernel}` and similar kernels ran {sum:calls} times, for {sum:total_ns} in all, without tensor cores.
--   The peak FLOP rate of {model} is {speedup} times as high in {precision}.
--   TF32 would gain nothing on {no_tf32_gain}, where it has the same peak rate as FP32.
-- Action:
--   {fix} Check that the loss of precision is acceptable.
-- Parameters:
--   $kernel_floor_ns  threshold, declared in launch_configs
-- Columns:
--   kernel        the kernel's full name
--   model         as in gpus
--   precision     the column faster_precision of gpus
--   fix           how to enable that precision
--   speedup       the peak rate in that precision divided by the FP32 peak, or NULL
--   no_tf32_gain  the model, if TF32 is known to gain nothing on it
--   calls         how often the kernel ran
--   total_ns      its total duration
--   edits         how the fix changes the timeline
WITH rooflines AS (
    -- Matrix products reach about 70% of the tensor cores' peak, or 80% of the memory's. Convolutions reach less, and products whose
    -- rows are not aligned run on older, slower kernels.
    SELECT unnest(ops) AS op, calls * ($kernel_floor_ns * 0.6 + greatest(
        flops / (1000 * fp32_tflops * tensor_speedup * CASE WHEN operator NOT LIKE '%mm' THEN 0.5 WHEN aligned THEN 0.7 ELSE 0.27 END),
        bytes / (0.8 * memory_gb_per_s))) / total_ns AS keep
    FROM operators JOIN gpus USING (gpu)
    WHERE fp32 AND flops * tensor_speedup * memory_gb_per_s > 0
), alike AS (
    SELECT gpu, name_id, count(*) AS calls, sum(full_duration_ns) AS total_ns, list(op) AS ops,
        round(least(1, coalesce(keep, share + (1 - share) * $kernel_floor_ns / full_duration_ns)), 3) AS kept
    FROM ops JOIN (
        SELECT gpu, name_id, fp32, faster_precision,
            coalesce(0.7 / tensor_speedup / CASE WHEN regexp_matches(name, 'conv|cudnn|fprop|[dw]grad') THEN 0.5 ELSE 0.7 END, 0.5) AS share
        FROM op_names, gpus
    ) USING (gpu, name_id) LEFT JOIN rooflines USING (op)
    WHERE (fp32 OR keep IS NOT NULL) AND faster_precision IS NOT NULL AND full_duration_ns > 0
    GROUP BY gpu, name_id, kept
), unaligned AS (
    SELECT coalesce(list({'change': 'replace', 'group': number, 'keep': least(1, coalesce(0.7 / tensor_speedup / 0.27, 0.5))}), []) AS unaligned_edits
    FROM recognized_kernels JOIN gpus USING (gpu)
    WHERE pattern = 'unaligned' AND variant = 'FP32'
)
SELECT name AS kernel, model, faster_precision AS precision,
    CASE
        WHEN vllm THEN 'If the model runs in 32 bits, pass `--dtype bfloat16` or `--dtype float16` instead.'
        WHEN jax AND precision = 'TF32' THEN 'JAX uses TF32 unless told otherwise. Remove `precision=HIGHEST` from the products, set `jax.config.update("jax_default_matmul_precision", "tensorfloat32")`, and leave `NVIDIA_TF32_OVERRIDE` unset.'
        WHEN jax THEN 'Cast the operands of the products with `.astype(jnp.float16)`, with sizes that are multiples of 8.'
        WHEN NOT pytorch AND precision = 'TF32' THEN 'Call `cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH)`, or allow TF32 in your framework.'
        WHEN NOT pytorch THEN 'Multiply 16-bit matrices, with sizes that are multiples of 8.'
        WHEN precision = 'TF32' THEN 'Call `torch.set_float32_matmul_precision("high")` at the start, and leave `torch.backends.cudnn.allow_tf32` on.'
        ELSE 'Run the model under `with torch.autocast("cuda"):`, with sizes that are multiples of 8.'
    END AS fix,
    tensor_speedup AS speedup, CASE WHEN tf32_tflops <= fp32_tflops THEN model END AS no_tf32_gain,
    sum(calls)::BIGINT AS calls, sum(total_ns)::BIGINT AS total_ns, list({'change': 'shorten', 'ids': ops, 'keep': kept}) || any_value(unaligned_edits) AS edits
FROM alike JOIN op_names USING (name_id) JOIN gpus USING (gpu), unaligned, program
GROUP BY kernel, model, precision, speedup, no_tf32_gain, vllm, pytorch, jax
ORDER BY total_ns DESC, kernel, model
