-- What is each GPU doing now? Only the samples of the last few seconds are read. A GPU that is lost, or whose agent is silent, is
-- listed without readings. The rows are the hub's answer as they are, so a text that is unknown is empty.
--
-- Reads: active_agents
-- Parameters:
--   $since_ns           the earliest arrival time at which a sample can still be current
--   $until_ns           the current time
--   $min_fresh_ns       as in active_agents
--   $recent_ns          threshold, declared in gpu_benchmarks
--   $host               the only host to report on, or NULL for all
-- Columns:
--   host                host, if known
--   device              NVML's index
--   gpu_uuid            UUID, or empty for a GPU that was lost before its agent could read the UUID
--   name                model
--   state               'live', 'stale' or 'stopped'
--   silent_s            time since its last sample arrived. Without a sample, the time since its agent was heard from, or NULL if
--                       the agent is still reporting
--   util_pct            as in gpu_samples; under MIG, graphics_active_pct
--   sm_active_pct       the latest reading
--   memory_used_bytes   as in gpu_samples
--   memory_total_bytes  as in gpu_samples
--   power_w             as in gpu_samples
--   power_limit_w       as in gpu_samples
--   temperature_c       as in gpu_samples
--   sm_clock_mhz        as in gpu_samples
--   held_by             what limits the clocks: event_reasons as text, apart from being idle
--   users               the users and jobs on the GPU
--   findings            the rules that have an open finding on the GPU, or on its whole host
--   priority            the highest priority of those findings
WITH fresh_samples AS NOT MATERIALIZED (
    SELECT s.* FROM gpu_samples AS s LEFT JOIN active_agents USING (source_id)
    WHERE arrived >= make_timestamp($since_ns::BIGINT // 1000)
        AND epoch_us(arrived) >= ($until_ns::BIGINT - coalesce(fresh_ns, $min_fresh_ns::BIGINT)) // 1000
        AND parent_uuid IS NULL AND gpu_uuid IS NOT NULL AND source_id NOT IN (SELECT source_id FROM sources WHERE kind IN ('smi', 'prometheus'))
        AND ($host::VARCHAR IS NULL OR lower(s.host) = lower($host::VARCHAR))
), latest_readings AS (
    SELECT gpu_uuid, max(ts) AS ts, max(arrived) AS arrived, arg_max(COLUMNS('^(host|device|sm_active_pct|memory_total_bytes|power_limit_w)$'), ts),
        arg_max_null(COLUMNS('^(source_id|util_pct|graphics_active_pct|memory_used_bytes|power_w|temperature_c|sm_clock_mhz|event_reasons)$'), ts)
    FROM fresh_samples
    GROUP BY gpu_uuid
), described_gpus AS (
    SELECT DISTINCT ON (gpu_uuid) gpu_uuid, source_id, device
    FROM devices JOIN active_agents USING (source_id)
    WHERE gpu_uuid IS NOT NULL AND parent_uuid IS NULL
    ORDER BY gpu_uuid, silent_s, arrived DESC
), outages AS (
    -- The latest event about each GPU being lost, hung or recovered.
    SELECT DISTINCT ON (lower(host), device) gpu_uuid, source_id, host, device, kind, arrived
    FROM gpu_events SEMI JOIN agents USING (source_id)
    WHERE kind IN ('lost', 'hung', 'recovered') AND device IS NOT NULL
    ORDER BY lower(host), device, ts DESC
), gpu_counts AS (
    SELECT source_id, count(DISTINCT gpu_uuid) AS gpus FROM devices
    WHERE parent_uuid IS NULL AND source_id IN (SELECT source_id FROM outages UNION SELECT source_id FROM active_agents) GROUP BY source_id
), lost_gpus AS (
    -- An agent cannot describe a GPU that was lost before the agent started. A GPU that an earlier agent reported as lost stays
    -- listed for as long as the host has fewer GPUs than it had then.
    SELECT o.gpu_uuid, r.source_id, o.device
    FROM outages AS o JOIN active_agents AS r ON lower(o.host) = lower(r.host)
    LEFT JOIN gpu_counts AS count_then ON count_then.source_id = o.source_id LEFT JOIN gpu_counts AS count_now ON count_now.source_id = r.source_id
    WHERE kind <> 'recovered' AND NOT EXISTS (FROM described_gpus AS d WHERE d.gpu_uuid = o.gpu_uuid)
        AND (o.source_id = r.source_id
            OR coalesce(count_now.gpus, 0) < count_then.gpus AND epoch_us(o.arrived) >= ($until_ns::BIGINT - $recent_ns) / 1000)
), expected_gpus AS (
    SELECT gpu_uuid, host, device, stopped, silent_s, 1e9 * silent_s > fresh_ns AS agent_silent FROM (FROM described_gpus UNION ALL FROM lost_gpus)
    JOIN active_agents USING (source_id)
), gpu_users AS (
    SELECT gpu_uuid, ts AS listed_ts, array_to_string(list_sort(list_distinct(list(user_label))), ', ') AS users
    FROM (
        SELECT gpu_uuid, ts, concat_ws(' ', user_name, coalesce('job ' || slurm_job, pod, name, 'pid ' || pid)) AS user_label
        FROM gpu_processes
        WHERE arrived >= make_timestamp($since_ns::BIGINT // 1000)
        QUALIFY ts = max(ts) OVER (PARTITION BY gpu_uuid)
    )
    GROUP BY gpu_uuid, ts
), all_gpus AS (
    SELECT gpu_uuid, coalesce(latest_readings.host, expected_gpus.host) AS host, coalesce(latest_readings.device, expected_gpus.device) AS device,
        latest_readings.* EXCLUDE (gpu_uuid, host, device), stopped, silent_s, agent_silent,
        coalesce(gpu_uuid, concat(expected_gpus.host, ':', expected_gpus.device)) AS gpu
    FROM latest_readings FULL JOIN expected_gpus USING (gpu_uuid)
), open_findings AS (
    SELECT rule, priority, subject, host, gpu_uuid, gpu_uuids, list_position(['critical', 'high', 'medium', 'low'], priority) AS priority_rank
    FROM findings WHERE closed IS NULL
), findings_by_gpu AS (
    SELECT gpu, string_agg(rule, ', ' ORDER BY priority_rank, rule) AS findings, arg_min(priority, priority_rank) AS priority
    FROM (
        SELECT unnest(coalesce(string_split(gpu_uuids, ','), [coalesce(gpu_uuid, subject)])) AS gpu, rule, priority, priority_rank FROM open_findings
        UNION
        SELECT l.gpu, rule, priority, priority_rank FROM open_findings JOIN all_gpus AS l ON lower(open_findings.host) = lower(l.host)
        WHERE open_findings.gpu_uuid IS NULL AND lower(subject) = lower(open_findings.host)
    )
    GROUP BY gpu
)
SELECT coalesce(host, '') AS host, device, coalesce(gpu_uuid, '') AS gpu_uuid, coalesce(name, '') AS name,
    CASE WHEN stopped AND (ts IS NULL OR source_id IN (SELECT source_id FROM active_agents)) THEN 'stopped' WHEN ts IS NULL THEN 'stale'
        ELSE 'live' END AS state,
    CASE WHEN ts IS NOT NULL THEN greatest(0, $until_ns::BIGINT // 1000 - epoch_us(arrived)) / 1e6
        WHEN stopped OR agent_silent THEN silent_s END AS silent_s,
    coalesce(util_pct, graphics_active_pct) AS util_pct, sm_active_pct, memory_used_bytes, memory_total_bytes, power_w, power_limit_w, temperature_c,
    sm_clock_mhz,
    concat_ws(', ', CASE WHEN event_reasons & (32 | 64) > 0 THEN 'heat' END, CASE WHEN event_reasons & 128 > 0 THEN 'power brake' END,
        CASE WHEN event_reasons & (8 | 64 | 128) = 8 THEN 'hardware' END, CASE WHEN event_reasons & 4 > 0 THEN 'power cap' END,
        CASE WHEN event_reasons & 512 > 0 THEN 'board limit' END, CASE WHEN event_reasons & 1024 > 0 THEN 'reliability limit' END,
        CASE WHEN event_reasons & (2 | 16 | 256) > 0 THEN 'setting' END) AS held_by,
    -- No row records that the last process has ended. Processes are listed every 10 s, so an older list means that none is left.
    if(listed_ts >= ts - INTERVAL 11 SECONDS, users, '') AS users, coalesce(findings, '') AS findings, coalesce(priority, '') AS priority
FROM all_gpus
LEFT JOIN (SELECT gpu_uuid, arg_max(name, arrived) AS name FROM devices GROUP BY gpu_uuid) USING (gpu_uuid)
LEFT JOIN gpu_users USING (gpu_uuid)
LEFT JOIN findings_by_gpu USING (gpu)
ORDER BY all_gpus.host, device, all_gpus.gpu_uuid
