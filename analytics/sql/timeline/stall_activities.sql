-- What was the host doing in its stalls?
--
-- Reads: gpu_sources, stalls
-- Parameters:
--   $stall_ns       threshold, declared in stalls
--   $from_ns        start of the time window, or NULL
--   $to_ns          end of the time window, or NULL
--   $first_step_ns  when the host began the first step, or NULL
-- Columns:
--   activity    the innermost annotation that covers half of the stall, or else Python frame, or else operator; NULL if there is
--               none, and for all but the 200 longest stalls
--   compiling   whether the activity's name says that code was being compiled or autotuned
--   stalls      number of stalls within the report's time
--   longest_ns  the longest stall
--   total_ns    their total length
--   calls       the calls that end them, as in calls
WITH covered AS (
    SELECT coalesce($from_ns::BIGINT, least(min(first_ns), $first_step_ns::BIGINT)) AS first_ns, coalesce($to_ns::BIGINT, max(last_ns)) AS last_ns
    FROM gpu_sources
), distinct_stalls AS (
    -- The host runs ahead of the GPU, so a fix also changes the stalls before the report's time. They are not counted.
    SELECT DISTINCT source_id, call, coalesce(from_ns, $first_step_ns::BIGINT) AS began_ns, to_ns,
        CASE WHEN to_ns - began_ns >= $stall_ns AND to_ns > first_ns AND began_ns < last_ns THEN least(to_ns, last_ns) - greatest(began_ns, first_ns) END AS ns
    FROM stalls, covered
), host_ranges AS (
    SELECT source_id, kind, name, start_ns, end_ns, duration_ns
    FROM host_ops SEMI JOIN gpu_sources USING (source_id)
    WHERE duration_ns >= $stall_ns / 2 AND kind IN ('annotation', 'python', 'operator', 'pause') AND name NOT LIKE 'ProfilerStep#%'
        AND name NOT LIKE '<built-in%'
), labels AS (
    -- Ignore a range that is over 100 times as long as the stall. It is a whole epoch, or a thread that sleeps.
    SELECT call, first(name ORDER BY list_position(['annotation', 'python', 'operator'], kind), duration_ns, name) AS activity,
        bool_or(kind = 'pause') AS paused
    FROM (FROM distinct_stalls WHERE ns > 0 ORDER BY ns DESC, began_ns LIMIT 200) JOIN host_ranges USING (source_id)
    WHERE 2 * (least(end_ns, to_ns) - greatest(start_ns, began_ns)) >= to_ns - began_ns AND duration_ns <= 100 * (to_ns - began_ns)
    GROUP BY call
)
SELECT activity, coalesce(regexp_matches(lower(activity), 'compile($|[^d])|compilation|dynamo_timed|autotun'), false) AS compiling,
    count(ns) AS stalls, max(ns) AS longest_ns, sum(ns)::BIGINT AS total_ns, list(call) AS calls
FROM distinct_stalls LEFT JOIN labels USING (call)
WHERE paused IS NOT true
GROUP BY activity
