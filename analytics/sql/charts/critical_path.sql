-- Where does the critical path run? It is the chain of work that decided when the last op ended. The simulator finds it, and this
-- query names its lanes as marks does. There is a row for each lane and kind of work.
--
-- Reads: gpu_sources, ops, call_kinds, calls
-- Only with: gpu_sources
-- Parameters:
--   $origin_ns  the time that the page counts from; see processes
--   $path       a JSON array of the path's ranges by lane; see bindCriticalPath in charts_path.go
-- Columns:
--   source_id   as in marks
--   kind        as in marks: 'gpu' or 'api'
--   owner       as in marks
--   track       as in marks
--   work        as in op_names; or 'host'; or 'queued' for the time between two ops that were both queued
--   total_ns    the path's time in this row. It is exact, while a short range counts for its longer neighbours in the next two columns
--   starts      start of each range, relative to $origin_ns
--   lengths     length of each range
WITH lanes AS (
    SELECT unnest(from_json($path::VARCHAR,
        '[{"op": "INTEGER", "call": "INTEGER", "work": "VARCHAR", "total_ns": "BIGINT", "starts": ["BIGINT"], "lengths": ["BIGINT"]}]'), max_depth := 2)
), placed AS (
    SELECT source_id, 'gpu' AS kind, device::BIGINT AS owner, stream AS track, lanes.*
    FROM lanes JOIN ops USING (op) JOIN (SELECT DISTINCT gpu, source_id, device FROM gpu_sources) USING (gpu, source_id)
    UNION ALL
    SELECT source_id, 'api', pid, nullif(thread, 0), lanes.* FROM lanes JOIN calls USING (call) JOIN call_kinds USING (call_kind)
)
SELECT source_id, kind, owner, track, work, total_ns, [start_ns - $origin_ns::BIGINT FOR start_ns IN starts] AS starts, lengths
FROM placed
ORDER BY total_ns DESC, source_id, kind, owner, track, work
