package direct

// RareOptimizers lists, for DuckDB's setting disabled_optimizers, the passes that gain nothing on our statements while
// the tables are small. Running them takes a twentieth of such a statement's time.
const RareOptimizers = `aggregate_function_rewriter, aggregate_reuse, common_aggregate, distinct_aggregate_rewrite, duplicate_groups,
	extension, filter_pullup, grouping_sets, join_elimination, late_materialization, limit_pushdown, outer_join_simplification,
	partial_aggregate_pushdown, partitioned_execution, projection_placement, projection_pullup, redundant_order_keys, regex_range,
	remote_pushdown, row_group_pruner, sampling_pushdown, scalar_fn_pushdown, top_n_window_elimination, type_pushdown, unnest_rewriter,
	window_rewriter, window_self_join`
