-- How fast can each GPU model go? A rate is the best that a benchmark has measured on it. Else bandwidth is what
-- its attributes give, or the datasheet's, and FLOP rates are the datasheet's, without sparsity.
--
-- Parameters:
--   $asked_gpu              a model to list beside those in the tables, or NULL
-- Columns:
--   device_name             the model; that measured last comes first, and then that seen last
--   gb_per_s                peak bandwidth, or NULL
--   gb_per_s_from           'measured', 'attributes' or 'datasheet'
--   tflops                  in 32 bits, without tensor cores
--   tflops_from             'measured' or 'datasheet'
--   fp32_tflops             the same from the datasheet, to set against the next two
--   tf32_tflops             on tensor cores
--   tensor_tflops           on tensor cores, in 16 bits
--   link_gb_per_s           what pinned copies reach on its generation of PCIe
--   l2_gb_per_s             as peak_l2_gb_per_s in benchmarks
--   launch_ns               as in benchmarks
--   measured                whether one benchmark gave both of those, the bandwidth and the FLOP rate
--   l2_bytes                as in devices
--   sms                     as in devices
--   shared_bytes_per_block  as in devices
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
), facts AS (
    SELECT device_name, ts, peak_gb_per_s, peak_tflops, peak_l2_gb_per_s, launch_ns FROM benchmarks WHERE peak_gb_per_s > 0 OR peak_tflops > 0
    UNION ALL BY NAME
    SELECT name AS device_name, arrived, l2_bytes, sms, shared_bytes_per_block,
        coalesce(memory_bytes_per_s / 1e9, 2e-3 * max_memory_clock_mhz * memory_bus_bits / 8) AS own_gb_per_s
    FROM devices
    UNION ALL BY NAME
    SELECT $asked_gpu::VARCHAR AS device_name
), models AS (
    SELECT device_name, max(ts) AS ts, max(arrived) AS arrived, min(launch_ns) FILTER (launch_ns > 0) AS launch_ns,
        max(CASE WHEN COLUMNS('^(peak|own|l2|sms|shared)') > 0 THEN COLUMNS('^(peak|own|l2|sms|shared)') END),
        count(peak_gb_per_s + peak_tflops + peak_l2_gb_per_s + launch_ns) > 0 AS measured
    FROM facts
    WHERE device_name IS NOT NULL
    GROUP BY device_name
)
SELECT DISTINCT ON (device_name) device_name, coalesce(peak_gb_per_s, own_gb_per_s, memory_gb_per_s) AS gb_per_s,
    CASE WHEN peak_gb_per_s > 0 THEN 'measured' WHEN own_gb_per_s > 0 THEN 'attributes' WHEN memory_gb_per_s > 0 THEN 'datasheet' END AS gb_per_s_from,
    coalesce(peak_tflops, fp32_tflops) AS tflops, CASE WHEN peak_tflops > 0 THEN 'measured' WHEN fp32_tflops > 0 THEN 'datasheet' END AS tflops_from,
    fp32_tflops::DOUBLE AS fp32_tflops, tf32_tflops::DOUBLE AS tf32_tflops, fp16_tflops::DOUBLE AS tensor_tflops, link_gb_per_s,
    peak_l2_gb_per_s AS l2_gb_per_s, launch_ns, measured, l2_bytes, sms, shared_bytes_per_block
FROM models LEFT JOIN datasheet ON regexp_matches(device_name, pattern, 'i')
ORDER BY ts DESC NULLS LAST, arrived DESC NULLS LAST, device_name, place
