-- Where does a slow stretch of one GPU's timeline spend more time than a usual stretch? Each row is the largest difference of its
-- kind.
--
-- Reads: op_names, ops, host_calls, call_gpus, stalls, stall_activities
-- Parameters:
--   $stretches  the slow stretch and then the usual one, as a JSON list of objects with gpu, start_ns and end_ns
-- Columns:
--   kind        'op' for a kernel or copy, 'stall', or the role of a call: 'alloc', 'free', 'driver' or 'profiler'
--   name        the name of the op or call, or the stall's activity if it is known
--   extra       how many more of them the slow stretch has
--   extra_ns    how much more time they take in it
WITH stretches AS (
    SELECT unnest(from_json($stretches::JSON, '[{"gpu": "INTEGER", "start_ns": "BIGINT", "end_ns": "BIGINT"}]')) AS stretch, unnest([1, -1]) AS sign
), events AS (
    SELECT gpu, 'op' AS kind, name, start_ns, end_ns FROM ops JOIN op_names USING (name_id) WHERE ops.work <> 'communication'
    UNION ALL
    SELECT gpu, role, name, start_ns, end_ns FROM host_calls JOIN call_gpus USING (call_kind) WHERE role IN ('alloc', 'free', 'driver', 'profiler')
    UNION ALL
    SELECT gpu, 'stall', activity, from_ns, to_ns FROM stalls JOIN (SELECT activity, unnest(calls) AS call FROM stall_activities) USING (call)
)
SELECT DISTINCT ON (kind) kind, name, sum(sign)::BIGINT AS extra,
    sum(sign * (least(end_ns, stretch.end_ns) - greatest(start_ns, stretch.start_ns)))::BIGINT AS extra_ns
FROM events JOIN stretches ON gpu = stretch.gpu AND start_ns < stretch.end_ns AND end_ns > stretch.start_ns
GROUP BY kind, name
ORDER BY extra_ns DESC, kind, name
