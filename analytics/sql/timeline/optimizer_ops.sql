-- Which kernels did an optimizer's step launch?
--
-- Reads: gpu_sources, ops
-- Only with: optimizer steps
-- Otherwise: op INTEGER, source_id UUID, name_id INTEGER, full_duration_ns BIGINT, update_ns BIGINT, optimizer VARCHAR
-- Columns:
--   op                as in ops
--   source_id         as in ops
--   name_id           as in ops
--   full_duration_ns  as in ops
--   update_ns         when the optimizer's step began
--   optimizer         the optimizer's class
WITH updates AS (
    -- Joining by periods of the mean update's length spares sorting all ops.
    SELECT source_id, start_ns AS update_ns, end_ns AS until_ns, regexp_extract(name, '#(\w+)', 1) AS optimizer, (avg(duration_ns) OVER ())::BIGINT + 1 AS period_ns
    FROM host_ops SEMI JOIN gpu_sources USING (source_id)
    WHERE name LIKE 'Optimizer.step#%'
)
SELECT op, source_id, name_id, full_duration_ns, max(update_ns) AS update_ns, arg_max(optimizer, update_ns) AS optimizer
FROM (SELECT *, launch_start_ns // (SELECT min(period_ns) FROM updates) AS period FROM ops WHERE work = 'compute')
JOIN (SELECT *, unnest(generate_series(update_ns // period_ns, until_ns // period_ns)) AS period FROM updates) AS u USING (source_id, period)
WHERE launch_start_ns BETWEEN u.update_ns AND until_ns
GROUP BY ALL
