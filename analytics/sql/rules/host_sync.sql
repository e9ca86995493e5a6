-- Did the host wait for the GPU, so that the GPU then had to wait for the host? The saving is the idle
-- time from the moment that a blocking call drained the queue on, as far as the lead
-- that the host lost by waiting would have covered it.
--
-- Reads: gpu_sources, gaps, idle_time
-- Only with: host_sync >= $min_saving_pct
-- Summary: {saving_pct} of this run is the GPU left idle by {culprit}; drop that wait
-- Evidence:
--   Blocking calls drained the GPU's queue {sum:syncs} times, which left it idle for {sum:saving_ns}.
--   {syncs} of them were {culprit}.
-- Action:
--   Keep results on the GPU: accumulate in a tensor and call .item(), .cpu() or print once in many steps, replace boolean
--   masks with torch.where, and copy with non_blocking=True. torch.cuda.set_sync_debug_mode("warn") shows each line.
--   {hint}
-- Columns:
--   call       the blocking call
--   operator   the operator or NVTX range that made it, if known
--   culprit    both in words
--   hint       how to get the operator, where there is none
--   syncs      how often
--   saving_ns  the idle time
WITH drained AS (
    SELECT source_id, call, external_id, count(DISTINCT gap) FILTER (drains) AS syncs, sum(i.end_ns - i.start_ns) AS ns
    FROM idle_time AS i JOIN gaps USING (gap)
    WHERE cause = 'host_sync'
    GROUP BY ALL
), callers AS (
    SELECT source_id, external_id, min(name) AS operator FROM host_ops SEMI JOIN drained USING (source_id, external_id) WHERE kind IN ('operator', 'annotation') GROUP BY ALL
)
SELECT call, operator,
    concat('`', call, '`', ' in `' || CASE operator WHEN 'aten::_local_scalar_dense' THEN '.item()' ELSE operator END || '`') AS culprit,
    CASE WHEN operator IS NULL THEN 'To see which operator waits, run the loop under `with torch.autograd.profiler.emit_nvtx():`, or mark its parts with NVTX ranges.' END AS hint,
    sum(syncs)::BIGINT AS syncs, sum(ns)::BIGINT AS saving_ns
FROM drained LEFT JOIN callers USING (source_id, external_id)
GROUP BY call, operator
ORDER BY saving_ns DESC, call, operator
