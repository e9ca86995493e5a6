-- Which GPUs did the driver report errors of? Some XIDs come from a program's bug and end with it; others need a reset or a repair.
-- The classes follow NVIDIA's catalogue of XIDs.
--
-- Reads: faults
-- Only with: faults
-- Summary: {place} had XID {xid}, {meaning}
-- Evidence:
--   {place} had XID {xid}, {meaning}: {occurrences} in all, the last at {last} UTC.
--   It also had XID {others}.
-- Total:
--   {cases} GPUs had XIDs.
-- Action:
--   {advice}
-- Columns:
--   subject      as gpu in faults
--   host         host, if known
--   gpu_uuid     UUID, if known
--   place        as in faults
--   xid          its gravest XID
--   meaning      that in words
--   occurrences  how often it came; one that several sources saw counts once
--   last         when it last did
--   others       its other XIDs, or NULL
--   advice       what to do
--   priority     'critical' if the GPU needs a reset or its results may be wrong, 'high' or 'medium' for other faults of the system, 'low' for a program's
WITH classes(class, priority, advice) AS (
    VALUES
        (1, 'critical', 'Drain the GPU and reset it, or restart its host. If the XID returns, run the maker''s diagnostics and have the GPU replaced.'),
        (2, 'high', 'Restart the job that was hit, and reset the GPU when it is free. If the XID returns, drain the GPU.'),
        (3, 'medium', 'The GPU can carry on. Read the line in the host''s kernel log (`dmesg | grep -i xid`), and watch whether it returns.'),
        (4, 'low', 'This is most likely a bug in the program, which compute-sanitizer finds. Suspect the GPU only if other programs cause it there too.')
), catalogue(xids, class, meaning) AS (
    VALUES
        ([48], 1, 'a memory error that could not be corrected'), ([62], 1, 'a halt of its microcontroller'),
        ([64], 1, 'a failure to retire faulty memory'), ([79], 1, 'a fall off the bus'), ([95, 140], 1, 'a memory error that was not contained'),
        ([119, 120], 1, 'a failure of its system processor'), ([143], 1, 'a failure to initialize'),
        ([74, 136, 144, 145, 146, 147, 148, 149, 150], 2, 'an NVLink error'), ([94], 2, 'a memory error that was contained to one program'),
        ([109], 2, 'a context switch that timed out'),
        ([32], 3, 'a corrupt command stream, often from the PCIe link'), ([63], 3, 'faulty memory that is retired at the next reset'),
        ([92], 3, 'a high rate of corrected memory errors'), ([121], 3, 'corrected errors on its link to the CPU'), ([154], 3, 'a change in the recovery that it needs'),
        ([8], 4, 'work that stopped'), ([11, 25, 69], 4, 'an invalid command'), ([13], 4, 'an exception in a kernel'), ([31], 4, 'an illegal memory access'),
        ([43], 4, 'a program that was stopped after a fault'), ([45], 4, 'a clean-up after an error or a killed program'), ([137], 4, 'an illegal access to a peer''s memory')
), minutes AS (
    SELECT gpu, xid, date_trunc('minute', ts) AS minute, source_id, any_value(host) AS host, any_value(gpu_uuid) AS gpu_uuid, min(place) AS place,
        sum(occurrences) AS occurrences, max(ts) AS last
    FROM faults
    WHERE kind = 'xid' AND xid IS NOT NULL AND NOT earlier
    GROUP BY gpu, xid, minute, source_id
    QUALIFY row_number() OVER (PARTITION BY gpu, xid, minute ORDER BY sum(occurrences) DESC, source_id) = 1
), counted AS (
    SELECT gpu, xid, coalesce(class, 3) AS class, coalesce(meaning, 'which NVIDIA''s catalogue explains') AS meaning,
        any_value(host) AS host, any_value(gpu_uuid) AS gpu_uuid, min(place) AS place, sum(occurrences)::BIGINT AS occurrences, max(last) AS last
    FROM minutes LEFT JOIN (SELECT unnest(xids) AS xid, class, meaning FROM catalogue) USING (xid)
    GROUP BY ALL
)
SELECT gpu AS subject, host, gpu_uuid, place, xid, meaning, occurrences, strftime(last, '%Y-%m-%d %H:%M:%S') AS last,
    nullif(array_to_string(list_sort(list(xid) OVER (PARTITION BY gpu ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW)), ', '), '') AS others,
    advice, priority
FROM counted JOIN classes USING (class)
QUALIFY row_number() OVER (PARTITION BY gpu ORDER BY class, occurrences DESC, xid) = 1
ORDER BY class, occurrences DESC, gpu
