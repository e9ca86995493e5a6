-- Does the optimizer update the parameters with many kernels, each of which reads and writes them again? Without a range for
-- the optimizer's step, its class is recognized by the order of its kernels.
--
-- Saving: One pass over the parameters replaces many: 7 reads and writes replace about 20 for Adam and its variants, 5 replace 13 for
--   Adagrad and RMSprop, and 5 replace 8 for SGD. The launches of the other passes go.
-- Reads: op_names, optimizer_ops, recognized_kernels
-- Only with: optimizer steps + recognized optimizers
-- Fix: use a fused optimizer
-- Summary: {saving_pct} of this run goes to an optimizer that is not fused; {remedy}
-- Evidence:
--   {optimizer} made {updates} updates, each with about {kernels} kernels that took {update_ns}.
-- Action:
--   {fix}
-- Parameters:
--   $kernel_floor_ns  threshold, declared in launch_configs
-- Columns:
--   optimizer  the optimizer's class
--   updates    how often it ran
--   kernels    the mean number of kernels in an update
--   update_ns  their mean time in an update
--   remedy     short advice; it depends on whether PyTorch has a fused kernel for the optimizer
--   fix        the full advice
--   edits      how the fix changes the timeline
WITH update_ops AS (
    SELECT optimizer, source_id, update_ns, op, name_id, full_duration_ns, multi_tensor, fused_or_model,
        arg_max(name_id, (full_duration_ns, name_id)) OVER (PARTITION BY optimizer) AS longest_name_id
    FROM optimizer_ops JOIN (
        -- A closure runs the model inside the update.
        SELECT name_id, name LIKE '%multi_tensor_apply%' AS multi_tensor, regexp_matches(name, '(?i)fused|triton_') OR tiled AS fused_or_model FROM op_names
    ) USING (name_id)
    WHERE optimizer IN ('Adam', 'AdamW', 'SGD', 'Adagrad', 'RMSprop', 'Adadelta', 'Adamax', 'NAdam', 'RAdam')
), totals AS (
    SELECT optimizer, count(DISTINCT (source_id, update_ns)) AS updates, count(*) AS launches, sum(full_duration_ns) AS total_ns, list(op) AS ops,
        -- A fused update has as many launches as one pass over all tensors.
        list(op) FILTER (NOT multi_tensor OR name_id <> longest_name_id) AS merged_ops,
        -- A kernel for one small tensor is nearly all start and end, which the fused kernel pays once.
        sum(CASE WHEN multi_tensor THEN full_duration_ns ELSE greatest(0, full_duration_ns - 0.3 * $kernel_floor_ns) END) AS moving_ns,
        -- SGD without momentum is one pass already.
        CASE WHEN optimizer <> 'SGD' THEN 0.38 WHEN count(DISTINCT name_id) > 1 THEN 0.65 ELSE 1 END AS keep
    FROM update_ops
    GROUP BY optimizer
    HAVING NOT bool_or(fused_or_model)
), priced AS (
    SELECT optimizer, updates, launches, total_ns,
        [{'change': 'shorten', 'ids': ops, 'keep': keep * moving_ns / greatest(1, total_ns)}, {'change': 'merge', 'ids': merged_ops}] AS edits
    FROM totals
    UNION ALL
    SELECT variant, sum(occurrences) FILTER (part <> 'other passes')::BIGINT, sum(kernels)::BIGINT, sum(total_ns),
        list({'change': 'shorten', 'group': number, 'keep': CASE variant WHEN 'SGD' THEN 0.65 ELSE 0.38 END
            * CASE part WHEN 'tensors' THEN greatest(0, 1 - 0.3 * $kernel_floor_ns * kernels / greatest(1, total_ns)) ELSE 1 END})
            || list({'change': 'merge', 'group': number, 'keep': 0::DOUBLE}) FILTER (part <> 'last pass')
    FROM recognized_kernels WHERE pattern = 'optimizer'
    GROUP BY variant
)
SELECT optimizer, updates, round(launches / updates) AS kernels, total_ns / updates AS update_ns,
    CASE WHEN optimizer IN ('Adam', 'AdamW', 'SGD', 'Adagrad') THEN 'pass fused=True' ELSE 'compile its step' END AS remedy,
    CASE remedy
        WHEN 'pass fused=True' THEN concat('Create the optimizer with `torch.optim.', optimizer, '(model.parameters(), …, fused=True)`.',
            CASE optimizer WHEN 'Adagrad' THEN ' If your PyTorch refuses that on a GPU, use `torch.compile(optimizer.step)`.' END)
        ELSE optimizer || ' has no `fused=True`. Create `step = torch.compile(optimizer.step)` once, and call that instead.'
    END AS fix,
    edits
FROM priced
ORDER BY total_ns DESC, optimizer
