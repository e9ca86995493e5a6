-- Are copies slow because the host's memory is not pinned?
--
-- Saving: The copies run at the rate of the run's own pinned copies, or else of the PCIe link, and those to the GPU no longer block.
--   A DataLoader without workers pins each batch itself, which takes the host as long as the copy did.
-- Reads: ops, host_calls, copy_syncs, host_copies, program
-- Only with: pageable copies
-- Not with: vllm
-- Fix: pin memory
-- Summary: {saving_pct} of this run goes to copying pageable memory; pin it
-- Evidence:
--   {copies} `Memcpy {direction}` moved {bytes} of pageable memory in {total_ns}, at {gb_per_s}. Pinned memory should reach {pinned_gb_per_s}, and lets the host go on during a copy.
-- Action:
--   {fix}
-- Parameters:
--   $min_copy_bytes  threshold, declared in calls
-- Columns:
--   direction        as in gpu_ops
--   copies           number of copies
--   bytes            their total size
--   total_ns         their total duration
--   gb_per_s         their rate
--   pinned_gb_per_s  as in host_copies
--   fix              the advice
--   edits            how the fix changes the timeline
WITH sizes AS (
    SELECT direction, bytes, count(*) AS copies, sum(full_duration_ns) AS total_ns, pinned_gb_per_s, list(op) AS ops
    FROM ops JOIN (SELECT DISTINCT gpu, pinned_gb_per_s FROM host_copies) USING (gpu)
    WHERE host_memory = 'pageable' AND bytes >= $min_copy_bytes AND full_duration_ns > 0
    GROUP BY direction, bytes, pinned_gb_per_s
), blocking AS (
    -- PyTorch follows each copy that lacks non_blocking=True with a sync. The fix also covers a batch's small tensors, such as its labels.
    SELECT list(copy.call) || coalesce(list(sync.call) FILTER (sync.call > 0), []) AS calls, list(copy.call) FILTER (copy.role = 'staging') AS large_calls
    FROM host_calls AS copy LEFT JOIN (FROM host_calls JOIN copy_syncs ON call = sync_call WHERE name LIKE '%StreamSync%') AS sync ON sync.copy_call = copy.call
    WHERE copy.host_memory = 'pageable' AND copy.direction = 'HtoD'
)
SELECT direction, sum(copies)::BIGINT AS copies, sum(sizes.copies * bytes) AS bytes, sum(total_ns)::BIGINT AS total_ns,
    sum(sizes.copies * sizes.bytes) / sum(sizes.total_ns) AS gb_per_s, max(pinned_gb_per_s) AS pinned_gb_per_s,
    CASE
        WHEN jax AND direction = 'DtoH' THEN 'Fetch large results into pinned memory, with `jax.device_put(y, y.sharding.with_memory_kind("pinned_host"))`.'
        WHEN jax THEN 'In the thread that loads a batch, pin it with `x = jax.device_put(batch, sharding.with_memory_kind("pinned_host"))`, and send it with `jax.device_put(x, sharding)`.'
        WHEN NOT pytorch THEN 'Allocate the host''s buffer once with `cudaMallocHost`, or register it with `cudaHostRegister`, and copy with `cudaMemcpyAsync`.'
        WHEN direction = 'DtoH' THEN 'Allocate the host''s buffer once with `out = torch.empty(shape, pin_memory=True)`, and fill it with `out.copy_(x)`.'
        WHEN loader IS NOT NULL THEN 'Pass `pin_memory=True` to the DataLoader, and copy with `x.cuda(non_blocking=True)`.'
        ELSE 'Pin the host''s buffer once with `x = x.pin_memory()`, reuse it, and copy with `x.cuda(non_blocking=True)`.'
    END AS fix,
    list({'change': 'shorten', 'ids': ops, 'keep': least(1, sizes.copies * sizes.bytes / sizes.pinned_gb_per_s / sizes.total_ns), 'ns': 0::DOUBLE})
        || CASE direction WHEN 'HtoD' THEN [{'change': 'unblock', 'ids': calls, 'keep': 0, 'ns': 0},
            {'change': 'delay', 'ids': large_calls, 'keep': 0, 'ns': CASE loader WHEN 'single' THEN sum(sizes.total_ns) / sum(sizes.copies) ELSE 0 END}]
            ELSE [] END AS edits
FROM sizes, blocking, program
GROUP BY direction, calls, large_calls, pytorch, jax, loader
ORDER BY total_ns DESC, direction
