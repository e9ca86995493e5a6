-- Which GPU ops does the report cover? Those of the chosen runs, clipped to the window.
--
-- Reads: gpus
-- Parameters:
--   $from_ns  start of the window, or NULL
--   $to_ns    end of the window, or NULL
-- Columns:
--   gpu       as in gpus
--   kind      as in gpu_ops
--   name      as in gpu_ops
--   start_ns  start, clipped
--   end_ns    end, clipped
--   bytes     as in gpu_ops
--   whole_ns  duration before clipping, in which those bytes moved
SELECT gpu, kind, o.name, greatest(start_ns, $from_ns::BIGINT) AS start_ns, least(end_ns, $to_ns::BIGINT) AS end_ns,
    bytes, duration_ns AS whole_ns
FROM gpu_ops AS o JOIN gpus USING (source_id, device)
WHERE $from_ns::BIGINT IS NULL OR (o.end_ns > $from_ns::BIGINT AND o.start_ns < $to_ns::BIGINT)
