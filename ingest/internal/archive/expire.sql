-- Retires the sources that brought only a timeline, once its GPU ops, or else its host's, have aged out: their last batch
-- arrived before the oldest row that is kept. Their runs leave the list, and their files can be imported again.
INSERT INTO raw.expired
SELECT source_id
FROM main.sources
JOIN (SELECT source_id, max(arrived) AS heard FROM raw.ledger GROUP BY source_id) USING (source_id)
WHERE status = 'stored' AND list_has_any(json_keys(row_counts), ['gpu_ops', 'host_ops']) AND list_has_all(['gpu_ops', 'host_ops', 'devices'], json_keys(row_counts))
    AND heard < (SELECT coalesce(min(first_arrived), 'infinity') FROM raw.archive
        WHERE table_name = if(list_contains(json_keys(row_counts), 'gpu_ops'), 'gpu_ops', 'host_ops'));

DELETE FROM raw.shown WHERE source_id IN (FROM raw.expired)
