-- Users' own tables and views. See own.go.
CREATE SCHEMA own;

-- A hash of the SQL that made the views in that schema, or empty if there are none. It is kept in a view and not in a
-- row, because a checkpoint would copy a row into a new database that has no views yet.
CREATE VIEW raw.own_hash AS SELECT '' AS hash;
