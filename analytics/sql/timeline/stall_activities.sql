-- What was the host doing in its stalls? If the trace has stacks, stall_code.go has answered that already.
--
-- Reads: gpu_sources, stall_times
-- Parameters:
--   $stall_ns         threshold, declared in stalls
--   $stalls_by_stack  the rows of this table as a JSON array, which is empty without stacks or numbered ranges
-- Columns:
--   activity    the user's line; or without stacks the innermost annotation that covers half of the stall, or else Python frame, or
--               else operator. NULL if there is none, and without stacks for all but the 200 longest stalls
--   work        the kind of work, as an Activity of package stacks; without stacks 'compilation' if the name says so. Else NULL
--   text        the function at that place, and after a colon the source of the user's line. NULL if the activity names no file
--   priced_as   the work that takes most of these stalls, if that is the framework's or a wait for the GPU; else NULL
--   stalls      number of stalls within the report's time in which the activity takes the most
--   longest_ns  the longest of those
--   total_ns    the activity's share of the time of all stalls
--   calls       the calls that end the stalls in which it takes the most, as in calls
WITH host_ranges AS (
    SELECT source_id, kind, name, start_ns, end_ns, duration_ns
    FROM host_ops SEMI JOIN gpu_sources USING (source_id)
    WHERE duration_ns >= $stall_ns / 2 AND kind IN ('annotation', 'python', 'operator') AND name NOT LIKE 'ProfilerStep#%' AND name NOT LIKE '<built-in%'
), labels AS (
    -- Ignore a range that is over 100 times as long as the stall. It is a whole epoch, or a thread that sleeps.
    SELECT call, first({'activity': name, 'share': (least(end_ns, to_ns) - greatest(start_ns, began_ns)) / (to_ns - began_ns)}
        ORDER BY list_position(['annotation', 'python', 'operator'], kind), duration_ns, name) AS label
    FROM (FROM stall_times WHERE ns > 0 ORDER BY ns DESC, began_ns LIMIT 200) JOIN host_ranges USING (source_id)
    WHERE 2 * (least(end_ns, to_ns) - greatest(start_ns, began_ns)) >= to_ns - began_ns AND duration_ns <= 100 * (to_ns - began_ns)
    GROUP BY call
), labelled AS (
    SELECT label.activity AS activity, count(nullif(ns, 0)) AS stalls, max(nullif(ns, 0)) AS longest_ns, sum(nullif(ns, 0))::BIGINT AS total_ns,
        coalesce(sum(ns * (1 - label.share)), 0)::BIGINT AS uncovered_ns, list(call) AS calls,
        CASE WHEN regexp_matches(lower(activity), 'compile($|[^d])|compilation|dynamo_timed|autotun|trace_to_jaxpr|lower_sharding') THEN 'compilation' END AS work
    FROM stall_times LEFT JOIN labels USING (call)
    WHERE $stalls_by_stack = '[]'
    GROUP BY label.activity
)
SELECT activity, work, NULL::VARCHAR AS text, work AS priced_as, stalls, longest_ns, total_ns - uncovered_ns AS total_ns, calls FROM labelled
UNION ALL
SELECT NULL, NULL, NULL, work, 0, NULL, uncovered_ns, [] FROM labelled WHERE uncovered_ns > 0
UNION ALL
SELECT unnest(from_json($stalls_by_stack,
    '[{"activity": "VARCHAR", "work": "VARCHAR", "text": "VARCHAR", "priced_as": "VARCHAR", "stalls": "BIGINT", "longest_ns": "BIGINT", "total_ns": "BIGINT", "calls": ["INTEGER"]}]'), max_depth := 2)
