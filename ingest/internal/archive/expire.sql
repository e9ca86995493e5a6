-- Marks sources as expired once their rows are gone. Their runs then leave the list of runs, and their files can be
-- imported again. This applies only to sources that sent nothing but a timeline or samples.
--
-- Each source is judged by one table: gpu_ops if it has GPU ops, otherwise host_ops, otherwise sample_minutes. Its rows
-- are gone if its last batch arrived before the oldest file that its run still has in that table.
INSERT INTO raw.expired
WITH stored AS (
    SELECT source_id, run_id, last_arrived, json_keys(row_counts) AS tables,
        CASE WHEN 'gpu_ops' IN tables THEN 'gpu_ops' WHEN 'host_ops' IN tables THEN 'host_ops' WHEN 'gpu_samples' IN tables THEN 'sample_minutes' END AS table_name
    FROM main.sources
    JOIN (SELECT source_id, max(arrived) AS last_arrived FROM raw.ledger GROUP BY source_id) USING (source_id)
    WHERE status = 'stored' AND run_id IS NOT NULL
), oldest AS (
    SELECT table_name, run_id, min(first_arrived) AS first_arrived
    FROM (SELECT table_name, unnest(run_ids) AS run_id, first_arrived FROM raw.archive)
    GROUP BY ALL
)
SELECT source_id
FROM stored LEFT JOIN oldest USING (table_name, run_id)
WHERE table_name IS NOT NULL AND list_has_all(['gpu_ops', 'host_ops', 'memory_events', 'stack_samples', 'stack_frames', 'gpu_samples', 'gpu_processes', 'devices'], tables)
    AND last_arrived < coalesce(first_arrived, 'infinity')
    -- A file of format 1 that could not be read may hold any run, so no source of its table can expire.
    AND table_name NOT IN (SELECT table_name FROM raw.archive WHERE run_ids IS NULL);

DELETE FROM raw.shown WHERE source_id IN (FROM raw.expired)
