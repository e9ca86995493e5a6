-- What is known about the configurations of a kernel? Replayed trials are summed up apart from
-- measured ones. Beyond 50,000 rows, the fastest of each GPU model and size are kept.
--
-- Parameters:
--   $kernel                name of the kernel
-- Columns:
--   device_name            GPU model
--   problem_size           sizes
--   config                 configuration
--   replayed               whether the times came from a recording
--   time_ms                median over the trials that worked, or NULL
--   trials                 number of trials
SELECT device_name, problem_size, config, method = 'replay' AS replayed, median(time_ms) AS time_ms, count(*) AS trials
FROM trials
WHERE kernel = $kernel
GROUP BY device_name, problem_size, config, replayed
ORDER BY row_number() OVER (PARTITION BY device_name, problem_size, replayed ORDER BY median(trials.time_ms) NULLS LAST, config::VARCHAR),
    device_name, problem_size, replayed
LIMIT 50000
