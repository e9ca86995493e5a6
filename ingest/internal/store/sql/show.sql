-- Shows the rows of a live source from its first event on, and of any other once it is stored whole.
INSERT INTO raw.shown
SELECT DISTINCT ON (source_id) source_id, members.run_id, members.run, host, rank, time_base_ns
FROM raw.sources
ANTI JOIN raw.shown USING (source_id)
ANTI JOIN raw.expired USING (source_id)
LEFT JOIN raw.members USING (source_id)
LEFT JOIN raw.outcomes USING (source_id)
ANTI JOIN raw.deleted ON deleted.run_id = members.run_id
WHERE state = 'open' OR status = 'stored'
ORDER BY source_id, sources.rowid
