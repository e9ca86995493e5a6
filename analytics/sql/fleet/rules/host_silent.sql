-- Which hosts have stopped reporting unexpectedly? An agent that was stopped cleanly, or was replaced by a newer one, does not
-- count.
--
-- The rule uses the times at which batches arrived, so a host's own clock does not matter.
--
-- Only with: fleet
-- Summary: host {host} has been silent for {silent_s}
-- Evidence:
--   {sender} has sent nothing for {silent_s}, since {heard} UTC, and did not report that it was stopping.
-- Total:
--   {cases} hosts are silent.
-- Action:
--   Check that the host is up and can reach the hub, and read the agent's log or Prometheus's list of targets. If many hosts fell
--   silent at once, check the network first.
-- Parameters:
--   $until_ns                 end of the fleet's window
--   $host                     the only host to report on, or NULL for all
--   $recent_ns                threshold, declared in gpu_benchmarks; a host that is silent for longer is assumed to be gone for
--                             good
--   $silent_ns = 60000000000  How long an agent may be silent; it always gets at least three of its sampling intervals. The default
--                             outlasts a restart of the agent or the hub.
-- Columns:
--   subject                   the host in lower case
--   host                      the host
--   gpu_uuid                  always NULL
--   sender                    the host's agent, or its exporter, as text
--   heard                     when the agent's last batch arrived
--   silent_s                  the time from then to the end of the window
--   priority                  always 'high'
SELECT lower(host) AS subject, host, NULL::VARCHAR AS gpu_uuid,
    concat(CASE WHEN kind = 'agent' THEN 'The agent on ' ELSE 'The dcgm-exporter on ' END, host) AS sender, strftime(agents.heard, '%Y-%m-%d %H:%M:%S') AS heard,
    ($until_ns::BIGINT // 1000 - epoch_us(agents.heard)) / 1e6 AS silent_s, 'high' AS priority
FROM agents
WHERE latest AND NOT stopped AND ($host::VARCHAR IS NULL OR lower(host) = lower($host::VARCHAR))
    AND 1e9 * silent_s BETWEEN greatest($silent_ns, 3.0::DOUBLE * interval_ns) AND $recent_ns
ORDER BY silent_s, subject
