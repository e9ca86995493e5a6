-- The parts of PostgreSQL 15's catalog that clients need to list tables and columns. They take the place of DuckDB's own
-- pg_catalog, whose types and functions differ. The numbers are PostgreSQL's, which some clients know by heart.

CREATE TYPE hub_column AS STRUCT("TableOID" oid, "Table" text, "TableComment" text, "Name" text, "Comment" text, "Position" int, "TypeOID" oid);
CREATE TABLE hub_columns (table_oid oid, table_name text, table_comment text, name text, comment text, position int, type_oid oid);
CREATE TABLE scalar_types AS
SELECT unnest($types::JSON::STRUCT("OID" oid, "ArrayOID" oid, "Name" text, "SQLName" text, "Bytes" int, "Category" text)[], recursive := true);
CREATE TABLE hub_types AS
SELECT OID AS oid, Name AS name, SQLName AS sql_name, Bytes AS bytes, Category AS category, 0::oid AS element, ArrayOID AS array_oid FROM scalar_types
UNION ALL
SELECT ArrayOID, '_' || Name, SQLName || '[]', -1, 'A', OID, 0 FROM scalar_types;
CREATE TABLE pg_get_keywords AS SELECT keyword_name AS word, upper(keyword_category[1]) AS catcode, keyword_category AS catdesc FROM duckdb_keywords();

-- analytics.Stream asks whether users' own views have changed.
CREATE SCHEMA raw;
CREATE VIEW raw.own_hash AS SELECT '' AS hash;

CREATE TYPE name AS text;
CREATE TYPE regclass AS text;
CREATE TYPE regtype AS text;
CREATE TYPE regproc AS text;
CREATE TYPE jsonb AS JSON;

-- The session. Its variable holds a sessionFacts.
CREATE MACRO "current_user"() AS getvariable('session') ->> 'User';
CREATE MACRO "session_user"() AS "current_user"();
CREATE MACRO "current_role"() AS "current_user"();
CREATE MACRO "user"() AS "current_user"();
CREATE MACRO current_database() AS getvariable('session') ->> 'Database';
CREATE MACRO "current_catalog"() AS current_database();
CREATE MACRO "current_schema"() AS 'public';
CREATE MACRO current_schemas(implicit) AS if(implicit, ['pg_catalog', 'public'], ['public']);
CREATE MACRO pg_backend_pid() AS (getvariable('session') ->> 'Process')::int;
CREATE MACRO session_settings() AS map_entries((getvariable('session') -> 'Settings')::MAP(text, text));
CREATE MACRO current_setting(name, missing_ok := false) AS
  list_filter(session_settings(), lambda one_setting: lower(one_setting['key']) = lower(name))[1]['value'];
CREATE MACRO set_config(name, value, is_local) AS value;
CREATE MACRO version() AS 'PostgreSQL ' || current_setting('server_version') || ' (gpudyno, with DuckDB ' || system.main.version() || ')';
CREATE MACRO pg_is_in_recovery() AS false;
CREATE MACRO pg_advisory_unlock_all() AS NULL::text;

CREATE VIEW pg_settings AS
SELECT s.key AS name, s.value AS setting, NULL::text AS unit, 'Preset Options' AS category, NULL::text AS short_desc, NULL::text AS extra_desc,
  'internal' AS context, 'string' AS vartype, 'default' AS source, NULL::text AS min_val, NULL::text AS max_val, NULL::text[] AS enumvals,
  s.value AS boot_val, s.value AS reset_val, NULL::text AS sourcefile, NULL::int AS sourceline, false AS pending_restart
FROM (SELECT unnest(session_settings()) AS s);

-- A session sees only itself, since it may not learn of other tokens' queries.
CREATE VIEW pg_stat_activity AS
SELECT 5::oid AS datid, current_database() AS datname, pg_backend_pid() AS pid, NULL::int AS leader_pid, 10::oid AS usesysid,
  "current_user"() AS usename, current_setting('application_name') AS application_name, NULL::text AS client_addr,
  NULL::text AS client_hostname, NULL::int AS client_port, NULL::timestamptz AS backend_start, NULL::timestamptz AS xact_start,
  now() AS query_start, now() AS state_change, NULL::text AS wait_event_type, NULL::text AS wait_event, 'active' AS state,
  NULL::oid AS backend_xid, NULL::oid AS backend_xmin, NULL::bigint AS query_id, NULL::text AS query, 'client backend' AS backend_type;

CREATE VIEW pg_roles AS
SELECT "current_user"() AS rolname, false AS rolsuper, true AS rolinherit, false AS rolcreaterole, false AS rolcreatedb, true AS rolcanlogin,
  false AS rolreplication, -1 AS rolconnlimit, '********' AS rolpassword, NULL::timestamptz AS rolvaliduntil, false AS rolbypassrls,
  NULL::text[] AS rolconfig, 10::oid AS oid;

CREATE VIEW pg_user AS
SELECT rolname AS usename, oid AS usesysid, false AS usecreatedb, false AS usesuper, false AS userepl, false AS usebypassrls,
  rolpassword AS passwd, rolvaliduntil AS valuntil, rolconfig AS useconfig
FROM pg_roles;

CREATE VIEW pg_database AS
SELECT 5::oid AS oid, current_database() AS datname, 10::oid AS datdba, 6 AS encoding, 'c' AS datlocprovider, false AS datistemplate,
  true AS datallowconn, -1 AS datconnlimit, 1663::oid AS dattablespace, 'C' AS datcollate, 'C' AS datctype, NULL::text AS daticulocale,
  NULL::text AS datcollversion, NULL::text[] AS datacl;

CREATE TABLE pg_namespace (oid oid, nspname text, nspowner oid, nspacl text[]);
INSERT INTO pg_namespace VALUES (11, 'pg_catalog', 10, NULL), (2200, 'public', 10, NULL);
CREATE TABLE pg_tablespace AS SELECT 1663::oid AS oid, 'pg_default' AS spcname, 10::oid AS spcowner, NULL::text[] AS spcacl, NULL::text[] AS spcoptions;
CREATE TABLE pg_am AS SELECT 2::oid AS oid, 'heap' AS amname, 'heap_tableam_handler' AS amhandler, 't' AS amtype;

CREATE TABLE pg_type AS
SELECT oid, name AS typname, 11::oid AS typnamespace, 10::oid AS typowner, bytes AS typlen, bytes BETWEEN 1 AND 8 AS typbyval, 'b' AS typtype,
  category AS typcategory, false AS typispreferred, true AS typisdefined, ',' AS typdelim, 0::oid AS typrelid, '-' AS typsubscript,
  element AS typelem, array_oid AS typarray, prefix || 'in' AS typinput, prefix || 'out' AS typoutput, prefix || 'recv' AS typreceive,
  prefix || 'send' AS typsend, '-' AS typmodin, '-' AS typmodout, '-' AS typanalyze, 'i' AS typalign, if(bytes < 0, 'x', 'p') AS typstorage,
  false AS typnotnull, 0::oid AS typbasetype, -1 AS typtypmod, 0 AS typndims, 0::oid AS typcollation, NULL::text AS typdefaultbin,
  NULL::text AS typdefault, NULL::text[] AS typacl
FROM (SELECT *, if(category = 'A', 'array_', name) AS prefix FROM hub_types);

-- The hub's views are shown as tables, which is where people look for them.
CREATE VIEW pg_class AS
SELECT table_oid AS oid, table_name AS relname, 2200::oid AS relnamespace, 0::oid AS reltype, 0::oid AS reloftype, 10::oid AS relowner,
  2::oid AS relam, table_oid AS relfilenode, 0::oid AS reltablespace, 0 AS relpages, -1::real AS reltuples, 0 AS relallvisible,
  0::oid AS reltoastrelid, false AS relhasindex, false AS relisshared, 'p' AS relpersistence, 'r' AS relkind, count(*)::int AS relnatts,
  0 AS relchecks, false AS relhasrules, false AS relhastriggers, false AS relhassubclass, false AS relrowsecurity,
  false AS relforcerowsecurity, true AS relispopulated, 'd' AS relreplident, false AS relispartition, 0::oid AS relrewrite,
  NULL::text[] AS relacl, NULL::text[] AS reloptions, NULL::text AS relpartbound
FROM hub_columns GROUP BY table_oid, table_name;

CREATE VIEW pg_attribute AS
SELECT table_oid AS attrelid, name AS attname, type_oid AS atttypid, -1 AS attstattarget, typlen AS attlen, position AS attnum,
  (typcategory = 'A')::int AS attndims, -1 AS attcacheoff, -1 AS atttypmod, typbyval AS attbyval, typalign AS attalign, typstorage AS attstorage,
  '' AS attcompression, false AS attnotnull, false AS atthasdef, false AS atthasmissing, '' AS attidentity, '' AS attgenerated,
  false AS attisdropped, true AS attislocal, 0 AS attinhcount, 0::oid AS attcollation, NULL::text[] AS attacl, NULL::text[] AS attoptions,
  NULL::text[] AS attfdwoptions, NULL::text[] AS attmissingval
FROM hub_columns JOIN pg_type ON oid = type_oid;

CREATE VIEW pg_description AS
SELECT DISTINCT table_oid AS objoid, 1259::oid AS classoid, 0 AS objsubid, table_comment AS description FROM hub_columns WHERE table_comment <> ''
UNION ALL
SELECT table_oid, 1259, position, comment FROM hub_columns WHERE comment <> '';

CREATE VIEW pg_tables AS
SELECT 'public' AS schemaname, relname AS tablename, "current_user"() AS tableowner, NULL::text AS "tablespace", false AS hasindexes,
  false AS hasrules, false AS hastriggers, false AS rowsecurity
FROM pg_class;

-- These three stand for the views of information_schema.
CREATE VIEW schemata AS SELECT current_database() AS catalog_name, nspname AS schema_name, "current_user"() AS schema_owner FROM pg_namespace;

CREATE VIEW "tables" AS
SELECT current_database() AS table_catalog, 'public' AS table_schema, relname AS table_name, 'BASE TABLE' AS table_type,
  'NO' AS is_insertable_into, 'NO' AS is_typed
FROM pg_class;

CREATE VIEW "columns" AS
SELECT current_database() AS table_catalog, 'public' AS table_schema, table_name, c.name AS column_name, position AS ordinal_position,
  NULL::text AS column_default, 'YES' AS is_nullable, if(category = 'A', 'ARRAY', sql_name) AS data_type, NULL::int AS character_maximum_length,
  NULL::int AS character_octet_length, NULL::int AS numeric_precision, NULL::int AS numeric_precision_radix, NULL::int AS numeric_scale,
  if(t.name LIKE 'time%', 6, NULL) AS datetime_precision, NULL::text AS collation_name, NULL::text AS domain_name,
  current_database() AS udt_catalog, 'pg_catalog' AS udt_schema, t.name AS udt_name, 'NO' AS is_identity, 'NEVER' AS is_generated, 'NO' AS is_updatable
FROM hub_columns AS c JOIN hub_types AS t ON t.oid = type_oid
ORDER BY table_name, position;

-- A lookup indexes a map, because a correlated subquery could take the caller's names for its own.
CREATE MACRO format_type(type, modifier) AS (SELECT map(list(oid), list(sql_name)) FROM hub_types)[type::oid];
CREATE MACRO col_description(relation, number) AS
  (SELECT map(list(objoid || '.' || objsubid), list(description)) FROM pg_description)[relation || '.' || number];
CREATE MACRO obj_description(object, catalog_name := NULL) AS col_description(object, 0);
CREATE MACRO pg_get_userbyid(role) AS "current_user"();
CREATE MACRO pg_encoding_to_char(encoding) AS 'UTF8';

CREATE MACRO parse_ident(qualified) AS list_transform(
  regexp_extract_all(qualified, '"(?:[^"]|"")*"|[^".\s]+'),
  lambda part: if(part[1] = '"', replace(part[2:-2], '""', '"'), lower(part)));
CREATE MACRO quote_ident(identifier) AS
  if(regexp_full_match(identifier, '[a-z_][a-z0-9_]*') AND NOT list_contains((SELECT list(word) FROM pg_get_keywords WHERE catcode IN ('R', 'T')), identifier),
    identifier, '"' || replace(identifier, '"', '""') || '"');

-- A cast to regclass and the like gives the number of a name, or the name of a number.
CREATE MACRO to_regclass(qualified) AS (
  SELECT map(list(relname), list(oid)) FROM (
    SELECT relname, oid FROM pg_class
    UNION ALL VALUES ('pg_type', 1247), ('pg_proc', 1255), ('pg_class', 1259), ('pg_database', 1262), ('pg_attrdef', 2604),
      ('pg_constraint', 2606), ('pg_namespace', 2615), ('pg_rewrite', 2618), ('pg_trigger', 2620), ('pg_extension', 3079))
)[parse_ident(qualified)[-1]];
CREATE MACRO regclass(object text) AS coalesce(try_cast(object AS oid), to_regclass(object)),
  (object bigint) AS (SELECT map(list(oid), list(relname)) FROM pg_class)[object];
CREATE MACRO to_regtype(type) AS (SELECT map(list(spelling), list(oid)) FROM (SELECT DISTINCT unnest([name, sql_name]) AS spelling, oid FROM hub_types))[type];
CREATE MACRO regtype(object text) AS to_regtype(object), (object bigint) AS format_type(object, NULL);
CREATE MACRO regnamespace(object text) AS (SELECT map(list(nspname), list(oid)) FROM pg_namespace)[object],
  (object bigint) AS (SELECT map(list(oid), list(nspname)) FROM pg_namespace)[object];
CREATE MACRO regproc(object) AS replace(object::text, 'pg_catalog.', '');

CREATE MACRO array_lower(items, dimension) AS if(len(items) > 0, 1, NULL);
CREATE MACRO array_upper(items, dimension) AS nullif(len(items), 0);
CREATE MACRO array_to_string(items, separator) AS list_aggr(items::text[], 'string_agg', separator);
CREATE MACRO _pg_expandarray(items) AS unnest(list_transform(items, lambda item, number: {'x': item, 'n': number}));

-- Every session may read every table, and do nothing else.
CREATE MACRO has_table_privilege(object, privilege) AS lower(privilege) LIKE '%select%', (role, object, privilege) AS lower(privilege) LIKE '%select%';
CREATE MACRO has_schema_privilege(object, privilege) AS lower(privilege) LIKE '%usage%', (role, object, privilege) AS lower(privilege) LIKE '%usage%';

-- These describe what a hub does not have, or does not know. DuckDB has pg_table_is_visible and its like.
CREATE MACRO pg_get_expr(expression, relation, pretty := false) AS expression::text;
CREATE MACRO pg_get_constraintdef(object, pretty := false) AS NULL::text;
CREATE MACRO pg_get_indexdef(object, number := 0, pretty := false) AS NULL::text;
CREATE MACRO pg_get_viewdef(object, pretty := false) AS NULL::text;
CREATE MACRO pg_get_triggerdef(object, pretty := false) AS NULL::text;
CREATE MACRO pg_get_ruledef(object, pretty := false) AS NULL::text;
CREATE MACRO pg_get_partkeydef(object) AS NULL::text;
CREATE MACRO pg_get_statisticsobjdef_columns(object) AS NULL::text;
CREATE MACRO pg_get_function_result(object) AS NULL::text;
CREATE MACRO pg_get_function_arguments(object) AS NULL::text;
CREATE MACRO pg_get_serial_sequence(relation, attribute) AS NULL::text;
CREATE MACRO pg_tablespace_location(object) AS '';
CREATE MACRO pg_relation_is_publishable(object) AS false;
CREATE MACRO pg_stat_get_numscans(object) AS NULL::bigint;
CREATE MACRO pg_table_size(object) AS NULL::bigint;
CREATE MACRO pg_relation_size(object) AS NULL::bigint;
CREATE MACRO pg_indexes_size(object) AS 0;
CREATE MACRO pg_total_relation_size(object) AS NULL::bigint;
CREATE MACRO pg_database_size(object) AS NULL::bigint;

SET GLOBAL TimeZone = 'UTC';
SET GLOBAL integer_division = true;
SET autoinstall_known_extensions = false;
SET autoload_known_extensions = false;
SET enable_external_access = false;
SET lock_configuration = true;
