-- For which GPUs do the calls of each kind count?
--
-- The calls of every thread of a process that uses the GPU count, except for threads that launch work only on other GPUs.
--
-- Reads: call_kinds, launching_threads
-- Columns:
--   call_kind  as in call_kinds
--   gpu        as in gpus
SELECT call_kind, gpu
FROM call_kinds AS k
JOIN (SELECT DISTINCT unnest(target_gpus) AS gpu, source_id, pid FROM launching_threads) AS gpu_users
    ON gpu_users.source_id = k.source_id AND (gpu_users.pid IS NOT DISTINCT FROM k.pid OR (kind = 'overhead' AND coalesce(k.pid, 0) <= 0))
LEFT JOIN launching_threads AS t ON t.source_id = k.source_id AND t.thread = k.thread AND t.pid IS NOT DISTINCT FROM k.pid
WHERE gpu > 0 AND coalesce(list_contains(target_gpus, gpu), true)
