-- Puts new sources into runs. A label that is in use keeps its run; a new one takes the id of
-- its first source. Only the order of the permanent stream decides, so reading the log again
-- gives the same ids, and collectors need not ask before they publish. Deleting a run frees its label.
INSERT INTO raw.members
WITH fresh AS (
    SELECT source_id, arg_min(run, rowid) AS run, min(rowid) AS place
    FROM raw.sources ANTI JOIN raw.members USING (source_id)
    WHERE run IS NOT NULL AND state <> 'aborted'
    GROUP BY source_id
)
SELECT source_id, coalesce(known.run_id, first_value(source_id) OVER (PARTITION BY run ORDER BY place)), run
FROM fresh LEFT JOIN (SELECT DISTINCT run, run_id FROM raw.members ANTI JOIN raw.deleted USING (run_id)) AS known USING (run)
