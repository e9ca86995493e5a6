-- Does DistributedDataParallel broadcast the model's buffers before every forward pass?
--
-- Saving: Those broadcasts go, and so does the work of the host and the GPU to pack the buffers and copy each one back.
-- Reads: gpu_sources, op_names, ops, call_kinds, calls
-- Only with: broadcast kernels
-- Fix: stop DDP's buffer broadcasts
-- Summary: {saving_pct} of this run goes to DDP's broadcasts of buffers; turn them off
-- Evidence:
--   `{kernel}` ran {calls} times at the start of DistributedDataParallel's forward pass, for {total_ns} in all. Each rank waits there for the slowest.
--   To pack the buffers and copy them back, the host launched {copies} more ops, and took {host_ns}.
-- Action:
--   Pass `broadcast_buffers=False` to DistributedDataParallel. Each rank then keeps its own running statistics of batch norm, and a
--   checkpoint has those of the rank that saves it.
-- Columns:
--   kernel    the broadcast
--   calls     how often it ran
--   total_ns  its total duration
--   copies    the number of ops that packed and unpacked the buffers, or NULL
--   host_ns   the host's time from the start of each forward pass to the launch of the last of these ops
--   edits     how the fix changes the timeline
WITH forward_passes AS (
    SELECT source_id, pid, thread, start_ns AS from_ns, end_ns AS until_ns FROM host_ops SEMI JOIN gpu_sources USING (source_id)
    WHERE name = 'DistributedDataParallel.forward'
), leading_ops AS (
    -- The buffers are exchanged before the model's first kernel. A later broadcast is the model's own.
    SELECT op, ops.source_id, pid, thread, from_ns, launch_end_ns, full_duration_ns, name, ops.work = 'communication' AND name LIKE '%Broadcast%' AS broadcast
    -- An ASOF join sorts its left side even if the right side is empty, so the left side is filtered first.
    FROM (FROM ops WHERE launch_start_ns >= (SELECT min(from_ns) FROM forward_passes)) AS ops
    ASOF JOIN forward_passes AS f ON ops.source_id = f.source_id AND launch_start_ns >= from_ns JOIN op_names USING (name_id)
    WHERE launch_start_ns <= until_ns
    QUALIFY bool_and(broadcast OR name LIKE '%CatArrayBatchedCopy%' OR ops.work = 'copy') OVER (PARTITION BY ops.source_id, from_ns ORDER BY launch_start_ns)
), exchange_ops AS (
    FROM leading_ops WHERE name NOT LIKE '%HtoD%' QUALIFY bool_or(broadcast) OVER (PARTITION BY source_id, from_ns)
), exchanges AS (
    SELECT source_id, pid, coalesce(thread, 0) AS thread, from_ns, max(launch_end_ns) AS until_ns FROM exchange_ops GROUP BY ALL
), exchange_calls AS (
    -- The host's work before the first call is mostly from before the forward pass, and stays.
    SELECT call FROM (FROM calls JOIN call_kinds USING (call_kind) WHERE start_ns >= (SELECT min(from_ns) FROM exchanges)) AS c
    ASOF JOIN exchanges AS e ON c.source_id = e.source_id AND c.thread = e.thread AND start_ns >= from_ns
    WHERE start_ns < until_ns
    QUALIFY row_number() OVER (PARTITION BY c.source_id, from_ns ORDER BY start_ns) > 1
)
SELECT mode(name) FILTER (broadcast) AS kernel, count(*) FILTER (broadcast) AS calls, sum(full_duration_ns) FILTER (broadcast)::BIGINT AS total_ns,
    nullif(count(*) FILTER (NOT broadcast), 0) AS copies, (SELECT sum(until_ns - from_ns)::BIGINT FROM exchanges) AS host_ns,
    [{'change': 'merge', 'ids': list(op)}, {'change': 'shorten', 'ids': list(op), 'keep': 0},
        {'change': 'offload', 'ids': (SELECT list(call) FROM exchange_calls)}] AS edits
FROM exchange_ops
HAVING calls > 0
