-- Which of the hub's findings are open, or have closed recently?
--
-- Parameters:
--   $since_ns       findings that closed at or after this time are listed too; NULL for only the open ones
-- Columns:
--   finding_id      as in findings
--   rule            as in findings
--   subject         as in findings
--   host            as in findings
--   gpu_uuid        as in findings
--   gpu_uuids       as in findings
--   priority        as in findings
--   evidence        as in findings
--   action          as in findings
--   subject_run_id  as in findings
--   opened          as in findings, in RFC 3339
--   closed          as in findings, in RFC 3339
--   revision        as in findings
--   user_name       as in findings
--   account         as in findings
--   job_id          as in findings
SELECT finding_id, rule, subject, host, gpu_uuid, gpu_uuids, priority, evidence, action, subject_run_id,
    strftime(f.opened, '%Y-%m-%dT%H:%M:%S.%fZ') AS opened, strftime(f.closed, '%Y-%m-%dT%H:%M:%S.%fZ') AS closed, revision,
    user_name, account, job_id
FROM findings AS f
WHERE f.closed IS NULL OR epoch_us(f.closed) >= $since_ns::BIGINT // 1000
ORDER BY f.closed DESC NULLS FIRST, list_position(['critical', 'high', 'medium', 'low'], priority), f.opened DESC, rule, subject
