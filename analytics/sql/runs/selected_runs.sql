-- Which runs have the labels that a scope names?
--
-- Parameters:
--   $labels     JSON array of run labels; NAME#1 means NAME, unless a run has exactly that label
-- Columns:
--   run         the run's label
--   run_id      the run's id
--   complete    whether every source has closed and is stored
--   kinds       as in runs
--   later       if this run's name was used again, with any token, the newest such run (NAME#2, NAME#3...); NULL unless the scope
--               names this run as plain NAME
--   has_memory  whether the run has memory events
WITH wanted_labels AS (
    SELECT unnest(from_json($labels::VARCHAR, '["VARCHAR"]')) AS label
), all_runs AS MATERIALIZED (
    FROM runs JOIN (
        -- A run's id is the id of its first source, and ids increase with time.
        SELECT run_id, any_value(command_id) FILTER (source_id = run_id) AS command_id, bool_or(json_exists(row_counts, 'memory_events')) AS has_memory
        FROM sources GROUP BY run_id
    ) USING (run_id)
), reused_names AS (
    SELECT a.run_id, arg_max(b.run, (length(b.run), b.run)) AS later
    FROM all_runs AS a
    JOIN all_runs AS b ON a.run = regexp_replace(b.run, '#\d+$', '') AND b.run <> a.run
    WHERE a.run IN (FROM wanted_labels) AND (b.run_id > a.run_id OR b.command_id = a.command_id)
    GROUP BY a.run_id
)
SELECT run, run_id, complete, kinds, later, has_memory
FROM all_runs LEFT JOIN reused_names USING (run_id)
WHERE run IN (FROM wanted_labels) OR run || '#1' IN (FROM wanted_labels WHERE label NOT IN (SELECT run FROM all_runs))
ORDER BY run
