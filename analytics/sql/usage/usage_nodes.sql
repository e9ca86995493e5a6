-- Under which name does usage count each node? A node is a host's name without case, domain and port. A host can also have wholly
-- different names, such as those of the pods that dcgm-exporter ran in. So a node counts as another if that has most of its GPUs.
--
-- Reads: usage_inventory
-- Columns:
--   node  a node that has samples
--   host  the name of its host: preferably one that Slurm uses, and else the one with the most GPUs, or the latest
WITH slurm_nodes AS (
    SELECT raw.node_of(name) AS node FROM (SELECT DISTINCT unnest(string_split(nodes, ',')) AS name FROM (SELECT DISTINCT nodes FROM job_records))
), nodes AS (
    SELECT node, arg_max(host, (NOT in_run, last_ts, host)) AS host, count(*) AS gpus, max(last_ts) AS last_ts, node IN (FROM slurm_nodes) AS in_slurm
    FROM usage_inventory
    WHERE node IS NOT NULL
    GROUP BY node
), shared AS (
    SELECT own.node, other.node AS other_node, count(*) AS shared_gpus
    FROM usage_inventory AS own JOIN usage_inventory AS other USING (gpu_uuid)
    GROUP BY ALL
)
SELECT own.node, arg_max(other.host, (other.in_slurm, other.gpus, other.last_ts, other.node)) AS host
FROM shared JOIN nodes AS own USING (node) JOIN nodes AS other ON other.node = other_node
-- Two of Slurm's nodes stay apart, even if a board has moved from one to the other.
WHERE 2 * shared_gpus > own.gpus AND (own.node = other.node OR NOT own.in_slurm)
GROUP BY own.node
