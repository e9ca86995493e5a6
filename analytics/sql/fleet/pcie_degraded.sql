-- Whose PCIe link is slower than it can be, or keeps sending packets again? An idle GPU lowers its link to save power,
-- so only minutes in which it was busy count, each with the best that it reached.
--
-- Reads: gpu_minutes, sampled_gpus
-- Only with: sample_counts
-- Summary: the PCIe link of {place} is degraded
-- Evidence:
--   Under load the PCIe link of {place} ran at {link}, which is {bandwidth_pct} of the bandwidth of its {best_link}.
--   The link of {place} sent up to {replays} packets a minute again.
-- Total:
--   {cases} GPUs have a degraded link.
-- Action:
--   Reseat the card and its riser. Check that the slot has all its lanes, and the firmware's setting of the link's speed.
-- Parameters:
--   $min_spell_ns       as in hollow_utilization
--   $min_replays = 10   a minute; a sound link needs next to none
-- Columns:
--   subject             as gpu in gpu_minutes
--   host                host, if known
--   gpu_uuid            UUID, if known
--   place               as in sampled_gpus
--   link                generation and lanes in the last such minute, or NULL if those are sound
--   best_link           what it can do
--   bandwidth_pct       the one over the other
--   replays             the most in a minute, or NULL if those are few
--   priority            'high' at a quarter of the bandwidth or less, else 'medium'
WITH slow AS (
    SELECT gpu, arg_max_null(pcie_generation, coalesce(minute, 0)) AS generation, arg_max_null(pcie_width, coalesce(minute, 0)) AS width
    FROM gpu_minutes JOIN sampled_gpus USING (gpu)
    WHERE 1e9 * each_s * busy >= $min_spell_ns AND (pcie_generation < max_pcie_generation OR pcie_width < max_pcie_width)
    GROUP BY gpu
), noisy AS (
    SELECT gpu, max(replays - first_replays) AS replays FROM gpu_minutes WHERE replays - first_replays >= greatest($min_replays, 1) GROUP BY gpu
)
SELECT gpu AS subject, host, gpu_uuid, place, nullif(concat_ws(' ', 'generation ' || generation, 'x' || width), '') AS link,
    concat_ws(' ', 'generation ' || max_pcie_generation, 'x' || max_pcie_width) AS best_link,
    100 * coalesce(2 ** (generation - max_pcie_generation), 1) * coalesce(width / max_pcie_width, 1) AS bandwidth_pct, replays,
    CASE WHEN bandwidth_pct <= 25 THEN 'high' ELSE 'medium' END AS priority
FROM slow FULL JOIN noisy USING (gpu) JOIN sampled_gpus USING (gpu)
ORDER BY bandwidth_pct, replays DESC, gpu
