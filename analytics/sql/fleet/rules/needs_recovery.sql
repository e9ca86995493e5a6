-- Which GPUs need a reset, a reboot or another recovery action, according to the driver? A request stands, however old, until the
-- driver withdraws it or another agent starts on the host.
--
-- The actions are the values of nvmlDeviceGpuRecoveryAction_t in NVIDIA's nvml.h.
--
-- Reads: faults
-- Only with: faults
-- Summary: {gpu_label} needs {need}
-- Evidence:
--   The driver says that {gpu_label} needs {need}. That was reported at {reported} UTC.
-- Total:
--   {cases} GPUs need a recovery action.
-- Action:
--   {advice}
-- Parameters:
--   $until_ns   end of the fleet's window
--   $recent_ns  threshold, declared in gpu_benchmarks
-- Columns:
--   subject     the GPU, as in faults
--   host        host, if known
--   gpu_uuid    UUID, if known
--   gpu_label   as in faults
--   need        the recovery action, as text
--   reported    when the driver asked for it
--   advice      what to do
--   priority    'critical' for a reset or a reboot, else 'high'
WITH actions(detail, priority, need, advice) AS (
    VALUES
        ('gpu_reset', 'critical', 'a reset', 'Drain the GPU and reset it, or restart its host.'),
        ('drain_and_reset', 'critical', 'to be drained and reset', 'Give the GPU no new work, and reset it when its jobs have ended.'),
        ('bus_reset', 'critical', 'a reset of its PCIe bus', 'Drain the GPU and reset its PCIe bus, or restart its host.'),
        ('node_reboot', 'critical', 'a reboot of its host', 'Drain the host and restart it.'),
        ('system_reboot', 'critical', 'a reboot of the whole system', 'Drain the host and restart it. If it is a virtual machine, ask its operator to restart the physical machine.'),
        ('drain_p2p', 'high', 'its peer-to-peer traffic stopped', 'End the jobs that send data between this GPU and others, and see whether the driver then asks for more.'),
        ('recover_imex_domain', 'high', 'its IMEX domain recovered', 'Check nvidia-imex on each host of the domain.')
), latest AS (
    -- A source that has ended, such as a run, cannot report that the request was withdrawn. Its events count only within the
    -- window.
    SELECT DISTINCT ON (gpu) *
    FROM faults
    WHERE kind = 'recovery_action'
        AND (NOT before_window OR source_id IN (SELECT source_id FROM agents WHERE epoch_us(heard) >= ($until_ns::BIGINT - $recent_ns) / 1000))
    ORDER BY gpu, ts DESC, arrived DESC
)
SELECT gpu AS subject, host, gpu_uuid, gpu_label, coalesce(need, 'recovery action ' || detail) AS need, strftime(ts, '%Y-%m-%d %H:%M:%S') AS reported,
    coalesce(advice, 'gpudyno does not know this action. Do what `nvidia-smi -q` gives as the GPU Recovery Action.') AS advice,
    coalesce(priority, 'high') AS priority
FROM latest LEFT JOIN actions USING (detail)
-- If the GPU still needs recovery, a newer agent on the host reports that in an event of its own.
WHERE detail <> 'none'
    AND NOT EXISTS (FROM agents AS a
        WHERE a.kind = 'agent' AND lower(a.host) = lower(latest.host) AND a.source_id <> latest.source_id AND a.started > latest.arrived)
ORDER BY ts DESC, gpu
