-- Ingest's own tables. Rows are inserted and at times deleted, never updated: after an UPDATE
-- one long reader blocks every checkpoint.

-- How far each stream has been read. A stream that is created again starts its numbers again,
-- so its creation time is part of its identity. The row with the highest commit counts.
CREATE TABLE raw.positions (stream VARCHAR, created_ns BIGINT, sequence UBIGINT, arrived TIMESTAMP, commit BIGINT);

-- Disjoint ranges of the batch numbers stored for each source, with when its latest batch had arrived by then.
CREATE TABLE raw.ledger (source_id UUID, first BIGINT, last BIGINT, arrived TIMESTAMP);

-- Messages that could not be stored. They are kept whole, as the log is trimmed.
CREATE TABLE raw.rejects (stream VARCHAR, sequence UBIGINT, arrived TIMESTAMP, reason VARCHAR, subject VARCHAR, message BLOB);

-- Each time that the log or the archive was found to lack something. NULL messages are an unknown number.
CREATE TABLE raw.gaps (noticed TIMESTAMP, messages BIGINT, reason VARCHAR);

-- The archive's files, by their path within it.
CREATE TABLE raw.archive (table_name VARCHAR, path VARCHAR, format INTEGER, rows BIGINT, bytes BIGINT, first_arrived TIMESTAMP, last_arrived TIMESTAMP);

-- The archive's latest checkpoint, with how many deletions and gaps it has seen, and how far in each stream it reaches.
CREATE TABLE raw.checkpoints (number BIGINT, taken TIMESTAMP, deletions BIGINT, gaps BIGINT);
CREATE TABLE raw.archived_positions (stream VARCHAR, created_ns BIGINT, sequence UBIGINT, arrived TIMESTAMP);

-- The token under which a source first spoke of itself, unless that was the admin's.
CREATE TABLE raw.publishers (source_id UUID, publisher VARCHAR);

-- The run of each source that names one.
CREATE TABLE raw.members (source_id UUID, run_id UUID, run VARCHAR);

-- What became of each source whose last batch has arrived.
CREATE TABLE raw.outcomes (source_id UUID, run_id UUID, content_hash VARCHAR, status VARCHAR, commit BIGINT);

-- The sources whose rows show, with what the views add to those rows.
CREATE TABLE raw.shown (source_id UUID, run_id UUID, run VARCHAR, host VARCHAR, rank INTEGER, time_base_ns BIGINT);

-- The sources that have lost trials to a forgetting. Their content may be imported again.
CREATE TABLE raw.forgotten (source_id UUID);

-- The sources whose rows have aged out. Their content may be imported again.
CREATE TABLE raw.expired (source_id UUID);

-- The runs that were deleted, whether or not their sources have arrived.
CREATE VIEW raw.deleted AS SELECT try_cast(deleted_run_id AS UUID) AS run_id FROM raw.deletions;
