-- Which imported logs have samples in a time window, and which period do those cover?
--
-- Parameters:
--   $from_ns    start of the window, or NULL for all time
--   $to_ns      end of the window, or NULL for all time
--   $run        a run to list instead of the logs, whatever its kind; or NULL
-- Columns:
--   run         the run's label
--   first_ms    Unix time of its first sample in the window
--   last_ms     Unix time of its last sample in the window
--   arrived_ms  when the last of those samples reached the hub
SELECT run, epoch_ms(min(ts)) AS first_ms, epoch_ms(max(ts)) AS last_ms, epoch_ms(max(arrived)) AS arrived_ms
FROM gpu_samples
WHERE source_id IN (SELECT source_id FROM sources WHERE coalesce(run = $run::VARCHAR, kind IN ('smi', 'prometheus') AND $run::VARCHAR IS NULL))
    AND ts >= make_timestamp(coalesce($from_ns::BIGINT, 0) // 1000) AND ts < coalesce(make_timestamp($to_ns::BIGINT // 1000), 'infinity')
GROUP BY run
ORDER BY run
