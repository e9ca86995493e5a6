-- Which thread made the calls of each kind?
--
-- Reads: call_kinds
-- Columns:
--   source_number  as in call_kinds; the rows are in the order of call_kind
--   pid            as in call_kinds, or -1
--   thread         as in call_kinds
--   name           as in call_kinds
--   api            whether the calls are the program's, and not the profiler's
SELECT source_number, coalesce(pid, -1) AS pid, thread, name, kind = 'api' AS api FROM call_kinds ORDER BY call_kind
