-- Which GPUs had XID errors from the driver? Some XIDs come from a bug in a program and end with that program; others need a reset
-- or a repair.
--
-- Each XID's action is its "Resolution Bucket" in NVIDIA's Xid Catalog
-- (docs.nvidia.com/deploy/xid-errors/analyzing-xid-catalog.html). The edition used is that of October 2025, which ends at XID 172,
-- as copied in gpud (components/accelerator/nvidia/xid/catalog_generated.go). The comments below name the buckets.
-- deploy/prometheus/alerts.yml also lists the critical and high XIDs, and a test checks that the lists agree.
--
-- Reads: faults
-- Only with: faults
-- Summary: {gpu_label} had XID {xid}, {meaning}
-- Evidence:
--   {gpu_label} had XID {xid}, {meaning}: {occurrences} in all, the last at {last} UTC.
--   It also had XID {others}.
-- Total:
--   {cases} GPUs had XIDs.
-- Action:
--   {advice}
-- Columns:
--   subject      the GPU, as in faults
--   host         host, if known
--   gpu_uuid     UUID, if known
--   gpu_label    as in faults
--   xid          the GPU's most severe XID
--   meaning      what that XID means, as text
--   occurrences  how often it occurred; an occurrence that several sources saw counts once
--   last         when it last occurred
--   others       the GPU's other XIDs, or NULL
--   advice       what to do
--   priority     'critical' if the XID needs a reset or a restart, 'high' if it may, 'medium' for other system faults and unknown
--                XIDs, and 'low' for a program's errors and for notices
WITH actions(severity_rank, action, priority, advice) AS (
    VALUES
        -- RESTART_BM, RESTART_VM, and RESET_GPU with WORKFLOW_XID_48
        (1, 'restart host', 'critical', 'Drain the host and restart it. If the XID returns, check the GPU''s power, cooling and seating, and ask the vendor.'),
        (2, 'restart VM', 'critical', 'Restart the virtual machine. If the XID returns, ask the vendor.'),
        (3, 'reset', 'critical', 'Drain the GPU and reset it, or restart its host. If the XID returns, run the vendor''s diagnostics and send them the result.'),
        -- CHECK_MECHANICALS, WORKFLOW_NVLINK_ERR with WORKFLOW_NVLINK5_ERR, CHECK_UVM, UPDATE_SWFW
        (4, 'check cables', 'high', 'Shut the host down, and check that the GPU is seated and all its power cables are connected.'),
        (5, 'decode link error', 'high', 'Some of these errors need a reset and others nothing. Look up the line of the kernel log (`dmesg | grep -i xid`) in NVIDIA''s Xid Catalog, and reset the GPU if the driver asks for that.'),
        (6, 'reset if UVM', 'high', 'Drain the GPU and reset it if it uses unified memory (UVM) or vGPU. Otherwise it needs nothing.'),
        (7, 'update', 'high', 'Update the vGPU software, so that the drivers of the guest and the host suit each other.'),
        -- No bucket, CONTACT_SUPPORT, XID_154
        (8, 'look up', 'medium', 'gpudyno cannot say whether the GPU is fit for work. Read the line in the kernel log (`dmesg | grep -i xid`), and look the XID up in NVIDIA''s current Xid Catalog.'),
        (9, 'ask vendor', 'medium', 'Run nvidia-bug-report.sh on the host, and send its result to the vendor.'),
        (10, 'read action', 'medium', 'Do what `nvidia-smi -q` gives as the GPU Recovery Action.'),
        -- RESTART_APP and IGNORE, each split by whether the catalog says to ask the vendor or to debug the program
        (11, 'restart job', 'medium', 'Restart the job that was hit. The GPU needs no reset. If the XID returns, ask the vendor.'),
        (12, 'watch', 'medium', 'The GPU can carry on. If the XID returns, ask the vendor.'),
        (13, 'debug', 'low', 'Restart the program if it failed. This is most likely a bug in it, which compute-sanitizer finds. Suspect the GPU only if other programs cause it there too.'),
        (14, 'nothing', 'low', 'This is a notice, and needs no action.'),
        -- WORKFLOW_XID_45
        (15, 'follows another', 'low', 'This follows another XID or a killed program, and then needs no action. If it keeps coming alone on a host with NVSwitches, restart Fabric Manager.')
), catalog(xids, action, meaning) AS (
    VALUES
        ([79], 'restart host', 'a fall off the bus'), ([151], 'restart VM', 'a failure to rotate its encryption keys'),
        ([46, 158], 'reset', 'a timeout that stopped the GPU'), ([48], 'reset', 'a memory error that could not be corrected'),
        ([62], 'reset', 'a halt of its microcontroller'), ([64], 'reset', 'a failure to retire faulty memory'),
        ([95, 140], 'reset', 'a memory error that was not contained'), ([109], 'reset', 'a context switch that timed out'), ([110], 'reset', 'a security fault'),
        ([119, 120], 'reset', 'a failure of its system processor'), ([136], 'reset', 'an NVLink link that failed to train'), ([143], 'reset', 'a failure to initialize'),
        ([155], 'reset', 'an NVLink error raised by software'), ([156], 'reset', 'a faulty unit that is retired at the next reset'),
        ([54], 'check cables', 'missing auxiliary power'), ([74, 144, 145, 146, 147, 148, 149, 150], 'decode link error', 'an NVLink error'),
        ([159], 'reset if UVM', 'an error on its link to the CPU'), ([78], 'update', 'a virtual GPU that failed to start'),
        ([162, 163, 164, 165], 'look up', 'a change in its power smoothing'), ([166, 170], 'look up', 'an NVLink error under confidential computing'),
        ([167], 'look up', 'a fatal PCIe timeout'), ([168], 'look up', 'errors in a protected region of its memory'), ([169], 'look up', 'a halt of its security microcontroller'),
        ([171], 'look up', 'an uncorrected error in DRAM, which comes with XID 48'), ([172], 'look up', 'an uncorrected error in SRAM, which comes with XID 48'),
        ([142], 'ask vendor', 'an error of a video encoder'),
        ([1, 2, 3, 4, 5, 6, 7, 9, 10, 12, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 27, 28, 29, 30, 33, 34, 35, 36, 42, 47, 49, 50, 51, 52, 53, 55, 56, 57, 58, 59, 61, 65, 73,
            81, 87, 90, 91, 111, 112, 113, 114, 115, 116, 117, 118, 122, 123, 124, 125, 138], 'ask vendor', 'which current GPUs should not report'),
        ([154], 'read action', 'a change in the recovery that it needs'),
        ([8], 'restart job', 'work that stopped'), ([94], 'restart job', 'a memory error that was contained to one program'),
        ([39, 40, 41, 70, 71, 72, 75, 76, 77, 85, 126, 127, 128, 129, 130, 131, 132, 133, 134, 135], 'restart job', 'an error of a copy engine'),
        ([60, 68, 82, 83, 84, 86, 88, 89, 96, 97, 98, 99, 100, 101, 102, 103, 104, 105, 139], 'restart job', 'an error of a video or image engine'),
        ([14, 108], 'watch', 'which current GPUs should not report'), ([37, 38], 'watch', 'an error in the driver''s firmware'), ([44], 'watch', 'a fault during a context switch'),
        ([66, 67], 'watch', 'an illegal access by the driver'), ([92], 'watch', 'a high rate of corrected memory errors'), ([93], 'watch', 'too many writes to its InfoROM'),
        ([121], 'watch', 'corrected errors on its link to the CPU'), ([141], 'watch', 'an error on CUDA''s fast path'), ([152, 153], 'watch', 'an error of its deep learning accelerator'),
        ([157], 'watch', 'a failure to retire a faulty unit'), ([160], 'watch', 'a channel that is retired'), ([161], 'watch', 'a failure to retire a channel'),
        ([11, 25, 32, 69], 'debug', 'an invalid command'), ([13], 'debug', 'an exception in a kernel'), ([31], 'debug', 'an illegal memory access'),
        ([43], 'debug', 'a program that was stopped after a fault'), ([80], 'debug', 'corrupt data that it was sent'), ([137], 'debug', 'an illegal access to a peer''s memory'),
        ([63], 'nothing', 'faulty memory that is retired at the next reset'), ([106, 107], 'nothing', 'a test message'),
        ([45], 'follows another', 'a clean-up after an error or a killed program')
), reported AS (
    SELECT * FROM faults AS f
    WHERE kind = 'xid' AND xid IS NOT NULL AND NOT before_window
        -- XID 154 only announces a recovery action. Where that action is known, needs_recovery reports it.
        AND NOT (xid = 154 AND EXISTS (FROM faults AS a WHERE a.gpu = f.gpu AND a.kind = 'recovery_action' AND abs(epoch(a.ts - f.ts)) <= 60))
        -- Prometheus shows an XID up to two minutes after an agent has reported it.
        AND NOT (source_id IN (SELECT source_id FROM sources WHERE kind IN ('prometheus', 'remote_write'))
            AND EXISTS (FROM faults AS a WHERE a.gpu = f.gpu AND a.xid = f.xid AND a.source_id <> f.source_id AND epoch(f.ts - a.ts) BETWEEN 0.001 AND 120))
), minutes AS (
    -- Several sources may report the same XID. For each minute, count only the source that saw the most.
    SELECT gpu, xid, date_trunc('minute', ts) AS minute, source_id, any_value(host) AS host, any_value(gpu_uuid) AS gpu_uuid,
        min(gpu_label) AS gpu_label,
        sum(occurrences) AS occurrences, max(ts) AS last
    FROM reported
    GROUP BY gpu, xid, minute, source_id
    QUALIFY row_number() OVER (PARTITION BY gpu, xid, minute ORDER BY sum(occurrences) DESC, source_id) = 1
), link_errors AS (
    -- The kernel log marks each of these XIDs as Fatal or Nonfatal. The catalog calls for a reset after nearly every fatal one, and
    -- after a nonfatal one only if the driver asks for it.
    SELECT gpu, xid,
        CASE
            WHEN bool_or(regexp_matches(detail, ' Fatal +XC\d+ +i\d+ +Link ')) THEN 'reset'
            WHEN bool_and(coalesce(regexp_matches(detail, ' Nonfatal +XC\d+ +i\d+ +Link '), false)) THEN 'watch'
        END AS link_action
    FROM reported
    WHERE xid BETWEEN 144 AND 150
    GROUP BY gpu, xid
), xid_totals AS (
    SELECT gpu, xid, coalesce(link_action, listed.action, 'look up') AS action, coalesce(listed.meaning, 'which gpudyno does not know') AS meaning,
        any_value(host) AS host, any_value(gpu_uuid) AS gpu_uuid, min(gpu_label) AS gpu_label, sum(occurrences)::BIGINT AS occurrences,
        max(last) AS last
    FROM minutes LEFT JOIN (SELECT unnest(xids) AS xid, action, meaning FROM catalog) AS listed USING (xid) LEFT JOIN link_errors USING (gpu, xid)
    GROUP BY ALL
)
SELECT gpu AS subject, host, gpu_uuid, gpu_label, xid, meaning, occurrences, strftime(last, '%Y-%m-%d %H:%M:%S') AS last,
    nullif(array_to_string(list_sort(list(xid) OVER (PARTITION BY gpu ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW)),
        ', '), '') AS others,
    advice, priority
FROM xid_totals JOIN actions USING (action)
QUALIFY row_number() OVER (PARTITION BY gpu ORDER BY severity_rank, occurrences DESC, xid) = 1
ORDER BY severity_rank, occurrences DESC, gpu
