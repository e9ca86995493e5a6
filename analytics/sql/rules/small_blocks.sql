-- Are a kernel's blocks so small that they leave part of a warp empty, hit the SM's limit on blocks, or take longer to dispatch
-- than to run?
--
-- Saving: The kernel runs as it would with larger blocks.
-- Reads: launch_configs
-- Only with: launch_configs
-- Not with: vllm + xla
-- Fix: use larger blocks
-- Summary: {saving_pct} of this run is lost to the tiny blocks of `{kernel}`; use 256 threads per block
-- Evidence:
--   `{kernel}` ran {calls} times, for {mean_ns} each, as {blocks} blocks of only {threads} threads, which fill {occupancy_pct} of an SM.
-- Action:
--   Use 128 to 256 threads per block, in a multiple of the warp size. `gpudyno tune` finds the best size.
-- Columns:
--   kernel         as in launch_configs
--   blocks         as in launch_configs
--   threads        as in launch_configs
--   occupancy_pct  as in launch_configs
--   calls          as in launch_configs
--   mean_ns        as in launch_configs
--   saved_ns       the kernel time that the fix saves
--   edits          how the fix changes the timeline
SELECT kernel, blocks, threads, occupancy_pct, sum(calls)::BIGINT AS calls, avg(mean_ns) AS mean_ns,
    sum(launch_configs.calls * launch_configs.mean_ns * (1 - keep))::BIGINT AS saved_ns, list({'change': 'shorten', 'ids': ops, 'keep': keep}) AS edits
FROM launch_configs
WHERE rule = 'small_blocks'
GROUP BY ALL
HAVING saved_ns > 0
ORDER BY saved_ns DESC, kernel, blocks, threads
