-- What kind of work does an op of each name do?
--
-- Reads: op_names
-- Columns:
--   name     as in op_names; the rows are in the order of name_id
--   work     as in op_names
--   role     as in op_names
--   library  as in op_names
--   memset   whether the op is a memset
SELECT name, work::VARCHAR AS work, role, library, kind = 'memset' AS memset FROM op_names ORDER BY name_id
