-- Which runs are still being recorded, and which of them have ended a window of tracing lately?
--
-- Parameters:
--   $arrived_from_ns  what counts as lately
-- Columns:
--   run_id            as in sources
--   run               the run's label
--   paused            whether a pause of the run has arrived since then
SELECT run_id, min(run) AS run,
    run_id IN (SELECT run_id FROM host_ops WHERE kind = 'pause' AND arrived >= make_timestamp($arrived_from_ns::BIGINT // 1000)) AS paused
FROM sources
WHERE status = 'live' AND run_id IS NOT NULL
GROUP BY run_id
ORDER BY run
