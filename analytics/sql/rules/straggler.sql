-- Do the other GPUs wait in collectives for the same one? The saving is their wait, where nothing else ran.
--
-- Reads: gpus, names, waits
-- Summary: {saving_pct} of this run is GPUs waiting for {late}; even out the load
-- Evidence:
--   The GPU at {late} causes {blame_pct} of all waiting in collectives. The others waited for it {sum:collectives} times, for {sum:saving_ns} in all,
--   most of it in `{kernel}`.
-- Action:
--   See what that GPU does more of, with --host and --device: longer batches, a slower loader, logging or checkpoints. If its work
--   is the same, check its clocks and temperature.
-- Columns:
--   late         the place of the GPU that is waited for
--   kernel       the collective
--   blame_pct    as in waits
--   collectives  as in waits
--   saving_ns    the wait
SELECT place AS late, name AS kernel, blame_pct, sum(collectives)::BIGINT AS collectives, sum(wait_ns)::BIGINT AS saving_ns
FROM waits JOIN gpus ON gpus.gpu = late_gpu JOIN names USING (name_id)
GROUP BY late_gpu, place, name, blame_pct
ORDER BY saving_ns DESC, late_gpu, kernel
