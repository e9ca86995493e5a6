-- Which GPUs did the selected runs use, and which sources recorded them? There is a row for each source and GPU.
--
-- A GPU is identified by its UUID. If a trace has no UUIDs, it is identified by the process and the device number, because rank 0
-- and rank 8 may each have a different "device 0".
--
-- Parameters:
--   $run_ids          the selected runs
--   $host             the only host to report on, or NULL for all
--   $device           the only device number to report on, or NULL for all
-- Columns:
--   gpu               a number that identifies the GPU within one report; the same GPU in another run gets another number
--   source_id         a source that recorded ops on the GPU
--   device            that source's device number for the GPU
--   gpu_uuid          the GPU's UUID, if known
--   run               the run's label
--   host              host, if known
--   rank              rank, if known
--   first_ns          start of the source's first op on the GPU
--   last_ns           end of its last op
--   traced            whether any of those ops was traced on the GPU, and not only timed by the program
--   op_count          number of those ops
--   recorded_by       the kind of the source
--   pause_start_ns    if this source starts a new recording of the GPU, the end of the previous recording; else NULL
--   recording_number  how many recordings of the GPU came before this source's
--   source_number     a number that identifies the source within one report
WITH source_devices AS (
    SELECT source_id, device, gpu_uuid, first(run) AS run, first(host) AS host, first(rank) AS rank, min(start_ns) AS first_ns, max(end_ns) AS last_ns, bool_or(kind <> 'operation') AS traced,
        count(*) AS op_count
    FROM gpu_ops
    WHERE run_id IN (SELECT unnest($run_ids::UUID[]))
        AND ($host::VARCHAR IS NULL OR lower(host) = lower($host::VARCHAR)) AND ($device::INTEGER IS NULL OR device = $device::INTEGER)
    GROUP BY source_id, device, gpu_uuid
), numbered AS (
    -- Several trace files of one process are time windows on the same GPUs, so they share GPU numbers. All the processes that one
    -- `gpudyno run` traced count as one recording.
    SELECT dense_rank() OVER (ORDER BY run, coalesce(gpu_uuid, coalesce(first_source_of_process, source_id) || ':' || device))::INTEGER AS gpu, *
    FROM source_devices JOIN (
        SELECT source_id, kind AS recorded_by, CASE kind WHEN 'cupti' THEN coalesce(command_id, '') ELSE source_id::VARCHAR END AS recording_key,
            CASE WHEN (recording->>'pid') IS NOT NULL THEN min(source_id)
                OVER (PARTITION BY run_id, lower(host), rank, recording->>'pid') END AS first_source_of_process
        FROM sources
        WHERE run_id IN (SELECT unnest($run_ids::UUID[]))
    ) USING (source_id)
), with_pauses AS (
    SELECT * EXCLUDE (recording_key, first_source_of_process),
        CASE WHEN max(last_ns) OVER earlier_sources < first_ns
            AND first_ns = min(first_ns) OVER (PARTITION BY gpu, recording_key) THEN max(last_ns) OVER earlier_sources END AS pause_start_ns
    FROM numbered
    WINDOW earlier_sources AS (PARTITION BY gpu ORDER BY first_ns, source_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT *, count(pause_start_ns) OVER (PARTITION BY gpu ORDER BY first_ns) AS recording_number, dense_rank() OVER (ORDER BY source_id) AS source_number
FROM with_pauses ORDER BY gpu, source_id
