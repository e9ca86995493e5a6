-- How fast can each GPU go? Bandwidth is the best that a benchmark has measured on its model, else what
-- its attributes give, else the datasheet's. FLOP rates are the datasheet's, without sparsity.
--
-- Reads: gpus
-- Columns:
--   gpu              as in gpus
--   memory_gb_per_s  peak bandwidth, or NULL
--   memory_from      'measured', 'attributes' or 'datasheet'
--   fp32_tflops      without tensor cores
--   tf32_tflops      on tensor cores
--   fp16_tflops      on tensor cores, also for bfloat16
--   link_gb_per_s    what pinned copies reach on its generation of PCIe
WITH datasheet(place, pattern, memory_gb_per_s, fp32_tflops, tf32_tflops, fp16_tflops, link_gb_per_s) AS (
    -- The first pattern that matches counts.
    VALUES (1, 'H[12]00.*NVL|GH200|MIG', NULL, NULL, NULL, NULL, 50),
        (2, 'H100.*PCIe', 2000, 51.0, 378.0, 756.0, 50),
        (3, 'H100', 3350, 67.0, 494.7, 989.4, 50),
        (4, 'H200', 4800, 67.0, 494.7, 989.4, 50),
        (5, 'A100 80GB PCIe', 1935, 19.5, 156.0, 312.0, 25),
        (6, 'A100.*80GB', 2039, 19.5, 156.0, 312.0, 25),
        (7, 'A100\b', 1555, 19.5, 156.0, 312.0, 25),
        (8, 'V100-PCIE', 900, 14.0, NULL, 112.0, 12),
        (9, 'V100-SXM', 900, 15.7, NULL, 125.0, 12),
        (10, 'L40S', 864, 91.6, 183.0, 362.0, 25),
        (11, '\bL4\b', 300, 30.3, 60.0, 121.0, 25),
        (12, '\bA10\b', 600, 31.2, 62.5, 125.0, 25),
        (13, '\bT4\b', 320, 8.1, NULL, 65.0, 12),
        (14, '\bB200', 7700, 75.0, 1100.0, 2250.0, 50),
        (15, 'MI300X', 5300, 163.4, 653.7, 1307.4, 50)
), measured AS (
    SELECT device_name AS model, max(peak_gb_per_s) AS gb_per_s FROM benchmarks GROUP BY device_name
), stated AS (
    SELECT DISTINCT ON (gpu) gpu, model, compute, gpus.memory_gb_per_s AS own_gb_per_s, datasheet.*
    FROM gpus LEFT JOIN datasheet ON regexp_matches(model, pattern)
    ORDER BY gpu, datasheet.place
)
SELECT gpu, coalesce(gb_per_s, own_gb_per_s, memory_gb_per_s) AS memory_gb_per_s,
    CASE WHEN gb_per_s > 0 THEN 'measured' WHEN own_gb_per_s > 0 THEN 'attributes' WHEN memory_gb_per_s > 0 THEN 'datasheet' END AS memory_from,
    fp32_tflops::DOUBLE AS fp32_tflops, tf32_tflops::DOUBLE AS tf32_tflops, fp16_tflops::DOUBLE AS fp16_tflops,
    coalesce(link_gb_per_s, CASE WHEN compute >= 90 THEN 50 WHEN compute < 80 THEN 12 ELSE 25 END) AS link_gb_per_s
FROM stated
LEFT JOIN measured ON measured.model = stated.model
ORDER BY gpu
