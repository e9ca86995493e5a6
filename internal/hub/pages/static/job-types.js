// The hub's answers about jobs, as in schemas/job_report.go.

/**
 * @typedef {{job_key: string, job_id: string, scheduler: string, cluster: string, name: string, user: string, account: string, partition: string, state: string,
 *   start: string, end: string | null, duration_s: number, hosts: string[], gpus: number}} JobInfo
 * @typedef {JobInfo & {gpu_hours: number, unknown_gpus: number, sampled_pct: number | null, util_pct: number | null, unused_gpu_hours: number | null,
 *   energy_kwh: number | null}} JobSummary
 * @typedef {{util_pct: number | null, sm_active_pct: number | null, tensor_active_pct: number | null, peak_memory_bytes: number | null, power_w: number | null}} JobReadings
 * @typedef {JobReadings & {host: string, device: number | null, gpu_uuid: string, model: string, gpus: number, sampled_pct: number, memory_total_bytes: number | null,
 *   energy_kwh: number | null, least_util_pct: number | null, most_util_pct: number | null, shared: boolean}} JobGPU
 * @typedef {JobReadings & {gpu_uuid: string, start: string}} JobStep
 * @typedef {{host: string, device: number | null, gpu_uuid: string, text: string, first: string, last: string, certain: boolean}} JobFault
 * @typedef {JobSummary & {summary: string, findings: import('./types.js').Finding[], notes: string[], devices: JobGPU[], faults: JobFault[], history: JobStep[],
 *   history_step_s: number, other_attempts: JobInfo[], runs: string[], trace?: import('./types.js').Report, trace_advice?: string}} JobReport
 */

export {};
