-- When was each GPU idle, and for how much of that had the host not yet given it the next op?
--
-- Reads: ops, stretches, calls
-- Parameters:
--   $launch_latency_ns = 20000  an op that starts later than this after its launch was held up by something else
--   $clock_skew_ns = 10000      how far a GPU's timestamps may be off the host's
-- Columns:
--   gap                         numbers the gaps, within one report
--   gpu                         as in gpus
--   source_id                   source of the next op
--   name_id                     name of the next op
--   start_ns                    start
--   late_ns                     end of the part for which the host was late; the start, if it was not
--   end_ns                      end
--   rest_cause                  cause of the rest: 'queued', 'untraced' without a launch record, or 'outside' any source's ops
--   late_cause                  what the host's lateness is put down to, where nothing else explains it
--   drains                      whether a blocking call ended as the gap began
--   call                        the blocking call that late_cause refers to, if any
--   external_id                 that call's operator
WITH idle AS (
    SELECT row_number() OVER () AS gap, s.gpu, source_id, name_id, s.start_ns, s.end_ns, launch_start_ns,
        CASE WHEN op IS NULL OR opens THEN 'outside' WHEN launch_start_ns IS NULL THEN 'untraced' ELSE 'queued' END AS rest_cause,
        -- A copy to the host is handed over at the start of a call that then waits for it. So is a graph's later op.
        CASE WHEN direction = 'DtoH' OR ops.start_ns > first_of_launch_ns THEN least(launch_end_ns, launch_start_ns + $launch_latency_ns::BIGINT)
            ELSE launch_end_ns END AS given_ns
    FROM stretches AS s
    LEFT JOIN ops ON op = next_op
    LEFT JOIN (SELECT source_id, correlation, min(start_ns) AS first_of_launch_ns FROM ops GROUP BY ALL HAVING count(*) > 1) USING (source_id, correlation)
    WHERE s.work IS NULL
), drained AS (
    SELECT idle.*, role, name, external_id, blocking.start_ns AS blocked_ns, blocking.end_ns - blocking.start_ns AS lead_ns,
        CASE WHEN rest_cause = 'queued' AND given_ns > idle.start_ns THEN least(idle.end_ns, given_ns + $launch_latency_ns::BIGINT) ELSE idle.start_ns END AS late_ns,
        blocking.end_ns BETWEEN idle.start_ns - $clock_skew_ns::BIGINT AND launch_start_ns AS drains
    FROM idle ASOF LEFT JOIN (FROM calls WHERE role IN ('sync', 'free')) AS blocking ON idle.gpu = blocking.gpu AND idle.start_ns > blocking.start_ns
), blamed AS (
    -- Had the host not waited, it would have been ahead by that long, which would have covered later gaps too.
    SELECT *, drains OR (bool_or(drains) OVER since AND sum(late_ns - start_ns) OVER since <= lead_ns) AS blame
    FROM drained
    WINDOW since AS (PARTITION BY gpu, blocked_ns ORDER BY start_ns ROWS UNBOUNDED PRECEDING)
)
SELECT gap, gpu, source_id, name_id, start_ns, late_ns, end_ns, rest_cause,
    CASE WHEN blame AND role = 'free' THEN 'alloc_churn' WHEN blame THEN 'host_sync' ELSE 'launch_bound' END AS late_cause,
    drains, CASE WHEN blame THEN name END AS call, CASE WHEN blame THEN external_id END AS external_id
FROM blamed
