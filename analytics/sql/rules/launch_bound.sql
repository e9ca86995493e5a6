-- Does the GPU finish ops faster than the host launches them? The saving is the idle time before ops that
-- were launched late for no other reason.
--
-- Reads: names, ops, gaps, idle_time
-- Summary: {saving_pct} of this run is the GPU waiting for launches; use CUDA graphs or larger batches
-- Evidence:
--   The host launched {sum:late} of {ops} ops after the GPU had run dry, which left it idle for {sum:saving_ns}. The median op
--   runs for {median_op_ns}. `{kernel}` waited most: {late} times, for {mean_wait_ns} each.
-- Action:
--   Launch less often: capture the step in a CUDA graph (torch.cuda.graph, or torch.compile with mode="reduce-overhead"),
--   use fused optimizers, or raise the batch size. Profiling slows the host, so expect somewhat less without it.
-- Columns:
--   kernel        the op that came late
--   late          how often
--   mean_wait_ns  the mean idle time before it
--   ops           all ops in the report
--   median_op_ns  their median duration
--   saving_ns     the idle time
WITH waited AS (
    SELECT name_id, count(DISTINCT gap) AS late, sum(i.end_ns - i.start_ns)::BIGINT AS saving_ns
    FROM idle_time AS i JOIN gaps USING (gap)
    WHERE cause = 'launch_bound'
    GROUP BY name_id
)
SELECT name AS kernel, late, saving_ns / late AS mean_wait_ns, ops, median_op_ns, saving_ns
FROM waited JOIN names USING (name_id), (SELECT count(*) AS ops, median(whole_ns) AS median_op_ns FROM ops)
ORDER BY saving_ns DESC, kernel
