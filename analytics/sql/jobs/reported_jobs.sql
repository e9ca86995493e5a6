-- Which priorities have the findings on the waste of some jobs had? Closed findings and earlier revisions count too.
--
-- Parameters:
--   $waste_rules  the rules that report waste, as a list of literals
--   $job_ids      the jobs to look for, as a list of literals
-- Columns:
--   finding_id    as in findings
--   job_id        as in findings
--   account       as in findings
--   priority      a priority that the finding has had
--   opened        when it opened, in RFC 3339
SELECT DISTINCT finding_id, job_id, account, priority, strftime(f.opened, '%Y-%m-%dT%H:%M:%S.%fZ') AS opened
FROM raw.findings AS f
WHERE rule IN ($waste_rules) AND job_id IN ($job_ids)
ORDER BY ALL
