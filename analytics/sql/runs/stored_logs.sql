-- Which logs or tuners' result files of one kind have been imported, and what does each import cover? An import of a tuner's file
-- is left out if its trials have been deleted.
--
-- Reads: log_imports
-- Parameters:
--   $kind         as in sources
-- Columns:
--   run           as in sources
--   content_hash  as in sources
--   content_rows  as in sources
--   log           as in source_logs
--   host          as in sources, or empty
--   path          as in sources, or empty
--   metadata      the fields of sources.metadata that a later import needs; a value of the wrong type becomes NULL
--   first         the lowest position of its samples; see log_rows
--   last          the highest position
--   devices       its rows of devices
--   events        its rows of gpu_events
--   kernel        the kernel of its trials, or empty
--   device_name   the GPU model of its trials, or empty
--   problem_size  the problem size of its trials
--   parameters    the names of the parameters in their configurations
WITH imports AS (
    FROM log_imports WHERE kind = $kind
), sample_ranges AS (
    -- An import made in data format 1 does not record its range, so read the range from its samples. Rows without times are
    -- numbered from 1.
    SELECT source_id, coalesce(epoch_us(min(ts)), 1) AS first, epoch_us(max(ts)) AS last
    FROM gpu_samples
    WHERE source_id IN (SELECT source_id FROM imports WHERE metadata IS NULL AND kind = 'smi')
    GROUP BY source_id
), device_lists AS (
    SELECT source_id, list({device: device, gpu_uuid: coalesce(gpu_uuid, ''),
        has_limits: coalesce(max_sm_clock_mhz, max_pcie_generation, max_pcie_width) IS NOT NULL}) AS devices
    FROM devices SEMI JOIN imports USING (source_id)
    GROUP BY source_id
), event_lists AS (
    SELECT source_id, list({unix_us: epoch_us(ts), device: device, kind: kind, xid: xid, detail: coalesce(detail, '')} ORDER BY ts) AS events
    FROM gpu_events SEMI JOIN imports USING (source_id)
    GROUP BY source_id
), trial_settings AS (
    SELECT source_id, any_value(kernel) AS kernel, any_value(device_name) AS device_name, any_value(problem_size) AS problem_size,
        list_sort(json_keys(arg_min(config, number))) AS parameters
    FROM trials SEMI JOIN imports USING (source_id)
    GROUP BY source_id
)
SELECT run, content_hash, content_rows, log, coalesce(host, '') AS host, coalesce(path, '') AS path,
    from_json(metadata, '{"log": "VARCHAR", "parts": ["VARCHAR"], "columns": ["VARCHAR"], "zone": "VARCHAR", "utc_offset_s": "INTEGER", "unended": "BOOLEAN"}') AS metadata,
    coalesce(try_cast(imports.metadata->>'first' AS BIGINT), first, 0) AS first,
    coalesce(try_cast(imports.metadata->>'last' AS BIGINT), last, CASE WHEN imports.metadata IS NULL THEN content_rows ELSE 0 END) AS last,
    coalesce(device_lists.devices, []) AS devices, coalesce(events, []) AS events,
    coalesce(kernel, '') AS kernel, coalesce(device_name, '') AS device_name, problem_size, coalesce(parameters, []) AS parameters
FROM imports LEFT JOIN sample_ranges USING (source_id) LEFT JOIN device_lists USING (source_id) LEFT JOIN event_lists USING (source_id)
LEFT JOIN trial_settings USING (source_id)
WHERE kind IN ('smi', 'prometheus') OR trial_settings.kernel IS NOT NULL
ORDER BY source_id
