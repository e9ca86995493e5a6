-- The rows of raw.gpu_spans for $samples, a relation of samples or minutes.
SELECT source_id, gpu_uuid, device, min(first_ts) AS first_ts, max(last_ts) AS last_ts
FROM $samples
WHERE gpu_uuid IS NOT NULL AND first_ts IS NOT NULL
GROUP BY ALL
