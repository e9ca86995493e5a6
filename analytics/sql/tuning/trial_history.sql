-- What is known about each configuration of a kernel? The tuner starts its search from this.
--
-- Trials are grouped by configuration and fingerprint, and replayed trials are kept apart from the others. If there are more than
-- 50,000 rows, each GPU model and problem size gets an equal share, filled by taking the fastest remaining configuration of each
-- fingerprint in turn.
--
-- Parameters:
--   $kernel       name of the kernel
-- Columns:
--   device_name   GPU model
--   problem_size  as in trials
--   config        as in trials
--   fingerprint   as in trials; NULL for replayed or imported trials, except those of a Triton cache
--   source_hash   as in trials; NULL for replayed or imported trials
--   replayed      whether the times came from a recording
--   status        the status of the latest trial whose result was checked ('ok' or 'wrong_result'), or else of the latest trial
--   time_ms       median time of the trials that worked, or NULL
--   energy_j      median energy of the trials that worked, or NULL
--   trials        number of trials
WITH by_config AS (
    SELECT device_name, problem_size, config,
        -- The key of a Triton cache keeps its dtypes apart. No search has such a fingerprint, so those trials are never reused.
        CASE WHEN method NOT IN ('replay', 'imported') OR fingerprint LIKE 'triton:%' THEN fingerprint END AS fingerprint,
        CASE WHEN method NOT IN ('replay', 'imported') THEN source_hash END AS source_hash,
        method = 'replay' AS replayed,
        arg_max(status, (status IN ('ok', 'wrong_result'), ts, arrived, number)) AS status,
        median(time_ms) FILTER (status = 'ok') AS time_ms, median(energy_j) FILTER (status = 'ok') AS energy_j, count(*) AS trials
    FROM trials
    WHERE kernel = $kernel
    GROUP BY ALL
), ranked AS (
    SELECT *, row_number()
        OVER (PARTITION BY device_name, problem_size, replayed, fingerprint, source_hash ORDER BY time_ms NULLS LAST, config::VARCHAR) AS speed_rank
    FROM by_config
)
SELECT * EXCLUDE (speed_rank)
FROM ranked
ORDER BY row_number() OVER (PARTITION BY device_name, problem_size, replayed ORDER BY speed_rank, fingerprint, source_hash),
    device_name, problem_size, replayed
LIMIT 50000
