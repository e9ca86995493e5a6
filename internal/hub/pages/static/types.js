// The hub's answers, as far as the pages read them. No page loads this file.

/** @typedef {number | null} Measured */
/** @typedef {{runs?: string[], from?: string, to?: string, host?: string, steady?: boolean, skip_ns?: number, for_ns?: number}} Scope */
/** @typedef {{run: string, complete: boolean, kinds: string, arrived: string, gpu_ops: number, gpu_samples: number, benchmarks: number, trials: number}} Run */
/** @typedef {{rule: string, priority: string, saving_pct: Measured, evidence: string, action: string, sql: string, where: Cause[] | null, cases?: {priority: string, evidence: string, action: string}[]}} Finding */
/** @typedef {{file: string, line: Measured, function: string, text?: string, first_line?: boolean, part?: string}} Place */
/** @typedef {Place & {inside?: string, share_pct: number}} Cause */
/** @typedef {Place & {kind: 'own' | 'library' | 'range' | 'gpu'}} Frame */
/** @typedef {{sampled: boolean, frames: Frame[], stacks: {frames: number[], gpu_ns: number, idle_ns: number, host_ns: number}[], cut?: boolean}} Profile */
/** @typedef {{sampled: boolean, frames: Frame[], nodes: number[][], rest: number[], cut: boolean}} SavedProfile See CallTree in call_tree.go. */
/** @typedef {{saving_pct: Measured, step_ms: Measured}} Gain */
/** @typedef {Gain & {fixes: string[]}} WhatIf */
/** @typedef {{fixes: string[], detected: boolean, before_step_ms: Measured, predicted: Gain, measured: Gain}} PredictionCheck */

/**
 * @typedef {object} Report
 * @property {Measured} score
 * @property {string} summary
 * @property {Measured} step_ms
 * @property {{rule: string, fix: string, total_saving_pct: number, step_ms: Measured}[]} plan
 * @property {WhatIf} [what_if]
 * @property {WhatIf[]} [combinations]
 * @property {{error_pct: number, trusted: boolean}} [replay]
 * @property {{run: string, complete: boolean}[]} runs
 * @property {{incomplete: boolean, text: string}[]} notes
 * @property {{startup_ns: Measured, steady_ns: Measured, from_ns: Measured, to_ns: Measured}} [phases]
 * @property {{gpus: number, gpu_hours: Measured, util_pct: Measured}} [sampled]
 * @property {Finding[]} findings
 * @property {{cause: string, total_ns: number, share_pct: number}[]} time
 * @property {{host: string | null, rank: Measured, device: number, name: string | null, ops: number, span_ns: number,
 *   utilization_pct: Measured, compute_ns: number, communication_ns: number, copy_ns: number}[]} devices
 * @property {{duration_ns: number}[]} steps
 * @property {{name: string, full_name: string, calls: number, total_ns: number, median_ns: number, p90_ns: number, p99_ns: number, share_pct: Measured}[]} kernels
 * @property {{name: string, shapes: string, type: string, total_ns: number, tflops: Measured, gb_per_s: number, compute_pct: Measured, bandwidth_pct: Measured}[]} operators
 * @property {{gpu: string, allocated_bytes: number, reserved_bytes: Measured, earlier_bytes: Measured, operators: {name: string | null, blocks: number, bytes: number}[]}[] | null} memory
 * @property {{collective: string | null, bytes: Measured, group_size: Measured, calls: number, total_ns: number, median_ns: number, bus_gb_per_s: Measured}[] | null} collectives
 * @property {{kind: string, total_ns: number, share_pct: number}[] | null} work
 * @property {(Place & {gpu_ns: number, share_pct: number, idle_ns: number})[] | null} lines
 * @property {{module: string, gpu_ns: number, share_pct: number}[] | null} modules
 * @property {boolean} [stacks_sampled]
 * @property {number} [backward_pct]
 * @property {{text: string}} [mfu]
 * @property {{text: string}} [slowest_step]
 * @property {{text: string, slowest: string | null, gpus: {gpu: string, step_ns: Measured, work_ns: number, collective_ns: number}[]}} [balance]
 * @property {{phase: string, steps: number, total_ns: number, median_ns: number, mean_requests: number, tokens: Measured}[]} [serving]
 */

/** @typedef {{time_ns: number, low_ns: Measured, high_ns: Measured} | null} Estimate */
/** @typedef {{kind: string, name: string, per: string, statistic: string, before: Estimate, after: Estimate, change_pct: Measured, p: Measured, significant: boolean}} Change */

/**
 * @typedef {{rule: string, subject: string, host: string, gpu_uuid: string, gpu_uuids: string, subject_run_id: string, priority: string,
 *   evidence: string, action: string, opened?: string, closed: string | null}} Alert Only one that the hub keeps has times.
 */

/**
 * @typedef {{gpu: string, host: string | null, device: Measured, name: string | null, util_pct: Measured, sm_active_pct: Measured, memory_used_bytes: Measured,
 *   memory_total_bytes: Measured, power_w: Measured, power_limit_w: Measured, temperature_c: Measured, sm_clock_mhz: Measured}} Gauges
 */
/** @typedef {Pick<Gauges, 'gpu' | 'host' | 'device' | 'name'>} Identity */
/** @typedef {Identity & Partial<Gauges> & {max_temperature_c?: Measured, state?: string, held_by?: string, users?: string, findings?: string}} Tile */
/** @typedef {Gauges & {at_ms: number, span_ms: number, tensor_active_pct: Measured, dram_active_pct: Measured, throttled_pct: Measured} & Extremes} Reading */
/** @typedef {Record<`max_${'util_pct' | 'sm_active_pct' | 'tensor_active_pct' | 'dram_active_pct' | 'power_w' | 'temperature_c'}` | 'min_sm_clock_mhz', Measured>} Extremes */
/**
 * @typedef {{subject: string, user_name: string | null, job: string | null, gpu: string, host: string | null, place: string, name: string | null,
 *   gpu_hours: Measured, idle_s: number, held_s: number}} Share A job's idle time on one GPU.
 */
/** @typedef {{run: string, first_ms: number, last_ms: number, arrived_ms: number}} SampledRun */

/** @typedef {Record<string, string | number | boolean>} Config */
/** @typedef {{kernel: string, device_name: string | null, problem_size: number[] | null, method: string, trials: number}} Tuned */
/** @typedef {Tuned & {best_config: Config | null, best_time_ms: Measured}} Known */
/** @typedef {Tuned & {search: string, run: string | null, open: boolean, running: boolean, failed: number, at_ms: number, suggested: number, records: {turn: number, time_ms: number}[]}} Search */
/** @typedef {{turn: number, config: Config, status: string, error: string | null, time_ms: Measured, proposed_by: string | null, alike: number}} Trial */

/** @typedef {{rule: string, source_id: string, device: number, start_ns: number, length_ns: number, stretches: number}} Stretch */

/**
 * The rows of each file in analytics/sql/charts, whose header describes them.
 * @typedef {object} Charts
 * @property {{source_id: string, kind: string, host: string | null, rank: Measured, path: string | null, origin: string, first_ns: number, last_ns: number, gpu_last_ns: Measured}[]} processes
 * @property {{source_id: string, kind: string, owner: Measured, track: Measured, name: string, full_name: string, starts: number[], lengths: number[], counts: number[], busy: number[]}[]} marks
 * @property {{host: string | null, device: Measured, at_ns: number[], power_w: Measured[], sm_clock_mhz: Measured[], throttled: (boolean | null)[]}[]} sensors
 * @property {Stretch[]} evidence
 * @property {{source_id: string, kind: string, owner: Measured, track: Measured, work: string, total_ns: number, starts: number[], lengths: number[]}[]} critical_path
 * @property {{operators: string, repeats: number, unfused_ns: number, fused_ns: number, saved_bytes: number, confidence_pct: number, remedy: string, saved_ns: number}[]} candidates
 * @property {Reading[]} readings
 * @property {{at_ms: Measured}[]} last_sample
 * @property {Share[]} waste
 * @property {Alert[]} cases
 * @property {Identity[]} identity
 * @property {SampledRun[]} sampled_runs
 * @property {{pid: number, name: string | null, user_name: string | null, job: string | null, memory_bytes: Measured, first_ms: number, last_ms: number}[]} holders
 * @property {{at_ms: number, kind: string, xid: Measured, occurrences: Measured, detail: string | null}[]} events
 * @property {Search[]} searches
 * @property {Trial[]} search_trials
 */

/**
 * @typedef {{gpu_hours: number, used_gpu_hours: number, unallocated_gpu_hours: number, util_pct: Measured, energy_kwh: number, unsampled_gpu_hours: number,
 *   unattributed_gpu_hours: number, unmetered_gpu_hours: number, gpu_cost: Measured, energy_cost: Measured, cost: Measured}} UsageAmounts
 */
/** @typedef {UsageAmounts & {name: string, jobs: number}} UsageRow */
/** @typedef {UsageAmounts & {from: string, to: string}} UsagePeriod */
/** @typedef {{by: string, from: string, to: string, rows: UsageRow[], total: UsageRow, trend: UsagePeriod[], notes: Report['notes']}} Usage */

/** @typedef {string | number | bigint | boolean | null | object} Cell */
/** @typedef {{columns: string[], rows: Cell[][], sites?: {site: string, as_of: string, lag_s: number}[]}} Rows */

export {};
