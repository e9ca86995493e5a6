-- For how much time does each sample stand? For its source's interval, or else for the pace of its minute, but
-- a gap is nobody's. Where sources sampled a GPU at once, the time goes to the one that covered most of the minute.
--
-- Reads: sample_counts
-- Columns:
--   gpu       the GPU's UUID, or else its source and number
--   each_s    seconds for which a sample stands: 0 if another source has them, and 1 for a log without times
--   timed     whether that is known
--   ...       those of sample_counts
WITH paces AS (
    SELECT source_id, gpu_uuid, device,
        coalesce(median(nullif(last_us - first_us, 0) / (samples - 1)), nullif(max(last_us) - min(first_us), 0) / (sum(samples) - 1)) / 1e6 AS usual_s
    FROM sample_counts
    GROUP BY ALL
), paced AS NOT MATERIALIZED (
    SELECT coalesce(c.gpu_uuid, concat(c.source_id, ':', c.device)) AS gpu,
        coalesce(interval_ns / 1e9, least(nullif(last_us - first_us, 0) / (samples - 1) / 1e6, greatest(usual_s, 1))) AS each_s,
        coalesce(interval_ns, usual_s) IS NOT NULL AS timed, c.*
    FROM sample_counts AS c
    JOIN paces AS p ON c.source_id = p.source_id AND c.gpu_uuid IS NOT DISTINCT FROM p.gpu_uuid AND c.device IS NOT DISTINCT FROM p.device
    LEFT JOIN (SELECT source_id, try_cast(metadata->>'interval_ns' AS BIGINT) AS interval_ns FROM sources WHERE interval_ns > 0) AS stated ON stated.source_id = c.source_id
), shared AS (
    SELECT source_id, gpu_uuid, minute, first_us, last_us, each_s * samples AS covered_s
    FROM paced
    WHERE gpu_uuid IN (SELECT gpu_uuid FROM paces GROUP BY gpu_uuid HAVING count(*) > 1)
), beaten AS (
    SELECT DISTINCT a.source_id, gpu_uuid, minute, true AS lost
    FROM shared AS a JOIN shared AS b USING (gpu_uuid, minute)
    WHERE a.first_us <= b.last_us AND b.first_us <= a.last_us AND (b.covered_s, b.source_id) > (a.covered_s, a.source_id)
)
SELECT paced.* REPLACE (CASE WHEN lost THEN 0 ELSE each_s END AS each_s) FROM paced LEFT JOIN beaten USING (source_id, gpu_uuid, minute)
