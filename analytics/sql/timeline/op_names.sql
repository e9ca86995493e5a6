-- What kind of work does each GPU op do, judging by its name? There is a row for each distinct name, so that the regular
-- expressions run once for each name and not for each op.
--
-- Reads: gpu_sources
-- Parameters:
--   $collective_kernels  schemas.CollectiveKernelPattern
--   $generated_kernels   schemas.GeneratedKernelPattern
-- Columns:
--   name_id  a number that identifies the name within one report
--   kind     as in gpu_ops
--   name     as in gpu_ops
--   work     'communication' for collectives, 'copy' for copies and memsets, else 'compute'
--   tiled    whether it is a matrix, convolution or attention kernel; these are designed to hide latency with few threads
--   fp32     whether it is an FP32 matrix product or convolution that uses no tensor cores
--   tf32     whether its name says that it uses TF32, which AMD's libraries call XF32
--   library  whether it is a kernel of a library or compiler, whose launch sizes a user cannot change
--   converts_layout  whether it converts a tensor between NCHW and NHWC
--   role     its role in fusion: 'elementwise', 'reduction', 'normalization', 'matrix' (a product or convolution), 'fused'
--            (already), 'collective', 'copy' or 'other'
SELECT row_number() OVER (ORDER BY name, kind)::INTEGER AS name_id, kind, name,
    CASE
        WHEN kind IN ('memcpy', 'memset') THEN 'copy'
        WHEN regexp_matches(lower(name), $collective_kernels) AND NOT regexp_matches(name, $generated_kernels) THEN 'communication'
        ELSE 'compute'
    END::ENUM('communication', 'compute', 'copy') AS work,
    regexp_matches(lower(name),
        'gemm|matmul|[^a-z]b?mm[^a-z]|^bmm|(^|[^a-z]|[xhiw]|wg)mma|nvjet|cutlass|cudnn|cijk_|conv[^e]|convolve|winograd|[dw]grad|flash|fmha|attn|attention|triton_tem|fft') AS tiled,
    regexp_matches(lower(name),
        '(^|[^a-z])sgemm|scudnn|simt_sgemm|f32_f32f32|(grad(_alg\d|2d)?_engine\w*|winograd\w*|fft2d_\w*|pointwise_mult_and_sum_complex)<float')
        AND NOT regexp_matches(lower(name), 'tf32|tensorop|s884|s1688|wmma|__half|bfloat') AS fp32,
    regexp_matches(lower(name), '[tx]f32|cijk_\w+_s_mx_|cutlass_80_tensorop_s1688gemm_\d') AS tf32,
    regexp_matches(name, 'at::|_ZN2at|c10::|cudnn|cublas|cutlass|xmma|nvjet|Cijk_|(?i:miopen)|^(void )?(cub|thrust)::|^(volta|turing|ampere|maxwell)_'
        || '|^(void )?(gemv|splitKreduce|cunn_|softmax_warp|\(anonymous namespace\)::softmax_warp)|^triton_(poi|red|per|tem|for)_|fmha_|flash'
        || '|^((loop|input)_(\w+_)?fusion|gemm_fusion_\w+|fusion_\d+)(_\d+)*$') AS library,
    regexp_matches(name, '(?i)nchwToNhwc|nhwcToNchw') AS converts_layout,
    CASE
        WHEN work <> 'compute' THEN replace(work::VARCHAR, 'communication', 'collective')
        WHEN kind <> 'kernel' OR regexp_matches(name, 'FillFunctor|index|scatter|gather|distribution_') THEN 'other'
        WHEN regexp_matches(name, 'elementwise_kernel|fused_dropout_kernel') THEN 'elementwise'
        WHEN regexp_matches(name, '(?i)triton_|fused|(^|[^f])fusion|_and_|multi_tensor|foreach|flash|fmha|attn|attention') THEN 'fused'
        WHEN regexp_matches(name, 'softmax_warp|cunn_SoftMax|vectorized_layer_norm|bn_fw_|batch_norm_transform') THEN 'normalization'
        WHEN tiled THEN 'matrix'
        WHEN regexp_matches(name, 'native.*reduce_kernel|^cupy_(sum|prod|mean|max|min)($|_with)') THEN 'reduction'
        -- Kernels of CuPy and TensorFlow, and hand-written kernels that are named after an elementwise operation.
        WHEN regexp_matches(name, '^cupy_[a-z0-9_]+__|_GPU_DT_')
            OR regexp_matches(split_part(split_part(name, '(', 1), '<', 1),
                '(?i)(^|[^a-z]|vec|vector)(add|mul|multiply|scale|bias|s?axpy|residual|relu|gelu|silu|sigmoid|tanh)($|[^a-z]|kernel|bias)')
                THEN 'elementwise'
        ELSE 'other'
    END AS role
FROM (SELECT DISTINCT kind, name FROM gpu_ops SEMI JOIN gpu_sources USING (source_id))
ORDER BY name_id
