-- Which jobs had a GPU that was lost, had uncorrected memory errors, or was slowed by heat or a power fault? XIDs are reported by
-- the rule xid.
--
-- Reads: job_faults
-- Summary: {gpu_label} had a fault during the job
-- Evidence:
--   {gpu_label} had a fault during the job: {text}.
--   The job's GPUs had {faults} such faults in all.
-- Action:
--   This is not the program's fault. Tell the operators, and run on another host meanwhile.
--   {check}
-- Columns:
--   job_key    the job
--   host       the host of its most serious fault
--   gpu_uuid   that GPU
--   gpu_label  that GPU, as text
--   text       as in job_faults
--   faults     number of faults, if there are several
--   check      further advice, or NULL
--   priority   'medium' for lower clocks, else 'high'
SELECT job_key, host, gpu_uuid, concat(coalesce('GPU ' || coalesce(device::VARCHAR, gpu_uuid), 'the driver'), ' on ', host) AS gpu_label, text,
    nullif(count(*) OVER (PARTITION BY job_key), 1) AS faults,
    CASE WHEN kind <> 'slowdown' THEN 'Do not trust what the job wrote after the fault.' END AS "check",
    CASE WHEN kind = 'slowdown' THEN 'medium' ELSE 'high' END AS priority
FROM job_faults
WHERE certain AND kind <> 'xid'
QUALIFY row_number() OVER (PARTITION BY job_key ORDER BY kind = 'slowdown', first, host, device) = 1
ORDER BY job_key
