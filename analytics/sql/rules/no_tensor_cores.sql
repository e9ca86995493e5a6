-- Are 32-bit matrices multiplied without the tensor cores that the GPU has? The saving is what those kernels
-- would gain, while they run alone, by the ratio of the two peaks, or by half where those are unknown.
--
-- Reads: gpus, launches
-- Only with: compute >= $min_saving_pct
-- Summary: {saving_pct} of this run is 32-bit products without tensor cores; allow {precision}
-- Evidence:
--   `{kernel}` and its like ran {sum:calls} times, for {sum:total_ns} in all, without tensor cores.
--   The peak of {model} is {speedup} times as high in {precision}.
-- Action:
--   {fix} Check that the loss of precision is acceptable.
-- Columns:
--   kernel     as in launches
--   model      as in gpus
--   precision  the nearest that the tensor cores have
--   fix        how to get it
--   speedup    the ratio of the peaks, or NULL
--   calls      as in launches
--   total_ns   their summed time
--   saving_ns  the saving
SELECT kernel, model, CASE WHEN compute >= 80 THEN 'TF32' ELSE '16 bits' END AS precision,
    CASE precision WHEN 'TF32' THEN 'Call torch.set_float32_matmul_precision("high") and leave torch.backends.cudnn.allow_tf32 on, or use bfloat16 with torch.autocast.'
        ELSE 'Run the model under torch.autocast, with sizes that are multiples of 8.' END AS fix,
    coalesce(tf32_tflops, fp16_tflops) / fp32_tflops AS speedup, sum(calls)::BIGINT AS calls, sum(launches.calls * mean_ns)::BIGINT AS total_ns,
    sum(gainable_ns * (1 - speed))::BIGINT AS saving_ns
FROM launches JOIN gpus USING (gpu)
WHERE rule = 'no_tensor_cores'
GROUP BY kernel, model, precision, speedup
ORDER BY saving_ns DESC, kernel, model
