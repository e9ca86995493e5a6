-- What is each GPU's last sample from remote write? A hub that reads its inbox again continues after those.
--
-- Parameters:
--   $since_ns  the earliest arrival time to look at
-- Columns:
--   gpu_uuid   the GPU
--   last_ms    Unix time of the sample
--   last_xid   its XID reading, or 0 if it had none
SELECT gpu_uuid, epoch_ms(max(ts)) AS last_ms, arg_max(coalesce(last_xid, 0), ts) AS last_xid
FROM gpu_samples
WHERE arrived >= make_timestamp($since_ns::BIGINT // 1000) AND source_id IN (SELECT source_id FROM sources WHERE kind = 'remote_write')
    AND ts IS NOT NULL AND gpu_uuid IS NOT NULL AND parent_uuid IS NULL
GROUP BY gpu_uuid
ORDER BY gpu_uuid
