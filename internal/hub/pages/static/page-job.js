// One job: its verdict, each of its GPUs over its life, its faults, and the plan from its trace.
import { linesCard } from './code.js';
import { badge, card, el, empty, find, hint, meter, prose, stats } from './dom.js';
import { bytes, counted, figure, model, percent, place } from './format.js';
import { api } from './hub.js';
import { jobLink, kilowattHours, minute, span, stateBadge } from './job-cells.js';
import { historyCharts, strip } from './job-history.js';
import { part, showPage } from './page.js';
import { planSentence } from './plan.js';
import { numbers, table } from './table.js';
import { findingList, verdict } from './verdict.js';
import { link, setting } from './view.js';

/** @typedef {import('./job-types.js').JobReport} JobReport */
/** @typedef {import('./job-types.js').JobGPU} JobGPU */
/** @typedef {import('./dom.js').Child} Child */

const points = 200, briefHosts = 8;
let running = false;

/** Who ran the job, where and when. Each name leads to its other jobs. @param {JobReport} job @returns {HTMLElement} */
function about(job) {
  /** @param {string} name @param {string} value @returns {HTMLElement} */
  const filterBy = (name, value) => el('a', { href: link('jobs', { [name]: value }) }, value);
  const hosts = job.hosts.length > briefHosts ? [counted(job.hosts.length, 'host')] : job.hosts.flatMap((host, i) => [i > 0 && ', ', filterBy('host', host)]);
  const models = [...new Set(job.devices.flatMap(gpu => (gpu.model ? [model(gpu.model)] : [])))].join(', ');
  /** @type {Child[][]} */
  const facts = [
    ...(/** @type {const} */ (['user', 'account', 'partition'])).flatMap(name => (job[name] ? [[`${name} `, filterBy(name, job[name])]] : [])),
    ...(job.cluster ? [[`cluster ${job.cluster}`]] : []),
    [counted(job.gpus, 'GPU'), models && ` (${models})`, hosts.length > 0 && ' on ', ...hosts], [`from ${minute(Date.parse(job.start))}`],
  ];
  return el('p', { class: 'hint' }, stateBadge(job), ' ', facts.flatMap((fact, i) => [i > 0 && ' · ', ...fact]));
}

/** @param {JobReport} job @returns {HTMLElement} */
function verdictCard(job) {
  const ofKnown = job.unknown_gpus && job.util_pct != null ? ', of the known GPUs' : '';
  /** @type {[label: string, value: number | null, format: import('./format.js').Format][]} */
  const figures = [
    [job.end ? 'Time' : 'Time so far', job.duration_s, span], ['GPU-hours', job.gpu_hours, figure], [`Utilization${ofKnown}`, job.util_pct, percent],
    ['Unused GPU-hours', job.unused_gpu_hours, figure], ['Energy', job.energy_kwh, kilowattHours], ['Time with samples', job.sampled_pct, percent],
  ];
  return el('section', { class: 'card' }, el('div', {}, el('p', { class: 'summary' }, prose(job.summary)), about(job)),
    stats(figures.filter(([, value]) => value != null).map(([label, value, format]) => [label, format(value)])),
    job.notes.map(note => el('p', { class: 'note' }, prose(note))),
    job.findings.length > 0 && el('ol', { class: 'findings' }, job.findings.map(({ rule, priority, evidence, action }) => el('li', { 'data-rule': rule },
      el('div', { class: 'rule' }, el('strong', {}, rule), badge(priority), el('span')),
      el('div', {}, el('p', {}, prose(evidence)), el('p', { class: 'fix' }, el('strong', {}, 'Fix: '), prose(action)))))));
}

/** @param {JobGPU} gpu @returns {Child} */
function utilization({ util_pct: pct, least_util_pct: least, most_util_pct: most }) {
  if (least != null && most != null) return `${Math.floor(least)} to ${Math.ceil(most)}%`;
  return pct == null ? '–' : meter(pct / 100, percent(pct), pct < 50 ? 'var(--warm)' : undefined);
}

/** @param {JobReport} job @returns {Child} */
function gpuCard(job) {
  const steps = Map.groupBy(job.history, step => step.gpu_uuid);
  const name = (/** @type {JobGPU} */ gpu) => (gpu.gpu_uuid ? place(gpu) : `${gpu.host || 'Any of its hosts'}, ${counted(gpu.gpus, 'unknown GPU')}`);
  return job.devices.length > 0 && card('GPUs', table('gpus', [
    { title: 'GPU', value: name, cell: gpu => [name(gpu), ' ', gpu.shared && badge('shared', 'medium')] },
    { title: 'Over time', value: () => null, cell: gpu => gpu.gpu_uuid !== '' && strip(job, steps.get(gpu.gpu_uuid) ?? []) },
    { title: 'Utilization', value: gpu => gpu.util_pct ?? gpu.most_util_pct, kind: 'number', cell: utilization },
    numbers('SM activity', gpu => gpu.sm_active_pct, percent), numbers('Tensor cores', gpu => gpu.tensor_active_pct, percent),
    { title: 'Peak memory', value: gpu => gpu.peak_memory_bytes, kind: 'number',
      cell: gpu => [bytes(gpu.peak_memory_bytes), gpu.peak_memory_bytes != null && gpu.memory_total_bytes != null && el('small', {}, ` of ${bytes(gpu.memory_total_bytes)}`)] },
    numbers('Energy', gpu => gpu.energy_kwh, kilowattHours), numbers('Sampled', gpu => gpu.sampled_pct, percent),
  ], job.devices, 16));
}

/** @param {JobReport} job @returns {Child} */
const faultCard = job => job.faults.length > 0 && card('Faults', table('faults', [
  { title: 'GPU', value: place }, { title: 'Fault', value: fault => fault.text, cell: fault => [fault.text, ' ', !fault.certain && badge('may be another job’s GPU', 'low')] },
  numbers('First seen', fault => Date.parse(fault.first), minute), numbers('Last seen', fault => Date.parse(fault.last), minute),
], job.faults, 8));

/** @param {JobReport} job @returns {Child[]} */
function traceCards({ trace, trace_advice: advice, runs, devices }) {
  if (!trace) return [devices.length > 0 && card('To learn why', el('p', {}, prose(advice ?? '')))];
  return [
    card('From its trace', el('p', {}, `${runs.length > 1 ? 'This is the longest of its runs' : 'Its run'}: `, runs.flatMap((run, i) => [i > 0 && ', ', el('a', { href: link('run', { name: run }) }, run)])),
      verdict(trace), trace.plan.length > 0 && el('p', {}, el('strong', {}, 'Plan: '), prose(planSentence(trace))), trace.findings.length > 0 && findingList(trace)),
    linesCard(trace),
  ];
}

/** @param {JobReport} job @returns {Child} */
const attemptCard = job => job.other_attempts.length > 0 && card('Other attempts with this id', hint('The job was requeued, or its id was used again.'), table('attempts', [
  { title: 'Job', value: other => other.job_id, cell: jobLink }, { title: 'User', value: other => other.user || null }, { title: 'State', value: other => other.state, cell: stateBadge },
  numbers('Start', other => Date.parse(other.start), minute), numbers('Time', other => other.duration_s, span),
], job.other_attempts, 5));

/** @param {AbortSignal} signal @returns {Promise<JobReport>} */
async function get(signal) {
  /** @type {JobReport} */
  const job = await api(link('job', { id: setting('id'), points }), undefined, signal);
  running = job.end == null;
  return job;
}

/** @param {JobReport} job @returns {Child[]} */
function draw(job) {
  const title = `Job ${job.job_id}${job.name && job.name !== job.job_id ? ` · ${job.name}` : ''}`;
  document.title = `${find('h1').textContent = title} · gpudyno`;
  return [verdictCard(job), gpuCard(job), faultCard(job), ...traceCards(job), historyCharts(job), attemptCard(job)];
}

showPage('Job', [], setting('id') ? part(get, draw, () => (running ? 30 : 0)).element
  : empty('No job is chosen', 'This page needs a job’s id.', el('a', { href: 'jobs' }, 'Choose one from the list')));
