-- Which tables and views have users saved?
--
-- Columns:
--   name     its name
--   kind     'table' or 'view'
--   saved    when it was last saved
--   rows     the number of a table's rows
--   sql      a view's query
--   problem  says so if a table of ours has the same name
SELECT name, kind, strftime(arrived, '%Y-%m-%dT%H:%M:%S.%fZ') AS saved, CASE WHEN kind = 'table' THEN coalesce(counted.n, 0) END AS "rows", sql,
    CASE WHEN name IN (SELECT view_name FROM duckdb_views() WHERE schema_name = 'main') THEN 'gpudyno now has a table of this name; query yours as own.' || name END AS problem
FROM raw.own_current
LEFT JOIN (SELECT source_id, count(*) AS n FROM raw.own_rows GROUP BY source_id) AS counted USING (source_id)
ORDER BY name
