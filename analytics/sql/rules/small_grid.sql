-- Are kernels launched with too few blocks to fill the GPU? The saving is what they would gain, while they
-- run alone, at the speed of a full grid.
--
-- Reads: launches
-- Only with: compute >= $min_saving_pct
-- Summary: {saving_pct} of this run is lost to the small grid of `{kernel}`; launch more blocks
-- Evidence:
--   `{kernel}` ran {calls} times, for {mean_ns} each, as {blocks} blocks of {threads} threads on {sms} SMs: {occupancy_pct} of the threads that the GPU holds.
-- Action:
--   Split the work into more blocks, several for each SM: size the grid from the data, or split a reduction in two passes. For a
--   library's kernel, raise the batch size, or run independent work on other streams.
-- Columns:
--   kernel         as in launches
--   blocks         as in launches
--   threads        as in launches
--   sms            as in launches
--   occupancy_pct  as in launches
--   calls          as in launches
--   mean_ns        as in launches
--   saving_ns      the saving
SELECT kernel, blocks, threads, sms, occupancy_pct, sum(calls)::BIGINT AS calls, avg(mean_ns) AS mean_ns, sum(gainable_ns * (1 - speed))::BIGINT AS saving_ns
FROM launches
WHERE rule = 'small_grid'
GROUP BY ALL
HAVING saving_ns > 0
ORDER BY saving_ns DESC, kernel, blocks, threads
