-- Which faults hit a job's GPUs? There is a row for each GPU and kind of fault, and for each XID.
--
-- Reads: job_events, job_minutes, job_choices
-- Parameters:
--   $min_spell_ns  threshold, declared in hollow_utilization
-- Columns:
--   job_key        the job
--   host           the host
--   device         the GPU's number; NULL for the whole host
--   gpu_uuid       the GPU; NULL for the whole host
--   kind           'xid', 'lost', 'hung', 'memory_errors' or 'slowdown'
--   xid            number of the XID
--   text           the fault, in words
--   first          when it first happened, in RFC 3339
--   last           when it last happened
--   certain        false if it is not known whether the GPU was the job's
WITH events AS (
    -- Several sources may report the same event. For each minute, count only the source that saw the most.
    SELECT job_key, known, host, device, gpu_uuid, kind, xid, sum(occurrences) AS occurrences, min(ts) AS first, max(ts) AS last
    FROM job_events AS e
    -- Prometheus shows an XID up to two minutes after an agent has reported it.
    WHERE NOT (source_id IN (SELECT source_id FROM sources WHERE kind IN ('prometheus', 'remote_write'))
        AND EXISTS (FROM job_events AS a WHERE (a.job_key, a.gpu) = (e.job_key, e.gpu) AND a.xid = e.xid AND a.source_id <> e.source_id
            AND epoch(e.ts - a.ts) BETWEEN 0.001 AND 120))
    GROUP BY job_key, known, host, device, gpu_uuid, kind, xid, date_trunc('minute', ts), source_id
    QUALIFY row_number() OVER (PARTITION BY job_key, host, gpu_uuid, kind, xid, date_trunc('minute', min(ts)) ORDER BY sum(occurrences) DESC, source_id) = 1
), counters AS (
    SELECT job_key, gpu_uuid, arg_min(first_uncorrected, minute) AS at_start FROM job_minutes GROUP BY ALL HAVING max(uncorrected) > at_start
), readings AS (
    SELECT job_key, gpu_uuid, 'memory_errors' AS kind, concat('uncorrected memory errors: ', max(uncorrected) - min(at_start)) AS text,
        min(minute) AS first, arg_min(minute, (-uncorrected, minute)) AS last
    FROM job_minutes JOIN counters USING (job_key, gpu_uuid)
    WHERE uncorrected > at_start
    GROUP BY job_key, gpu_uuid
    UNION ALL
    SELECT job_key, gpu_uuid, 'slowdown', format('clocks lowered by heat or a power fault for {:.0f} min', ceil(sum(slowed_s) / 60)), min(minute), max(minute)
    FROM job_minutes
    WHERE slowed_s > 0
    GROUP BY job_key, gpu_uuid
    HAVING 1e9 * sum(slowed_s) >= $min_spell_ns
)
SELECT job_key, host, device, gpu_uuid, kind, xid, text, strftime(COLUMNS('first|last'), '%Y-%m-%dT%H:%M:%SZ'), known AS certain
FROM (
    SELECT job_key, known, host, device, gpu_uuid, kind, xid, min(first) AS first, max(last) AS last,
        concat(CASE kind WHEN 'xid' THEN concat_ws(' ', 'XID', xid) WHEN 'lost' THEN 'fell off the bus or needed a reset' ELSE 'stopped answering' END,
            ', ' || nullif(sum(occurrences), 1) || ' times') AS text
    FROM events
    GROUP BY job_key, known, host, device, gpu_uuid, kind, xid
    UNION ALL BY NAME
    SELECT known, host, device, readings.* FROM readings JOIN job_choices USING (job_key, gpu_uuid)
)
ORDER BY job_key, first, host, device, kind, xid
