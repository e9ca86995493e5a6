-- What are the peak bandwidth and FLOP rates of each GPU model?
--
-- The best rate that a benchmark measured on the model is preferred. Without one, the bandwidth is computed from the device's
-- attributes or taken from the datasheet, and the FLOP rates are the datasheet's, without sparsity.
--
-- Parameters:
--   $requested_gpu          a model to list even if it is not in the tables, or NULL
-- Columns:
--   device_name             the model; rows are sorted by the latest benchmark, and then by when the model was last seen
--   gb_per_s                peak bandwidth, or NULL
--   gb_per_s_from           'measured', 'attributes' or 'datasheet'
--   tflops                  FP32 rate without tensor cores
--   tflops_from             'measured' or 'datasheet'
--   fp32_tflops             the datasheet's FP32 rate, which is comparable with the next two columns
--   tf32_tflops             the datasheet's TF32 rate on tensor cores
--   tensor_tflops           the datasheet's 16-bit rate on tensor cores
--   link_gb_per_s           the rate of pinned copies on the model's generation of PCIe
--   l2_gb_per_s             the column peak_l2_gb_per_s of benchmarks
--   launch_ns               as in benchmarks
--   measured                whether a single benchmark measured all of bandwidth, FLOP rate, L2 bandwidth and launch time
--   l2_bytes                as in devices
--   sms                     as in devices
--   shared_bytes_per_block  as in devices
WITH ratings AS (
    -- Each line has a pattern, the memory's GB/s, the TFLOP/s in FP32, TF32 and 16 bits, and PCIe's GB/s. The table is text because
    -- DuckDB takes long to plan as many literals.
    --
    -- The first pattern that matches "NAME, N GiB" is used. Tensor rates are dense, with 32-bit accumulation, as frameworks use
    -- them. Figures from a whitepaper or datasheet were checked against public tables that quote it, not against the PDF itself.
    SELECT string_split(concat(
        -- A MIG instance, or a laptop GPU whose clocks depend on the laptop's maker, does not reach the rates of the model it is
        -- named after.
        '
        \bMIG\b|Laptop|Mobile|Max-Q Design|Embedded; -; -; -; -; -
        ',
        -- Blackwell: bandwidth from the README of github.com/NVIDIA/exemplar-performance; FLOP rates from the datasheets, as in
        -- compute/accelerator of github.com/stas00/ml-engineering and verda.com/blog/gb300-nvl72-architecture.
        '
        GB[23]00; 8000; 80.0; 1250.0; 2500.0; 50
        \bB[23]00; 7700; 75.0; 1100.0; 2250.0; 50
        ',
        -- Hopper: the H100 whitepaper and the datasheets. The NVL cards' datasheets give only sparse rates, which are halved here.
        '
        GH200.*(144G|HBM3e); 4900; 67.0; 494.7; 989.4; 50
        GH200; 4000; 67.0; 494.7; 989.4; 50
        H100.*NVL; 3900; 60.0; 417.5; 835.5; 50
        H200.*NVL; 4800; 60.0; 417.5; 835.5; 50
        H100.*PCIe; 2000; 51.0; 378.0; 756.0; 50
        H100; 3350; 67.0; 494.7; 989.4; 50
        H200; 4800; 67.0; 494.7; 989.4; 50
        ',
        -- Older data center GPUs: each model's datasheet. The A10G's comes from AWS (February 2022), and differs from the A10's.
        '
        A100 80GB PCIe|A100.PCIE.80GB; 1935; 19.5; 156.0; 312.0; 25
        A100.*80GB; 2039; 19.5; 156.0; 312.0; 25
        A100\b; 1555; 19.5; 156.0; 312.0; 25
        \bA40\b; 696; 37.4; 74.8; 149.7; 25
        \bA10G\b; 600; 35.0; 35.0; 70.0; 25
        \bA10\b; 600; 31.2; 62.5; 125.0; 25
        L40S; 864; 91.6; 183.0; 362.0; 25
        \bL40\b; 864; 90.5; 90.5; 181.0; 25
        \bL4\b; 300; 30.3; 60.0; 121.0; 25
        V100S; 1134; 16.4; -; 130.0; 12
        V100-PCIE; 900; 14.0; -; 112.0; 12
        V100-SXM; 900; 15.7; -; 125.0; 12
        \bT4\b; 320; 8.1; -; 65.0; 12
        ',
        -- Workstations: bandwidth and FP32 from Wikipedia's "List of Nvidia graphics processing units" and the datasheets. The
        -- tensor rates of the 6000 models are in the GA102, Ada and RTX PRO Blackwell whitepapers. The other datasheets give one
        -- sparse rate (FP16 on Ampere, FP8 on Ada), which is scaled in the same way as the 6000's. The RTX 4000 Ada has two
        -- published rates that disagree, and the other RTX PRO cards have none, so theirs are NULL.
        '
        RTX PRO 6000.*Max-Q; 1792; 109.7; 219.5; 438.9; 50
        RTX PRO 6000.*Server; 1597; 120.0; -; -; 50
        RTX PRO 6000\b; 1792; 126.0; 251.9; 503.8; 50
        RTX PRO 5000 (72GB )?Blackwell(,|$); 1344; 65.0; -; -; 50
        RTX PRO 4500 Blackwell(,|$); 896; 50.5; -; -; 50
        RTX PRO 4000 Blackwell(,|$); 672; 37.0; -; -; 50
        RTX 6000 Ada; 960; 91.1; 182.1; 364.2; 25
        RTX 5880 Ada; 960; 69.3; 138.6; 277.1; 25
        RTX 5000 Ada; 576; 65.3; 130.6; 261.1; 25
        RTX 4500 Ada; 432; 39.6; 79.2; 158.5; 25
        RTX 4000 SFF Ada; 280; 19.2; 38.4; 76.7; 25
        RTX 4000 Ada; 360; 26.7; -; -; 25
        RTX 2000 Ada; 224; 12.0; 24.0; 48.0; 12
        RTX A6000; 768; 38.7; 77.4; 154.8; 25
        RTX A5500; 768; 34.1; 68.2; 136.4; 25
        RTX A5000; 768; 27.8; 55.5; 111.1; 25
        RTX A4500; 640; 23.7; 47.3; 94.6; 25
        RTX A4000; 448; 19.2; 38.4; 76.7; 25
        RTX A2000; 288; 8.0; 16.0; 31.9; 25
        Quadro RTX [68]000|TITAN RTX; 672; 16.3; -; 130.5; 12
        Quadro RTX 5000; 448; 11.2; -; 89.2; 12
        Quadro RTX 4000; 416; 7.1; -; -; 12
        ',
        -- GeForce: the same Wikipedia list, and hardware-nvidia.ts of huggingface.js, at the boost clock. The list gives FP16 with
        -- 16-bit accumulation. The Turing, GA102, Ada and RTX Blackwell whitepapers give half of that with 32-bit accumulation, and
        -- a TF32 rate equal to the FP32 rate.
        '
        RTX 5090 ?D; -; -; -; -; 50
        RTX 5090; 1792; 104.8; 104.8; 209.5; 50
        RTX 5080; 960; 56.3; 56.3; 112.6; 50
        RTX 5070 Ti; 896; 43.9; 43.9; 87.9; 50
        RTX 5070; 672; 30.9; 30.9; 61.7; 50
        RTX 5060 Ti; 448; 23.7; 23.7; 47.4; 25
        RTX 5060; 448; 19.2; 19.2; 38.4; 25
        RTX 4090 ?D; 1008; 73.5; 73.5; 147.0; 25
        RTX 4090; 1008; 82.6; 82.6; 165.2; 25
        RTX 4080 SUPER; 736; 52.2; 52.2; 104.4; 25
        RTX 4080; 717; 48.7; 48.7; 97.5; 25
        RTX 4070 Ti SUPER; 672; 44.1; 44.1; 88.2; 25
        RTX 4070 Ti; 504; 40.1; 40.1; 80.2; 25
        RTX 4070 SUPER; 504; 35.5; 35.5; 71.0; 25
        RTX 4070; 504; 29.1; 29.1; 58.3; 25
        RTX 4060 Ti; 288; 22.1; 22.1; 44.1; 12
        RTX 4060; 272; 15.1; 15.1; 30.2; 12
        RTX 3090 Ti; 1008; 40.0; 40.0; 80.0; 25
        RTX 3090; 936; 35.6; 35.6; 71.2; 25
        RTX 3080 Ti; 912; 34.1; 34.1; 68.2; 25
        RTX 3080, 12 GiB; 912; 30.6; 30.6; 61.2; 25
        RTX 3080; 760; 29.8; 29.8; 59.5; 25
        RTX 3070 Ti; 608; 21.7; 21.7; 43.5; 25
        RTX 3070; 448; 20.3; 20.3; 40.6; 25
        RTX 3060 Ti; 448; 16.2; 16.2; 32.4; 25
        RTX 3060, 8 GiB; 240; 12.7; 12.7; 25.5; 25
        RTX 3060; 360; 12.7; 12.7; 25.5; 25
        RTX 3050, 6 GiB; 168; 6.8; 6.8; 13.5; 12
        RTX 3050; 224; 9.0; 9.0; 18.0; 12
        RTX 2080 Ti; 616; 13.4; -; 53.8; 12
        RTX 2080 SUPER; 496; 11.2; -; 44.6; 12
        RTX 2080; 448; 10.1; -; 40.3; 12
        RTX 2070 SUPER; 448; 9.1; -; 36.2; 12
        RTX 2070; 448; 7.5; -; 29.9; 12
        RTX 2060 SUPER; 448; 7.2; -; 28.7; 12
        RTX 2060, 12 GiB; 336; 7.2; -; 28.7; 12
        RTX 2060; 336; 6.5; -; 25.8; 12
        ',
        -- AMD: the datasheets.
        '
        MI300X; 5300; 163.4; 653.7; 1307.4; 50
        MI325X; 6000; 163.4; 653.7; 1307.4; 50
        '
    ), chr(10)) AS lines
), datasheet AS (
    SELECT row_order, cells[1] AS pattern, rates[2] AS memory_gb_per_s, rates[3] AS fp32_tflops, rates[4] AS tf32_tflops, rates[5] AS fp16_tflops,
        rates[6]::INTEGER AS link_gb_per_s
    FROM (
        SELECT *, string_split(trim(line), '; ') AS cells, try_cast(cells AS DOUBLE[]) AS rates
        FROM (SELECT generate_subscripts(lines, 1) AS row_order, unnest(lines) AS line FROM ratings)
    )
    WHERE pattern <> ''
), observations AS (
    SELECT device_name, ts, peak_gb_per_s, peak_tflops, peak_l2_gb_per_s, launch_ns FROM benchmarks WHERE peak_gb_per_s > 0 OR peak_tflops > 0
    UNION ALL BY NAME
    SELECT name AS device_name, arrived, l2_bytes, sms, shared_bytes_per_block, memory_bytes,
        coalesce(memory_bytes_per_s / 1e9, 2e-3 * max_memory_clock_mhz * memory_bus_bits / 8) AS attribute_gb_per_s
    FROM devices
    UNION ALL BY NAME
    SELECT $requested_gpu::VARCHAR AS device_name
), models AS (
    SELECT device_name, max(ts) AS ts, max(arrived) AS arrived, min(launch_ns) FILTER (launch_ns > 0) AS launch_ns,
        concat(replace(device_name, '_', ' '), ', ' || ceil(max(memory_bytes) / 2 ** 30)::BIGINT || ' GiB') AS name_and_memory,
        max(CASE WHEN COLUMNS('^(peak|attribute|l2|sms|shared)') > 0 THEN COLUMNS('^(peak|attribute|l2|sms|shared)') END),
        count(peak_gb_per_s + peak_tflops + peak_l2_gb_per_s + launch_ns) > 0 AS measured
    FROM observations
    WHERE device_name IS NOT NULL
    GROUP BY device_name
)
SELECT device_name, coalesce(peak_gb_per_s, attribute_gb_per_s, memory_gb_per_s) AS gb_per_s,
    CASE WHEN peak_gb_per_s > 0 THEN 'measured' WHEN attribute_gb_per_s > 0 THEN 'attributes'
        WHEN memory_gb_per_s > 0 THEN 'datasheet' END AS gb_per_s_from,
    coalesce(peak_tflops, fp32_tflops) AS tflops, CASE WHEN peak_tflops > 0 THEN 'measured' WHEN fp32_tflops > 0 THEN 'datasheet' END AS tflops_from,
    fp32_tflops, tf32_tflops, fp16_tflops AS tensor_tflops, link_gb_per_s,
    peak_l2_gb_per_s AS l2_gb_per_s, launch_ns, measured, l2_bytes, sms, shared_bytes_per_block
FROM models LEFT JOIN datasheet ON regexp_matches(name_and_memory, pattern, 'i')
QUALIFY row_number() OVER (PARTITION BY device_name ORDER BY row_order) = 1
ORDER BY ts DESC NULLS LAST, arrived DESC NULLS LAST, device_name
