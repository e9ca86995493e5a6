-- Which configurations were timed again at the end of a search with one fingerprint? The fastest comes first.
--
-- A configuration is left out if its latest trial failed.
--
-- Parameters:
--   $kernel       name of the kernel
--   $fingerprint  as in trials
-- Columns:
--   device_name   GPU model
--   problem_size  as in trials
--   config        as in trials
--   fingerprint   as in trials
--   source_hash   as in trials
--   replayed      always false
--   status        always 'ok'
--   time_ms       median of the final timings
--   energy_j      median energy of the final timings, or NULL
--   trials        number of final timings
WITH matching AS (
    SELECT device_name, problem_size, config, fingerprint, source_hash, status, time_ms, energy_j, proposed_by,
        arg_max(status, (ts, arrived, number)) OVER (PARTITION BY config) AS latest_status
    FROM trials
    WHERE kernel = $kernel AND fingerprint = $fingerprint AND method NOT IN ('replay', 'imported')
)
SELECT device_name, problem_size, config, fingerprint, source_hash, false AS replayed, status,
    median(time_ms) AS time_ms, median(energy_j) AS energy_j, count(*) AS trials
FROM matching
WHERE proposed_by = 'final' AND status = 'ok' AND latest_status = 'ok'
GROUP BY device_name, problem_size, config, fingerprint, source_hash, status
ORDER BY median(matching.time_ms), config::VARCHAR
LIMIT 100
