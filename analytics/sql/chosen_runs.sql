-- Which runs does a scope mean? Those that it names; else, with a window, those with ops in it;
-- else the one whose ops arrived last.
--
-- Parameters:
--   $labels   JSON array of run labels
--   $from_ns  start of the window, or NULL
--   $to_ns    end of the window, or NULL
-- Columns:
--   run       label
--   run_id    identity
--   complete  whether every source has closed and is stored
--   kinds     as in runs
WITH named AS (
    SELECT unnest(from_json($labels::VARCHAR, '["VARCHAR"]')) AS run
), unnamed AS (
    SELECT run_id
    FROM gpu_ops
    WHERE $labels::VARCHAR = '[]' AND ($from_ns::BIGINT IS NULL OR (end_ns > $from_ns::BIGINT AND start_ns < $to_ns::BIGINT))
    GROUP BY run_id
    QUALIFY $from_ns::BIGINT IS NOT NULL OR row_number() OVER (ORDER BY max(arrived) DESC, run_id DESC) = 1
)
SELECT run, run_id, complete, kinds
FROM runs
WHERE run IN (FROM named) OR run_id IN (FROM unnamed)
ORDER BY run
