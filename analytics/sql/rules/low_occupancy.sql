-- Do a kernel's registers or shared memory leave room for too few threads to hide latency? Matrix and attention kernels make that
-- trade by design, and are left out.
--
-- Saving: The kernel runs as it would at $saturation_pct occupancy.
-- Reads: launch_configs
-- Only with: launch_configs
-- Not with: vllm + xla
-- Fix: raise occupancy
-- Summary: {saving_pct} of this run is lost to low occupancy in `{kernel}`; cut its {limited_by}
-- Evidence:
--   `{kernel}` ran {calls} times, for {mean_ns} each, at {occupancy_pct} occupancy, limited by {limited_by}.
--   A block has {threads} threads with {registers} registers each, and {shared_bytes} of shared memory.
-- Action:
--   Let more blocks fit on an SM: use smaller tiles of shared memory, more threads for each tile, or __launch_bounds__ to cap
--   registers.
--   `gpudyno tune` can search for the best combination.
-- Columns:
--   kernel         as in launch_configs
--   threads        as in launch_configs
--   registers      as in launch_configs
--   shared_bytes   as in launch_configs
--   limited_by     as in launch_configs
--   occupancy_pct  as in launch_configs
--   calls          as in launch_configs
--   mean_ns        as in launch_configs
--   saved_ns       the kernel time that the fix saves
--   edits          how the fix changes the timeline
SELECT kernel, threads, registers, shared_bytes, limited_by, occupancy_pct, sum(calls)::BIGINT AS calls, avg(mean_ns) AS mean_ns,
    sum(launch_configs.calls * launch_configs.mean_ns * (1 - keep))::BIGINT AS saved_ns, list({'change': 'shorten', 'ids': ops, 'keep': keep}) AS edits
FROM launch_configs
WHERE rule = 'low_occupancy'
GROUP BY ALL
HAVING saved_ns > 0
ORDER BY saved_ns DESC, kernel, threads, registers
