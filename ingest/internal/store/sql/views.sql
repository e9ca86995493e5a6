-- The hand-written views, which docs/reference/tables.md describes. views.go generates the views of the other event
-- tables and of the rollups, and explains DEFER_BINDING.

-- Each source's latest event about itself, with its status.
CREATE OR REPLACE VIEW sources WITH (DEFER_BINDING) AS
SELECT source_id, members.run_id,
    CASE
        WHEN members.run_id IN (FROM raw.deleted) THEN 'deleted'
        WHEN source_id IN (FROM raw.expired) THEN 'expired'
        ELSE coalesce(outcomes.status, CASE state WHEN 'open' THEN 'live' ELSE 'incomplete' END)
    END AS status,
    latest.* EXCLUDE (source_id, arrived) REPLACE (coalesce(members.run, latest.run) AS run), replace(publisher, 'admin-', '') AS publisher, arrived
FROM (SELECT DISTINCT ON (source_id) * FROM raw.sources ORDER BY source_id, batches DESC) AS latest
LEFT JOIN raw.members USING (source_id)
LEFT JOIN raw.publishers USING (source_id)
LEFT JOIN raw.outcomes USING (source_id);

CREATE OR REPLACE VIEW runs WITH (DEFER_BINDING) AS
SELECT min(run) AS run, run_id, string_agg(DISTINCT kind, ',' ORDER BY kind) AS kinds, count(*) AS sources,
    bool_and(status = 'stored' AND flaw IS NULL) AS complete, max(arrived) AS arrived
FROM main.sources
WHERE run_id IS NOT NULL AND status NOT IN ('duplicate', 'withdrawn', 'deleted', 'expired')
GROUP BY run_id;

CREATE OR REPLACE VIEW rejected_messages WITH (DEFER_BINDING) AS SELECT * EXCLUDE (message), octet_length(message) AS bytes FROM raw.rejects;

CREATE OR REPLACE VIEW log_gaps WITH (DEFER_BINDING) AS FROM raw.gaps;

CREATE OR REPLACE VIEW archive_files WITH (DEFER_BINDING) AS SELECT * EXCLUDE (format, latest_time) FROM raw.archive;

-- Remote write stands in for a host's agent. If both report, the agent is the latest, because it also knows of lost GPUs.
CREATE OR REPLACE VIEW agents WITH (DEFER_BINDING) AS
SELECT source_id, host, started, heard, stopped, interval_ns,
    row_number() OVER (PARTITION BY lower(host)
        ORDER BY CASE WHEN kind = 'agent' THEN heard ELSE heard - INTERVAL 15 SECONDS END DESC, source_id DESC) = 1 AS latest,
    kind
FROM (
    SELECT source_id, any_value(host) AS host, any_value(kind) AS kind, min(arrived) AS started, bool_or(state <> 'open') AS stopped,
        max(nullif(greatest(try_cast(metadata->>'interval_ns' AS BIGINT), 0), 0)) AS interval_ns
    FROM raw.sources
    WHERE kind IN ('agent', 'remote_write')
    GROUP BY source_id
)
JOIN (SELECT source_id, max(arrived) AS heard FROM raw.ledger GROUP BY source_id) USING (source_id);

-- The latest revision of each finding, except those about deleted runs.
CREATE OR REPLACE VIEW findings WITH (DEFER_BINDING) AS
SELECT CASE WHEN subject_run_id IS NOT NULL THEN subject END AS run, try_cast(subject_run_id AS UUID) AS run_id, *
FROM (SELECT DISTINCT ON (finding_id) * FROM raw.findings SEMI JOIN raw.shown USING (source_id) ORDER BY finding_id, revision DESC) AS f
ANTI JOIN raw.deleted ON deleted.run_id = try_cast(f.subject_run_id AS UUID);

-- Users' own tables and views: the last definition of each name among the sources that are completely stored, unless it
-- is a deletion. A source in a run does not count, because deleting the run would bring back a table that it replaced.
CREATE OR REPLACE VIEW raw.own_current WITH (DEFER_BINDING) AS
FROM (
    SELECT DISTINCT ON (name) source_id, arrived, name, kind, "columns", sql
    FROM (SELECT rowid AS place, * FROM raw.own_definitions)
    SEMI JOIN (FROM raw.outcomes WHERE status = 'stored' AND run_id IS NULL) USING (source_id)
    ORDER BY name, place DESC
)
WHERE kind <> 'deleted';
