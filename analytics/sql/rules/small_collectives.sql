-- Does training make many collectives that are so small that starting them costs more than their data?
--
-- Saving: They are merged into few: their launches go, and a tenth of the time of the short ones remains.
-- Reads: op_names, ops, program
-- Only with: collective kernels
-- Fix: merge small collectives
-- Summary: {saving_pct} of this run goes to many small collectives; merge them
-- Evidence:
--   `{kernel}` ran {calls} times, for a median of {median_ns}.
--   That is {calls_per_step} times a step.
-- Action:
--   Send few large messages. {fix}
-- Parameters:
--   $small_collective_ns = 50000  A collective that is shorter than this is bound by latency, and not by its data.
--   $min_small_collectives = 32   How many of them a GPU must run in a step, or in a run without steps.
--   $gpu_steps  the number of steps, summed over the GPUs
-- Columns:
--   kernel          the collective
--   calls           how often it ran
--   median_ns       its median duration
--   calls_per_step  calls for each GPU and step, or NULL without steps
--   fix             the advice
--   edits           how the fix changes the timeline
SELECT op_names.name AS kernel, count(*) AS calls, median(full_duration_ns) AS median_ns, round(calls / nullif($gpu_steps, 0)) AS calls_per_step,
    CASE WHEN jax
        THEN 'XLA merges the collectives of one `jax.jit` up to a size: in `XLA_FLAGS`, raise `--xla_gpu_all_reduce_combine_threshold_bytes`, or the like for `all_gather` and `reduce_scatter`. Call `jax.lax.psum` once, on the whole tree of gradients.'
        ELSE 'Let DistributedDataParallel reduce the gradients, with `bucket_cap_mb=25` or more, instead of reducing each tensor. For other tensors, reduce them as one: `flat = torch.cat([t.flatten() for t in tensors]); dist.all_reduce(flat)`. SyncBatchNorm makes collectives in every layer; if each GPU''s batch is large enough, use BatchNorm.'
    END AS fix,
    [{'change': 'merge', 'ids': list(op)}, {'change': 'shorten', 'ids': list(op) FILTER (full_duration_ns < $small_collective_ns), 'keep': 0.1}] AS edits
FROM ops JOIN op_names USING (name_id), program
-- The small collectives of inference each need the result of the one before, so they cannot be merged.
WHERE ops.work = 'communication' AND training AND (pytorch OR jax)
GROUP BY kernel, jax
HAVING count(*) FILTER (full_duration_ns < $small_collective_ns) >= $min_small_collectives * greatest($gpu_steps, count(DISTINCT gpu))
ORDER BY calls DESC, kernel
