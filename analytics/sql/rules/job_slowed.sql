-- Does a job that is traced in windows, as by `run --watch`, take longer for a step in its latest windows than in its early ones?
--
-- Package slowdown has compared the windows already. The rule gives no saving, because the cause may lie outside the program.
--
-- Only with: slowdown
-- Summary: the job has become {slower_pct} slower
-- Evidence:
--   A step took {then_ns} early in the job, and takes {now_ns} now: {slower_pct} longer, since {since}.
--   {reason}
--   Most of that is at {place}.
-- Action:
--   {fix}
-- Parameters:
--   $slowdown               what was found, as a JSON array of one slowdownRow
-- Columns:
--   then_ns                 the time of a step in the early windows
--   now_ns                  the time of a step in the latest windows
--   slower_pct              how much longer that is
--   since                   the start of the first slow window, as text
--   reason                  where the extra time is, as a sentence, or NULL
--   place                   the line of code with most of the extra time, or NULL
--   fix                     the advice
--   priority                'high' from 25% slower, else 'medium'
SELECT then_ns, now_ns, 100 * (now_ns / then_ns - 1) AS slower_pct, since, reason, place,
    CASE
        WHEN kind = 'collective' THEN 'Look for a rank that has become slow, among those that were not traced too, and check the network. `gpudyno findings` lists throttled GPUs and degraded links.'
        WHEN kind = 'work' AND one_kernel THEN 'Check whether its inputs have grown, or it runs more often, and whether another process now shares the GPU.'
        WHEN kind = 'work' THEN 'Check whether the inputs have grown, the GPU is throttled, or another process now shares it: `gpudyno top` shows the last two.'
        WHEN cause = 'input_stall' THEN 'Check what has changed for that work: slower storage or network, a cache that no longer holds the data, a list that grows with each step, or other processes on the host''s cores.'
        WHEN cause = 'alloc_churn' THEN 'Check whether the GPU''s memory has filled up or fragmented, and whether the shapes of the inputs now vary.'
        WHEN cause = 'driver' THEN 'Check whether new shapes make the program compile or load kernels again.'
        ELSE 'Check whether other processes now use the host''s cores, and whether the program does more in each step than it did.'
    END AS fix,
    CASE WHEN slower_pct >= 25 THEN 'high' ELSE 'medium' END AS priority
FROM (
    SELECT unnest(from_json($slowdown, '[{"then_ns": "DOUBLE", "now_ns": "DOUBLE", "since": "VARCHAR", "reason": "VARCHAR", "place": "VARCHAR",
        "kind": "VARCHAR", "cause": "VARCHAR", "one_kernel": "BOOLEAN"}]'), max_depth := 2)
)
