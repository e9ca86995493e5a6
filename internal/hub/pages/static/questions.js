// The ready questions of the SQL page.

/** @type {[question: string, sql: string][]} */
export const questions = [
  ['Which kernels take the most time?', `SELECT name, round(sum(duration_ns) / 1e6, 2) AS total_ms
FROM gpu_ops
WHERE kind = 'kernel'
GROUP BY name
ORDER BY total_ms DESC
LIMIT 12`],
  ['Where does the host wait for the GPU?', `SELECT run, name, count(*) AS calls, round(sum(duration_ns) / 1e6, 2) AS total_ms
FROM host_ops
WHERE kind = 'api' AND name LIKE '%Synchronize%'
GROUP BY ALL
ORDER BY total_ms DESC`],
  ['How fast are the copies?', `SELECT direction, host_memory, count(*) AS copies, round(sum(bytes) / sum(duration_ns), 1) AS gb_per_s
FROM gpu_ops
WHERE kind = 'memcpy'
GROUP BY ALL
ORDER BY copies DESC`],
  ['How busy was the fleet in the last hour?', `SELECT minute, round(weighted_avg(util_pct, samples), 1) AS util_pct, round(weighted_avg(sm_active_pct, samples), 1) AS sm_active_pct
FROM sample_minutes
WHERE minute > now() - INTERVAL 1 HOUR
GROUP BY minute
ORDER BY minute`],
  ['Which GPUs ran hottest in the last day?', `SELECT concat(host, ' GPU ', device) AS gpu, max(max_temperature_c) AS hottest_c
FROM sample_minutes
WHERE minute > now() - INTERVAL 1 DAY
GROUP BY gpu
ORDER BY hottest_c DESC
LIMIT 20`],
  ['Who held GPUs in the last day?', `SELECT user_name, round(count(DISTINCT (gpu_uuid, minute)) / 60, 2) AS gpu_hours
FROM process_minutes
WHERE minute > now() - INTERVAL 1 DAY
GROUP BY user_name
ORDER BY gpu_hours DESC`],
  ['Which faults have there been?', `SELECT host, kind, xid, sum(occurrences) AS times, max(ts) AS latest
FROM gpu_events
GROUP BY ALL
ORDER BY latest DESC`],
  ['How much did tuning gain over a typical trial?', `SELECT kernel, device_name, problem_size, round(median(time_ms) / min(time_ms), 2) AS speedup
FROM trials
WHERE status = 'ok'
GROUP BY ALL
ORDER BY speedup DESC`],
];
