-- Which launch configurations fill their GPU badly, and which rule does each break? A configuration is assigned to one rule. The
-- kernels of libraries are left out, because their users cannot change how they are launched.
--
-- The model is that a kernel speeds up in proportion to its resident threads until they saturate the memory, and that a thread with
-- many registers has more loads in flight.
--
-- Reads: gpus, op_names, exposed_ops
-- Only with: own kernels
-- Not with: vllm + xla
-- Parameters:
--   $min_occupancy_pct = 25   Occupancy below this is low. Few kernels can hide the latency of memory with less.
--   $saturation_pct = 60      The occupancy above which more threads no longer speed up a memory-bound kernel.
--   $kernel_floor_ns = 5000   The part of each kernel's duration that no fix removes. It is the time to start and drain, however
--                             the kernel is launched.
--   $block_dispatch_ns = 0.6  The time to dispatch one block to an SM. It was measured on an H100.
-- Columns:
--   gpu                       as in gpus
--   name_id                   as in op_names
--   kernel                    the kernel's full name
--   blocks                    as in ops
--   threads                   as in ops
--   registers                 as in ops
--   shared_bytes              as in ops
--   sms                       as in gpus
--   calls                     number of launches that ran alone for some time
--   mean_ns                   their mean duration
--   limited_by                what limits the number of blocks on an SM, as text
--   occupancy_pct             resident threads as a share of the most that the GPU can hold
--   rule                      the rule that the configuration breaks
--   ops                       the launches, as in ops
--   keep                      the share of their time that a good configuration would take. Time in which other ops ran too is
--                             kept, because those already fill the GPU
WITH configs AS (
    SELECT gpu, name_id, blocks, threads, registers, shared_bytes, count(*) AS calls, avg(full_duration_ns) AS mean_ns, list(op) AS ops,
        sum(alone_ns * greatest(0, 1 - $kernel_floor_ns / full_duration_ns)) AS improvable_ns
    FROM exposed_ops
    WHERE work = 'compute'
    GROUP BY gpu, name_id, blocks, threads, registers, shared_bytes
), limits AS (
    -- Each by_* column is the number of blocks that one resource allows on an SM. Registers are allocated to warps in units of 256,
    -- from four equal partitions. Since Ampere, each block also reserves 1 KiB of shared memory.
    SELECT *, ceil(threads / warp_size) AS warps,
        floor(threads_per_sm / warp_size / warps) AS by_threads,
        floor(4 * floor(registers_per_sm / 4 / (256 * ceil(nullif(registers, 0)::DOUBLE * warp_size / 256))) / warps) AS by_registers,
        floor(shared_bytes_per_sm / (nullif(shared_bytes, 0)::DOUBLE + CASE WHEN compute_capability >= 80 THEN 1024 ELSE 0 END)) AS by_shared,
        greatest(1, least(by_threads, by_registers, by_shared, blocks_per_sm)) AS resident_blocks
    FROM configs JOIN gpus USING (gpu) JOIN op_names USING (name_id)
), classified AS (
    -- The first rule that applies wins. A kernel is dispatch-bound if handing out its small blocks takes over 70% of its duration.
    SELECT *,
        CASE WHEN blocks / sms < resident_blocks THEN 'the grid' WHEN resident_blocks = by_threads THEN 'threads'
            WHEN resident_blocks = blocks_per_sm THEN 'the limit on blocks'
            WHEN resident_blocks = by_shared THEN 'shared memory' ELSE 'registers' END AS limited_by,
        100 * least(blocks / sms, resident_blocks) * threads / threads_per_sm AS occupancy_pct,
        threads < 128 AND blocks * $block_dispatch_ns > 0.7 * mean_ns AS dispatch_bound,
        CASE
            WHEN library OR (fp32 AND faster_precision IS NOT NULL) OR compute_capability IS NULL OR coalesce(blocks * threads * sms * threads_per_sm, 0) <= 0 THEN NULL
            -- A good tile size can leave some SMs empty.
            WHEN tiled THEN CASE WHEN blocks < sms / 2 THEN 'small_grid' END
            WHEN blocks < sms OR (limited_by = 'the grid' AND occupancy_pct < $min_occupancy_pct) THEN 'small_grid'
            WHEN threads < warp_size OR dispatch_bound OR (limited_by = 'the limit on blocks' AND occupancy_pct < $saturation_pct) THEN 'small_blocks'
            WHEN occupancy_pct < $min_occupancy_pct THEN 'low_occupancy'
        END AS rule
    FROM limits
)
SELECT gpu, name_id, name AS kernel, blocks, threads, registers, shared_bytes, sms, calls, mean_ns, limited_by, occupancy_pct, rule, ops,
    1 - improvable_ns / (calls * mean_ns) * (1 - least(1, blocks / sms,
        CASE WHEN NOT tiled THEN occupancy_pct * greatest(1, registers / 64) / $saturation_pct END,
        CASE WHEN dispatch_bound THEN threads / 128 END)) AS keep
FROM classified
WHERE rule IS NOT NULL
