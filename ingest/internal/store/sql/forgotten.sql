-- Selects the trials that one batch of forgettings names. The batch ends its transaction, so the
-- table then holds just the trials that precede it in the log, whatever any clock says.
-- $1: the batch's source. $2: its time of arrival.
SELECT t.rowid AS place, t.source_id
FROM raw.trials AS t
SEMI JOIN (FROM raw.forgettings WHERE source_id = $1::UUID AND arrived = $2) AS f
    ON t.kernel = f.kernel
    AND (f.device_name IS NULL OR t.device_name = f.device_name)
    AND (f.problem_size IS NULL OR t.problem_size = f.problem_size)
