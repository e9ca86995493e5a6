-- Is attention written out, so that its matrix of scores goes through memory several times? It is recognized by its shapes: a
-- softmax over a tensor that one batched product writes and another reads. Without shapes, it is a softmax that only elementwise
-- kernels separate from a product on either side.
--
-- Saving: Every operator on a tensor of that shape goes, and so do the copies that make the heads contiguous for the products.
--   Fused attention takes their place, at about half of the tensor cores' peak rate in 16 bits, or 40% of the FP32 peak.
--   With few queries or keys, its time is that of reading its inputs and writing its result. Without shapes, its time
--   is estimated from that of the products.
-- Reads: gpu_sources, gpus, ops, recognized_kernels, program
-- Only with: softmax kernels
-- Not with: vllm
-- Fix: use fused attention
-- Summary: {saving_pct} of this run goes to attention that is not fused; use a fused kernel
-- Evidence:
--   Attention ran {layers} times{scores}. Its {kernels} kernels took {total_ns}, where fused attention would take about {fused_ns}.
-- Action:
--   {fix}
-- Parameters:
--   $kernel_floor_ns  threshold, declared in launch_configs
-- Columns:
--   scores    a phrase with the shape of the scores, if known: batch times heads, queries and keys
--   layers    how often the forward pass computed them
--   kernels   how many kernels read or wrote them
--   total_ns  their total duration
--   fused_ns  the estimated duration of fused attention
--   fix       the advice
--   edits     how the fix changes the timeline
WITH shaped_calls AS (
    -- Each operand with three or more dimensions becomes [batch, rows, columns].
    SELECT source_id, external_id, name, input_types->>0 AS type,
        CASE WHEN name = 'aten::copy_' AND type = (input_types->>1) THEN try_cast(input_dims->0 AS DOUBLE[]) END AS copied,
        [[list_product(d[:-3]), d[-2], d[-1]] FOR d IN try_cast(input_dims AS DOUBLE[][]) IF len(d) >= 3] AS operands
    FROM host_ops SEMI JOIN gpu_sources USING (source_id) SEMI JOIN ops USING (source_id, external_id)
    WHERE kind = 'operator' AND input_dims IS NOT NULL
), with_results AS (
    SELECT *, CASE WHEN name IN ('aten::bmm', 'aten::baddbmm') THEN [operands[-2][1], operands[-2][2], operands[-1][3]] END AS result FROM shaped_calls
    WHERE len(operands) > 0
), math_backend AS (
    -- scaled_dot_product_attention falls back on this operator, which computes in 32 bits whatever its inputs are.
    SELECT count(*) > 0 AS falls_back, coalesce(bool_or(regexp_matches(input_types->>0, 'Half|BFloat16')), false) AS from_16_bits
    FROM host_ops SEMI JOIN gpu_sources USING (source_id)
    WHERE name = 'aten::_scaled_dot_product_attention_math'
), attentions AS (
    -- einsum folds heads that share their keys into the rows of the product, so the softmax can see the scores in another shape.
    -- No fused kernel takes 64 bits.
    SELECT scores, [scores, transposed] || list(DISTINCT softmax_input) AS shapes, max(head_size) AS head_size,
        bool_or(type = 'float' AND NOT from_16_bits) AS in_fp32
    FROM (
        SELECT DISTINCT result AS scores, [result[1], result[3], result[2]] AS transposed, operands[-1][2] AS head_size, type
        FROM with_results WHERE result IS NOT NULL AND type <> 'double'
    )
    JOIN (SELECT DISTINCT operands[1] AS softmax_input FROM with_results WHERE regexp_full_match(name, 'aten::_(safe_|masked_)?softmax'))
        ON softmax_input[1] * softmax_input[2] = scores[1] * scores[2] AND softmax_input[3] = scores[3], math_backend
    WHERE scores IN (SELECT operands[1] FROM with_results WHERE name = 'aten::bmm')
        OR transposed IN (SELECT operands[2] FROM with_results WHERE name = 'aten::bmm')
    GROUP BY scores, transposed
), on_scores AS (
    -- The forward pass has two products of 2 FLOPs for each score and each element of a head, and the backward pass five. The
    -- forward pass moves the queries, keys, values and results, and the backward pass also their gradients.
    SELECT scores, op, full_duration_ns, name LIKE '%softmax' AS forward, name LIKE '%softmax%' AS softmax,
        CASE WHEN softmax THEN CASE WHEN forward THEN 4 ELSE 10 END * list_product(scores) * head_size
            / (1000 * CASE WHEN in_fp32 THEN 0.4 * fp32_tflops ELSE 0.5 * fp16_tflops END) END AS compute_ns,
        CASE WHEN forward THEN 2 ELSE 4 END * scores[1] * (scores[2] + scores[3]) * head_size * CASE WHEN in_fp32 THEN 4 ELSE 2 END
            / (0.8 * memory_gb_per_s) AS memory_ns,
        CASE WHEN compute_ns > 0 THEN 2 * $kernel_floor_ns + greatest(compute_ns, memory_ns) END AS fused_ns
    FROM with_results
    JOIN attentions ON result = scores OR list_has_any(operands, shapes)
        OR len(copied) >= 4 AND list_contains(copied, head_size) AND list_product(copied) / scores[1] / head_size IN (scores[2], scores[3])
    JOIN ops USING (source_id, external_id) JOIN gpus USING (gpu)
), by_shapes AS (
    SELECT ' with scores of shape ' || scores::BIGINT[]::VARCHAR AS scores, count(*) FILTER (forward) AS layers, count(*) AS kernels,
        sum(full_duration_ns)::BIGINT AS total_ns, sum(fused_ns) AS fused_ns,
        [{'change': 'merge', 'ids': list(op) FILTER (NOT softmax)}, {'change': 'shorten', 'ids': list(op) FILTER (NOT softmax), 'keep': 0::DOUBLE},
            {'change': 'replace', 'ids': list(op) FILTER (softmax), 'keep': sum(on_scores.fused_ns) / sum(full_duration_ns) FILTER (softmax)}] AS edits
    FROM on_scores
    GROUP BY on_scores.scores
    HAVING sum(on_scores.fused_ns) > 0 AND sum(full_duration_ns) FILTER (softmax) > 0
), recognized AS (
    -- The factors follow from the rates above, for heads of 64 to 128 elements. In 16 bits and TF32, a product takes the time to move
    -- the scores. In FP32 it runs at half the peak. Fused kernels use no TF32. Products that outweigh the softmax mostly read keys
    -- and values, which the fused kernel must do too.
    SELECT *, sum(CASE part WHEN 'softmax' THEN 2 * $kernel_floor_ns * occurrences
        WHEN 'products' THEN greatest(0, total_ns - 0.5 * $kernel_floor_ns * kernels) * CASE WHEN backward THEN 1.25 ELSE 1 END
            * CASE WHEN variant = 'FP32' THEN 1.2 WHEN size = 1 THEN 0.9 WHEN variant = 'TF32' THEN 2.5 ELSE 0.5 END
        END) OVER (PARTITION BY variant, backward, size) AS fused_ns
    FROM recognized_kernels WHERE pattern = 'attention' AND variant <> 'FP64'
), by_order AS (
    SELECT '' AS scores, sum(occurrences) FILTER (part = 'softmax' AND NOT backward)::BIGINT AS layers, sum(kernels)::BIGINT AS kernels,
        sum(total_ns)::BIGINT AS total_ns, sum(fused_ns) FILTER (part = 'softmax') AS fused_ns,
        flatten(list(CASE WHEN part = 'softmax' THEN [{'change': 'replace', 'group': number, 'keep': fused_ns / greatest(1, total_ns)}]
            ELSE [{'change': 'merge', 'group': number, 'keep': 0}, {'change': 'shorten', 'group': number, 'keep': 0}] END)) AS edits
    FROM recognized HAVING count(*) > 0
)
SELECT scores, layers, kernels, total_ns, fused_ns,
    CASE WHEN jax THEN 'Replace the two products and the softmax with `jax.nn.dot_product_attention(q, k, v, is_causal=…, implementation="cudnn")`, on 16-bit inputs. Without that `implementation`, it is not fused.'
        WHEN falls_back
        THEN 'scaled_dot_product_attention falls back on its `MATH` backend. Allow the others: call it under `with torch.nn.attention.sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]):`, which warns of the reason if neither can run. They need inputs with 4 dimensions.'
        ELSE 'Replace the two products and the softmax with `torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=…)`. For a Hugging Face model, pass `attn_implementation="sdpa"`, and for nn.MultiheadAttention `need_weights=False`.'
    END AS fix,
    edits
FROM (FROM by_shapes UNION ALL FROM by_order), math_backend, program
ORDER BY total_ns DESC, scores
