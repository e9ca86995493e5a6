-- When did each call run? With a time window, the simulator replays the calls from the launch of its first op on.
--
-- Reads: calls, ops
-- Parameters:
--   $from_ns     start of the time window, or NULL
--   $to_ns       end of the time window, or NULL
-- Columns:
--   call         as in calls
--   call_kind    as in calls
--   start_ns     as in calls
--   end_ns       as in calls
--   correlation  as in calls, or -1
--   replayed     whether the call belongs to the window
SELECT call, call_kind, start_ns, end_ns, coalesce(correlation, -1) AS correlation,
    $from_ns::BIGINT IS NULL OR start_ns BETWEEN (SELECT least(min(launch_start_ns), $from_ns::BIGINT) FROM ops) AND $to_ns::BIGINT AS replayed
FROM calls
