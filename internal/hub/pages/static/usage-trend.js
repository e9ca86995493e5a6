// Draws usage by day or hour.
import { choice, el, fill } from './dom.js';
import { figure } from './format.js';
import { palette, plot } from './plot.js';
import { change, setting } from './view.js';

/** @typedef {import('./types.js').UsagePeriod} Period */
/** @typedef {{name: string, colour: string, style?: import('./plot.js').Series['style'], value: (period: Period) => number | null}} Line */

/** GPU-hours are drawn as a mean number of GPUs, so that a short day makes no dip. @param {number} gpuHours @param {Period} period @returns {number} */
const meanGPUs = (gpuHours, { from, to }) => gpuHours * 3_600_000 / (Date.parse(to) - Date.parse(from));

/** @type {Record<string, {title: string, lines: Line[]}>} */
const views = {
  gpus: { title: 'GPUs, on average', lines: [
    { name: 'All GPUs', colour: 'var(--other)', value: period => meanGPUs(period.gpu_hours + period.unallocated_gpu_hours, period) },
    { name: 'Allocated', colour: palette[0], style: 'area', value: period => meanGPUs(period.gpu_hours, period) },
    { name: 'Used', colour: palette[2], style: 'area', value: period => (period.util_pct == null ? null : meanGPUs(period.used_gpu_hours, period)) },
    { name: 'Without samples', colour: palette[1], style: 'dots', value: period => (period.unsampled_gpu_hours >= 0.005 ? meanGPUs(period.unsampled_gpu_hours, period) : null) },
  ] },
  energy: { title: 'kWh', lines: [{ name: 'Energy', colour: palette[1], style: 'area', value: period => (period.energy_kwh || !period.unmetered_gpu_hours ? period.energy_kwh : null) }] },
  cost: { title: 'Cost', lines: [{ name: 'Cost', colour: palette[3], style: 'area', value: period => period.cost }] },
};

/** @param {import('./types.js').Usage} usage @returns {HTMLElement} */
export function usageTrend({ trend, total }) {
  // The hub writes times in the zone that was asked for.
  const days = trend.map(({ from }) => from.slice(0, 10)), hourly = new Set(days).size < days.length;
  const names = trend.map(({ from }, i) => new Date(days[i]).toLocaleDateString([], { month: 'short', day: 'numeric', timeZone: 'UTC' }) + (hourly ? ` ${from.slice(11, 16)}` : ''));
  const offered = Object.keys(views).filter(key => key !== 'cost' || total.cost != null), chosen = () => (offered.includes(setting('trend')) ? setting('trend') : 'gpus');
  const room = el('div');

  function draw() {
    const { title, lines } = views[chosen()];
    const series = lines.map(({ value, ...line }) => ({ ...line, points: trend.map((period, x) => ({ x, y: value(period) })) }))
      .filter(({ points }, i) => i === 0 || points.some(({ y }) => y));
    fill(room, plot({ label: `${title}, over time`, height: 220, x: { names, format: figure }, y: { title, min: 0, format: figure }, series }));
  }

  draw();
  return el('section', { class: 'card' }, el('div', { class: 'heading' }, el('h2', {}, hourly ? 'By hour' : 'By day'),
    choice('Show', offered.map(key => [key, views[key].title]), chosen(), key => {
      change({ trend: key });
      draw();
    })), room);
}
