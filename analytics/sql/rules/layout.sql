-- Do convolutions convert their tensors from NCHW to NHWC and back? Tensor cores need NHWC, which PyTorch calls channels_last.
--
-- Saving: The conversions go. Batch norms and 16-bit depthwise convolutions take the time of their NHWC kernels, for the recorded
--   shapes, or else for the sizes that the times of the activations beside them imply. One-dimensional convolutions are left out, because PyTorch has no channels_last for them.
-- Reads: gpu_sources, gpus, op_names, ops, recognized_kernels, program
-- Only with: layout kernels
-- Not with: vllm
-- Fix: use {memory_format}
-- Summary: {saving_pct} of this run is lost to the NCHW layout; use {memory_format}
-- Evidence:
--   cuDNN converted tensors between NCHW and NHWC {conversions} times, which took {conversion_ns}.
--   Batch norms took {norm_ns}, and would take about {nhwc_norm_ns} in NHWC.
--   Depthwise convolutions took {depthwise_ns} in PyTorch's own kernels, which cuDNN's replace in NHWC.
-- Action:
--   {fix}
-- Parameters:
--   $kernel_floor_ns  threshold, declared in launch_configs
-- Columns:
--   conversions    how many kernels converted a layout
--   conversion_ns  their total duration
--   norm_ns        the total duration of the batch norms that would be faster, or NULL
--   nhwc_norm_ns   their estimated duration in NHWC
--   depthwise_ns   the total duration of the depthwise convolutions that would be faster, or NULL
--   memory_format  PyTorch's name for the layout, or NHWC for a program that uses XLA
--   fix            the advice
--   edits          how the fix changes the timeline
WITH convolutions AS (
    -- PyTorch hands a one-dimensional convolution to cuDNN as images of one row.
    SELECT source_id, external_id, try_cast(input_dims->0 AS DOUBLE[]) AS dims,
        try_cast(input_dims->(1 + (name LIKE '%backward')::INTEGER) AS DOUBLE[]) AS weights, regexp_matches(input_types->>0, 'Half|BFloat16') AS in_16_bits,
        CASE WHEN len(dims) = 4 AND dims[3] = 1 AND dims[4] > 1 THEN 1 ELSE len(dims) - 2 END AS dimensions
    FROM host_ops SEMI JOIN gpu_sources USING (source_id)
    WHERE (name LIKE 'aten::%convolution%' OR name = 'aten::_conv_depthwise2d') AND input_dims IS NOT NULL
), conversions AS (
    SELECT count(*) AS conversions, sum(full_duration_ns)::BIGINT AS conversion_ns, list(op) AS ops,
        CASE WHEN bool_or(dimensions = 3) THEN 'channels_last_3d' ELSE 'channels_last' END AS memory_format
    FROM ops JOIN op_names USING (name_id) LEFT JOIN convolutions USING (source_id, external_id)
    WHERE converts_layout AND dimensions IS DISTINCT FROM 1
), norm_calls AS (
    SELECT source_id, external_id, name LIKE '%backward' AS backward, try_cast(input_dims->0 AS DOUBLE[]) AS dims,
        CASE WHEN regexp_matches(input_types->>0, 'Half|BFloat16') THEN 2 ELSE 4 END AS element_bytes
    FROM host_ops SEMI JOIN gpu_sources USING (source_id)
    WHERE regexp_full_match(name, 'aten::(native|cudnn)_batch_norm(_backward)?') AND input_dims IS NOT NULL
), norms AS (
    -- In training, the forward pass reads its input twice and writes once, and the backward pass reads two tensors twice and writes one.
    -- They reach about 80% of the memory's peak in 32 bits, and 60% in 16.
    SELECT sum(full_duration_ns) AS total_ns, list(op) AS ops,
        count(DISTINCT (source_id, external_id)) * (3 * $kernel_floor_ns
            + list_product(dims) * element_bytes * CASE WHEN backward THEN 5 WHEN training THEN 3 ELSE 2 END
                / (CASE element_bytes WHEN 2 THEN 0.6 ELSE 0.8 END * memory_gb_per_s)) AS nhwc_ns
    FROM norm_calls JOIN ops USING (source_id, external_id) JOIN op_names USING (name_id) JOIN gpus USING (gpu), program
    WHERE len(dims) >= 4 AND NOT regexp_matches(lower(name), 'channels_last|nhwc')
    GROUP BY dims, element_bytes, backward, training, memory_gb_per_s
    HAVING nhwc_ns < total_ns
), depthwise AS (
    -- Each kernel moves two tensors of about the same size. cuDNN's are assumed, and not measured, to reach a third of the
    -- memory's peak or a quarter of the FP32 peak.
    SELECT sum(full_duration_ns) AS total_ns, list(op) AS ops,
        count(*) * ($kernel_floor_ns + list_product(dims)
            * greatest(2 * 2 / (memory_gb_per_s / 3), 2 * list_product(weights[3:]) / (1000 * fp32_tflops / 4))) AS nhwc_ns
    FROM convolutions JOIN ops USING (source_id, external_id) JOIN op_names USING (name_id) JOIN gpus USING (gpu)
    WHERE name LIKE '%conv_depthwise2d%' AND dimensions = 2 AND in_16_bits
    GROUP BY name_id, dims, weights, memory_gb_per_s, fp32_tflops
    HAVING nhwc_ns < total_ns
), faster AS (
    SELECT true AS norm, total_ns, nhwc_ns, {'change': 'shorten', 'ids': ops, 'keep': nhwc_ns / total_ns} AS edit FROM norms
    UNION ALL
    SELECT false, total_ns, nhwc_ns, {'change': 'shorten', 'ids': ops, 'keep': nhwc_ns / total_ns} FROM depthwise
    UNION ALL
    -- The same rates without shapes. An activation reaches 90% of the memory's peak.
    SELECT part <> 'depthwise', total_ns,
        CASE part WHEN 'depthwise' THEN occurrences * $kernel_floor_ns + 0.9 * tensor_ns * 2 * 3
            ELSE occurrences * 3 * $kernel_floor_ns + 0.9 * tensor_ns * CASE WHEN backward THEN 5 WHEN part = 'norm' THEN 3 ELSE 2 END
                / CASE variant WHEN '16 bits' THEN 0.6 ELSE 0.8 END END AS nhwc_ns,
        {'change': 'shorten', 'group': number, 'keep': nhwc_ns / total_ns}
    FROM recognized_kernels
    WHERE pattern = 'nchw' AND (part <> 'depthwise' OR variant = '16 bits') AND nhwc_ns < total_ns
)
SELECT conversions, conversion_ns, norm_ns, nhwc_norm_ns, depthwise_ns, CASE WHEN xla THEN 'NHWC' ELSE memory_format END AS memory_format,
    CASE WHEN pytorch THEN format('Convert the model once with `model.to(memory_format=torch.{0})`, and each input with `x.contiguous(memory_format=torch.{0})`.', memory_format)
        WHEN jax THEN 'Compute the convolutions in 16 bits, with a multiple of 8 channels, and keep the images in NHWC: `jax.lax.conv_general_dilated(…, dimension_numbers=("NHWC", "HWIO", "NHWC"))`.'
        ELSE 'Keep the tensors in NHWC from layer to layer.' END AS fix,
    [{'change': 'shorten', 'ids': ops, 'keep': 0::DOUBLE}] || coalesce(faster_edits, []) AS edits
FROM conversions, program,
    (SELECT sum(total_ns) FILTER (norm)::BIGINT AS norm_ns, sum(nhwc_ns) FILTER (norm) AS nhwc_norm_ns,
        sum(total_ns) FILTER (NOT norm)::BIGINT AS depthwise_ns, list(edit) AS faster_edits FROM faster)
WHERE conversions > 0
