// The list of jobs, with its filters.
import { card, choice, el, empty, hint, meter, toggle } from './dom.js';
import { figure, percent } from './format.js';
import { api } from './hub.js';
import { jobLink, kilowattHours, minute, span, stateBadge } from './job-cells.js';
import { part, showPage } from './page.js';
import { numbers, table } from './table.js';
import { change, link, setting } from './view.js';

/** @typedef {import('./job-types.js').JobSummary} JobSummary */

const limit = 100;
/** The filters that are typed, and their labels. */
const fields = { id: 'Job', user: 'User', account: 'Account', partition: 'Partition', host: 'Host' };
const states = ['running', 'completed', 'failed', 'timeout', 'cancelled', 'preempted', 'requeued', 'node_fail', 'out_of_memory', 'unknown'];

/** @returns {import('./view.js').Settings} */
function filters() {
  // The days are those of the browser's zone, and the last one is included.
  const from = new Date(`${setting('from')}T00:00`), to = new Date(`${setting('to')}T23:59:59`);
  return { ...Object.fromEntries([...Object.keys(fields), 'state', 'waste'].map(name => [name, setting(name)])), from: from.toJSON(), to: to.toJSON() };
}

/** @param {JobSummary} job @returns {import('./dom.js').Child} */
function utilization({ util_pct: pct, unknown_gpus: unknown }) {
  if (pct == null) return el('small', {}, unknown ? 'GPUs unknown' : 'no samples');
  return meter(pct / 100, percent(pct), pct < 50 ? 'var(--warm)' : undefined);
}

/** @param {JobSummary[]} jobs @returns {import('./dom.js').Child[]} */
function draw(jobs) {
  if (!jobs.length) {
    return [Object.values(filters()).some(Boolean) ? empty('No job passes the filters', 'A name must be whole, and in the right case.')
      : empty('No jobs yet', 'Agents report the jobs that they see, and `gpudyno import` reads the output of sacct.')];
  }
  return [
    table('jobs', [
      { title: 'Job', value: job => job.job_id, cell: jobLink }, { title: 'Name', value: job => job.name, kind: 'name' },
      { title: 'User', value: job => job.user || null }, { title: 'Account', value: job => job.account || null }, { title: 'Partition', value: job => job.partition || null },
      { title: 'State', value: job => job.state, cell: stateBadge }, numbers('Start', job => Date.parse(job.start), minute), numbers('Time', job => job.duration_s, span),
      { title: 'GPUs', value: job => job.gpus, kind: 'number', cell: job => `${job.unknown_gpus ? '*' : ''}${figure(job.gpus)}` },
      { title: 'Utilization', value: job => job.util_pct, kind: 'number', cell: utilization }, numbers('Unused GPU-hours', job => job.unused_gpu_hours),
      numbers('Energy', job => job.energy_kwh, kilowattHours), numbers('Sampled', job => job.sampled_pct, percent),
    ], jobs, limit),
    jobs.some(job => job.unknown_gpus) && hint('* Not all of the job’s GPUs are known. The figures cover only those that are.'),
    setting('waste') !== '' && hint('These jobs have a utilization under 50%. Those with the most unused GPU-hours come first.'),
    jobs.length === limit && hint(`These are the ${limit} ${setting('waste') ? 'most wasteful' : 'latest'}. The filters find the others.`),
  ];
}

const list = part(signal => /** @type {Promise<JobSummary[]>} */ (api(link('jobs', { ...filters(), limit }), undefined, signal)), draw);

/** @param {string} name @param {string} value @returns {void} */
function filter(name, value) {
  change({ [name]: value });
  list.reload();
}

/** @param {string} name @param {string} label @param {'text' | 'date'} type @returns {HTMLElement} */
function field(name, label, type) {
  const input = el('input', { type, size: 9, value: setting(name), change: () => filter(name, input.value.trim()) });
  return el('label', {}, label, input);
}

showPage('Jobs', [field('from', 'From', 'date'), field('to', 'to', 'date')], el('div', { class: 'controls' },
  Object.entries(fields).map(([name, label]) => field(name, label, 'text')),
  choice('State', [['', 'Any'], ...states.map(state => /** @type {[string, string]} */ ([state, state.replaceAll('_', ' ')]))], setting('state').toLowerCase(), state => filter('state', state)),
  toggle('Only wasteful jobs', Boolean(setting('waste')), on => filter('waste', on ? 'true' : ''))), card('Jobs with GPUs', list.element));
