-- The views that are more than an event table joined to its sources.

CREATE OR REPLACE VIEW sources AS
SELECT source_id, members.run_id,
    CASE
        WHEN members.run_id IN (FROM raw.deleted) THEN 'deleted'
        ELSE coalesce(outcomes.status, CASE state WHEN 'open' THEN 'live' ELSE 'incomplete' END)
    END AS status,
    latest.* EXCLUDE (source_id, arrived), arrived
FROM (SELECT DISTINCT ON (source_id) * FROM raw.sources ORDER BY source_id, batches DESC) AS latest
LEFT JOIN raw.members USING (source_id)
LEFT JOIN raw.outcomes USING (source_id);

CREATE OR REPLACE VIEW runs AS
SELECT min(run) AS run, run_id, string_agg(DISTINCT kind, ',' ORDER BY kind) AS kinds, count(*) AS sources,
    bool_and(status = 'stored' AND flaw IS NULL) AS complete, max(arrived) AS arrived
FROM main.sources
WHERE run_id IS NOT NULL AND status NOT IN ('duplicate', 'withdrawn', 'deleted')
GROUP BY run_id;

CREATE OR REPLACE VIEW rejected_messages AS SELECT * FROM raw.rejects;
