-- The view collectives, which docs/reference/tables.md describes. views.go fills in the two patterns.
--
-- Recent versions of PyTorch record a collective's name and size as arguments of the operator record_param_comms, and
-- usually copy them to the kernel. Otherwise the range that encloses the launch call has the name, and with
-- record_shapes=True the input's shape.
CREATE OR REPLACE VIEW collectives WITH (DEFER_BINDING) AS
WITH comms_ops AS NOT MATERIALIZED (
    FROM main.host_ops WHERE name = 'record_param_comms' OR starts_with(name, 'nccl:') OR starts_with(name, 'symm_mem::')
), launches AS (
    -- A runtime call and its driver call share a correlation id.
    SELECT run, source_id, launch.correlation, min(parent.name) AS launcher, min(parent.input_dims->>0) AS shape, min(parent.input_types->>0) AS input_type
    FROM main.host_ops AS launch JOIN comms_ops AS parent USING (run, source_id)
    WHERE parent.op_id = launch.parent_id AND launch.correlation IS NOT NULL
    GROUP BY ALL
), records AS (
    SELECT run, source_id, external_id, min(metadata::VARCHAR) AS arguments FROM comms_ops WHERE name = 'record_param_comms' GROUP BY ALL
), kernel_names AS (
    -- min() keeps DuckDB from moving the patterns before the grouping, where it would test every op.
    SELECT run, name FROM main.gpu_ops GROUP BY run, name
    HAVING regexp_matches(lower(min(name)), $collective_kernels) AND NOT regexp_matches(min(name), $generated_kernels)
), kernels AS (
    SELECT run, run_id, source_id, host, rank, device, gpu_uuid, stream, name, start_ns, end_ns, duration_ns, correlation, arrived, launcher, shape, input_type,
        json_extract_string(CASE WHEN contains(metadata, '"Collective name"') THEN metadata::VARCHAR ELSE arguments END,
            ['Collective name', 'dtype', 'In msg nelems', 'Out msg nelems', 'Group size']) AS recorded
    FROM main.gpu_ops SEMI JOIN kernel_names USING (run, name)
    LEFT JOIN records USING (run, source_id, external_id) LEFT JOIN launches USING (run, source_id, correlation)
    WHERE kind NOT IN ('memcpy', 'memset')
), spelled AS (
    -- NCCL runs several collectives with one kernel, so the kernel's name comes last.
    SELECT *, replace(lower(concat_ws(' ', recorded[1], launcher, name)), '_', '') AS names, lower(coalesce(recorded[2], input_type)) AS element_type FROM kernels
), named AS (
    SELECT *, try_cast(recorded[5] AS INTEGER) AS group_size,
        -- The first name of a collective. Short ones, such as 'gather', count only where they are known to name one.
        -- vLLM calls its all-reduce cross_device_reduce.
        nullif(regexp_replace(
            replace(regexp_extract(names,
                '(?:^|nccl:|ncclkernel|nccldevkernel)(?:reduce(?:scatter)?|gather|scatter|send(?:recv)?|recv)|all(?:reduce|gather|toall)|reducescatter|broadcast|sendrecv|crossdevicereduce'),
                'crossdevice', 'all'),
            '^nccl(:|kernel|devkernel)', ''), '') AS word,
        CASE
            WHEN regexp_matches(element_type, 'complex') THEN NULL
            WHEN regexp_matches(element_type, 'float[48]|char|byte|bool') THEN 1
            WHEN regexp_matches(element_type, 'half|short|16') THEN 2
            WHEN regexp_matches(element_type, 'double|long|64') THEN 8
            WHEN regexp_matches(element_type, 'float|int') THEN 4
        END AS element_bytes
    FROM spelled
), sized AS (
    SELECT *,
        CASE word
            WHEN 'allreduce' THEN 'all_reduce' WHEN 'allgather' THEN 'all_gather' WHEN 'alltoall' THEN 'all_to_all'
            WHEN 'reducescatter' THEN 'reduce_scatter' WHEN 'sendrecv' THEN 'send_recv' ELSE word
        END AS collective,
        -- nccl-tests give the larger of the input and the output. A shape tells that only if one input is all of it.
        try_cast(element_bytes * coalesce(greatest(try_cast(recorded[3] AS DOUBLE), try_cast(recorded[4] AS DOUBLE)),
            CASE WHEN word IN ('allreduce', 'reducescatter', 'broadcast', 'reduce') AND NOT contains(launcher, 'coalesced')
                THEN list_product(try_cast(shape AS DOUBLE[])) END) AS BIGINT) AS bytes
    FROM named
)
SELECT run, run_id, source_id, host, rank, device, gpu_uuid, stream, name, start_ns, end_ns, duration_ns, correlation, collective, bytes, group_size,
    -- The factors are those of nccl-tests' doc/PERFORMANCE.md.
    bytes / nullif(duration_ns, 0) * CASE
        WHEN word IN ('broadcast', 'reduce', 'send', 'recv', 'sendrecv') THEN 1
        WHEN word IS NOT NULL AND group_size > 0 THEN CASE word WHEN 'allreduce' THEN 2 ELSE 1 END * (1 - 1 / group_size)
    END AS bus_gb_per_s,
    arrived
FROM sized;
