-- Which threads does the simulator replay?
--
-- Reads: launching_threads
-- Columns:
--   process_number  as in launching_threads; the rows are in the order of thread_number
--   source_number   as in launching_threads
--   pid             as in launching_threads, or -1
--   thread          as in launching_threads
--   target_gpus     as in launching_threads, in order
--   launches        as in launching_threads
--   graph_launches  as in launching_threads
SELECT process_number, source_number, coalesce(pid, -1) AS pid, thread, list_sort(target_gpus) AS target_gpus, launches, graph_launches
FROM launching_threads ORDER BY thread_number
