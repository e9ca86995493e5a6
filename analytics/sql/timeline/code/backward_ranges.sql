-- Which operator of the forward pass does each part of PyTorch's backward pass belong to? Both have the same sequence number.
--
-- Reads: launching_threads
-- Columns:
--   thread_number   the thread of the backward pass, as in launching_threads; the rows are sorted by that, and then by start_ns
--   start_ns        start of the part
--   end_ns          end of the part
--   forward_thread  the thread of the forward operator, as in launching_threads
--   forward_ns      the middle of the forward operator
WITH numbered AS MATERIALIZED (
    SELECT thread_number, process_number, start_ns, end_ns, try_cast(metadata->>'Sequence number' AS BIGINT) AS number,
        name LIKE 'autograd::engine::evaluate\_function%' ESCAPE '\' OR name LIKE '%Backward%' AS backward
    FROM host_ops AS h
    JOIN launching_threads AS t ON h.source_id = t.source_id AND h.pid IS NOT DISTINCT FROM t.pid AND coalesce(h.thread, 0) = t.thread
    WHERE kind = 'operator' AND contains(metadata, '"Sequence number"')
), forward AS (
    -- The number grows only when an operator needs a gradient, so that operator is the last to have it.
    SELECT process_number, number, arg_max(thread_number, start_ns) AS forward_thread, arg_max(start_ns + (end_ns - start_ns) // 2, start_ns) AS forward_ns
    FROM numbered WHERE NOT backward
    GROUP BY ALL
)
SELECT thread_number, min(start_ns) AS start_ns, max(end_ns) AS end_ns, forward_thread, forward_ns
FROM numbered JOIN forward USING (process_number, number)
WHERE backward
GROUP BY ALL
ORDER BY thread_number, start_ns
