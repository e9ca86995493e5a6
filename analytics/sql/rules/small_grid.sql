-- Is a kernel launched with too few blocks to fill the GPU? Matrix and attention kernels count only if they leave half of the SMs
-- empty.
--
-- Saving: The kernel runs as it would with a grid that fills the GPU.
-- Reads: launch_configs
-- Only with: launch_configs
-- Not with: vllm + xla
-- Fix: launch more blocks
-- Summary: {saving_pct} of this run is lost to the small grid of `{kernel}`; launch more blocks
-- Evidence:
--   `{kernel}` ran {calls} times, for {mean_ns} each, as {blocks} blocks of {threads} threads on {sms} SMs. That is {occupancy_pct} of the threads that the GPU can run at once.
-- Action:
--   Split the work into more blocks, several for each SM: size the grid from the data, or split a reduction in two passes.
-- Columns:
--   kernel         as in launch_configs
--   blocks         as in launch_configs
--   threads        as in launch_configs
--   sms            as in launch_configs
--   occupancy_pct  as in launch_configs
--   calls          as in launch_configs
--   mean_ns        as in launch_configs
--   saved_ns       the kernel time that the fix saves
--   edits          how the fix changes the timeline
SELECT kernel, blocks, threads, sms, occupancy_pct, sum(calls)::BIGINT AS calls, avg(mean_ns) AS mean_ns,
    sum(launch_configs.calls * launch_configs.mean_ns * (1 - keep))::BIGINT AS saved_ns, list({'change': 'shorten', 'ids': ops, 'keep': keep}) AS edits
FROM launch_configs
WHERE rule = 'small_grid'
GROUP BY ALL
HAVING saved_ns > 0
ORDER BY saved_ns DESC, kernel, blocks, threads
