// The readings of a job's GPUs over its life: a strip for each GPU, and charts of them all.
import { card, choice, el, fill, hint, svg } from './dom.js';
import { bytes, moment, percent, place, watts } from './format.js';
import { span } from './job-cells.js';
import { palette, plot } from './plot.js';
import { change, setting } from './view.js';

/** @typedef {import('./job-types.js').JobReport} JobReport */
/** @typedef {import('./job-types.js').JobStep} JobStep */
/** @typedef {keyof import('./job-types.js').JobReadings} Reading */

/** The starts of all steps of a job's history, also of those without samples. @param {JobReport} job @returns {number[]} */
function stepTimes({ start, duration_s: length, history_step_s: step }) {
  const first = 60_000 * Math.floor(Date.parse(start) / 60_000);
  return Array.from({ length: Math.max(1, Math.ceil((Date.parse(start) + 1000 * length - first) / (1000 * step))) }, (_, i) => first + 1000 * step * i);
}

/** A bar for each step of a GPU's utilization. A step without samples has no baseline either. @param {JobReport} job @param {JobStep[]} steps @returns {SVGElement} */
export function strip(job, steps) {
  const times = stepTimes(job), across = (/** @type {JobStep} */ step) => (Date.parse(step.start) - times[0]) / (1000 * job.history_step_s);
  return svg('svg', { class: 'strip', viewBox: `0 0 ${times.length} 106`, preserveAspectRatio: 'none', role: 'img', 'aria-label': 'Utilization over time' },
    svg('path', { d: steps.map(step => `M${across(step)} 106v-${6 + (step.util_pct ?? 0)}h1V106z`).join('') }));
}

/** @param {JobReport} job @param {Reading} reading @param {string} chosen a GPU's UUID, or empty for all @returns {import('./plot.js').Series[]} */
function seriesOf(job, reading, chosen) {
  const gpus = job.devices.filter(gpu => gpu.gpu_uuid && (!chosen || gpu.gpu_uuid === chosen)), severalHosts = new Set(gpus.map(gpu => gpu.host)).size > 1;
  /** @param {JobStep[]} steps @param {(values: number[]) => number} combine @returns {import('./plot.js').Point[]} */
  function points(steps, combine) {
    const byTime = Map.groupBy(steps.filter(step => step[reading] != null), step => Date.parse(step.start));
    return stepTimes(job).map(x => ({ x, y: byTime.has(x) ? combine((byTime.get(x) ?? []).map(step => step[reading] ?? 0)) : null }));
  }
  if (gpus.length <= palette.length) {
    return gpus.map((gpu, i) => ({
      name: place({ host: severalHosts || chosen ? gpu.host : null, device: gpu.device }) || gpu.gpu_uuid, colour: palette[i], style: gpus.length === 1 ? 'area' : undefined,
      points: points(job.history.filter(step => step.gpu_uuid === gpu.gpu_uuid), ([value]) => value),
    }));
  }
  return [
    { name: 'Highest GPU', colour: palette[1], points: points(job.history, values => Math.max(...values)) },
    { name: 'Lowest GPU', colour: palette[2], points: points(job.history, values => Math.min(...values)) },
    { name: `Mean of ${gpus.length} GPUs`, colour: palette[0], style: 'area', points: points(job.history, values => values.reduce((sum, value) => sum + value) / values.length) },
  ];
}

/** @param {JobReport} job @returns {import('./dom.js').Child} */
export function historyCharts(job) {
  const gpus = job.devices.filter(gpu => gpu.gpu_uuid), charts = el('div', { class: 'pair' }), times = stepTimes(job), share = { format: percent, min: 0, max: 100 };
  const installed = Math.max(0, ...gpus.map(gpu => gpu.memory_total_bytes ?? 0));
  /** @type {[title: string, reading: Reading, y: import('./scale.js').Axis][]} */
  const all = [
    ['Utilization: some kernel ran', 'util_pct', share], ['SM activity: the SMs had work', 'sm_active_pct', share], ['Tensor cores at work', 'tensor_active_pct', share],
    ['Peak memory', 'peak_memory_bytes', { format: bytes, min: 0, max: installed || undefined }], ['Power', 'power_w', { format: watts, min: 0 }],
  ];
  const measured = all.filter(([, reading]) => job.history.some(step => step[reading] != null));
  const chosen = () => (gpus.some(gpu => gpu.gpu_uuid === setting('gpu')) ? setting('gpu') : '');
  const draw = () => fill(charts, measured.map(([title, reading, y]) => card(title, plot({
    label: title, x: { kind: 'time', min: times[0], max: Date.parse(job.start) + 1000 * job.duration_s, format: moment }, y, series: seriesOf(job, reading, chosen()),
  }))));
  draw();
  const options = gpus.map(gpu => /** @type {[string, string]} */ ([gpu.gpu_uuid, place(gpu)]));
  return measured.length > 0 && el('div', { class: 'stack' },
    el('div', { class: 'controls' }, gpus.length > 1 && choice('Charts of', [['', 'All GPUs'], ...options], chosen(), gpu => {
      change({ gpu });
      draw();
    }), hint(`Each point covers ${span(job.history_step_s)}. A line breaks where there are no samples.`)), charts);
}
