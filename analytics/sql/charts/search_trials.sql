-- What did one search try? Beyond 5,000 trials, it gives an even sample, with the fastest, some of each failure, and those that history proposed.
--
-- Parameters:
--   $search      as in searches
-- Columns:
--   turn         position in the search, from 1
--   config       as in trials
--   status       likewise
--   error        the start of it
--   time_ms      as in trials
--   proposed_by  likewise
--   alike        how many of all its trials have that status
SELECT row_number() OVER (ORDER BY number, ts) AS turn, config, status, left(error, 400) AS error, time_ms, proposed_by, count(*) OVER (PARTITION BY status) AS alike
FROM trials
WHERE source_id = try_cast(left($search::VARCHAR, 36) AS UUID) AND concat(source_id, '.', hash(kernel, device_name, problem_size) % 1000000) = $search::VARCHAR
    AND proposed_by IS DISTINCT FROM 'final'
QUALIFY hash(turn) % count(*) OVER () < 5000 OR proposed_by = 'history' OR row_number() OVER (PARTITION BY status ORDER BY time_ms, number) <= 100
ORDER BY turn
