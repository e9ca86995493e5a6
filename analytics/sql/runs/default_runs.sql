-- Which runs does a scope select if it names none?
--
-- If it has a time window, it selects the runs with ops in the window. Otherwise it selects what was recorded or imported last. An
-- import counts even if it was a duplicate, and one import may have created several runs.
--
-- Parameters:
--   $from_ns    start of the time window, or NULL
--   $to_ns      end of the time window, or NULL
--   $needs_ops  1 to skip runs without GPU ops, such as an imported log; else 0
-- Columns:
--   run         the run's label
WITH traced AS (
    SELECT run_id, max(arrived) AS arrived
    FROM gpu_ops
    WHERE $from_ns::BIGINT IS NULL OR (end_ns > $from_ns::BIGINT AND start_ns < $to_ns::BIGINT)
    GROUP BY run_id
), arrivals AS (
    SELECT run_id, arrived, run_id::VARCHAR AS command FROM traced
    UNION ALL
    SELECT run_id, arrived, coalesce(command_id, run_id::VARCHAR)
    FROM sources
    WHERE $from_ns::BIGINT IS NULL AND kind IN ('pytorch', 'xla', 'nsys', 'smi', 'prometheus') AND status IN ('stored', 'duplicate')
        AND ($needs_ops::BIGINT = 0 OR run_id IN (SELECT run_id FROM traced))
)
SELECT DISTINCT run FROM arrivals JOIN runs USING (run_id)
QUALIFY $from_ns::BIGINT IS NOT NULL OR command = first_value(command) OVER (ORDER BY arrivals.arrived DESC, run_id DESC)
ORDER BY run
