-- The latest ts, minute or hour of each archive file's rows. It is NULL if a row has none, and for a file of an earlier format
-- until that is rewritten.
ALTER TABLE raw.archive ADD COLUMN latest_time TIMESTAMP;
