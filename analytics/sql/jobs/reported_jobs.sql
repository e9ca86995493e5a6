-- Which priorities have the findings on the waste of some jobs had? Closed findings and earlier revisions count too.
--
-- Parameters:
--   $waste_rules  the rules that report waste, as a list of literals
--   $job_ids      the jobs to look for, as a list of literals
-- Columns:
--   job_id        as in findings
--   account       as in findings
--   priority      a priority that a finding has had
--   opened        when the latest such finding opened, in RFC 3339
SELECT job_id, account, priority, strftime(max(f.opened), '%Y-%m-%dT%H:%M:%S.%fZ') AS opened
FROM raw.findings AS f
WHERE rule IN ($waste_rules) AND job_id IN ($job_ids)
GROUP BY job_id, account, priority
ORDER BY ALL
