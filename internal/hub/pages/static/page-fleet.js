// The fleet: every GPU as a tile, the open findings, and who wastes GPU-hours.
import { alertList } from './alerts.js';
import { card, choice, el, empty, hint, meter, stats, toggle } from './dom.js';
import { counted, figure, hours, percent, watts } from './format.js';
import { api, charts } from './hub.js';
import { part, showPage } from './page.js';
import { currentRange, isLive, lastSample, nothingInRange, rangeControl, rangeSettings } from './range.js';
import { naturally, numbers, table } from './table.js';
import { metrics, tileGrid } from './tiles.js';
import { change, link, setting } from './view.js';

/** @typedef {import('./types.js').Tile} Tile */

const gpuPage = (/** @type {string} */ id) => link('gpu', { id, ...rangeSettings() });
const grid = tileGrid(gpuPage), showsLatest = () => isLive() && !setting('mean');
const metric = () => (Object.hasOwn(metrics, setting('metric')) ? setting('metric') : 'util');

/** Whether each word of the filter is in one of the texts. @param {(string | null | undefined)[]} texts */
function matches(...texts) {
  const text = texts.join(' ').toLowerCase();
  return setting('filter').toLowerCase().split(/\s+/).every(word => text.includes(word));
}

/** The GPUs and hosts of the tiles that pass the filter. @type {Set<string | null>} */
let places = new Set();

/** Whether a row is about such a GPU or, naming none, about its host. @param {{gpu_uuid: string | null, host: string | null}} row */
const isPlaced = row => places.has(row.gpu_uuid || row.host);

/** @param {AbortSignal} signal @returns {Promise<{gpus: Tile[], last?: number | null}>} */
async function getTiles(signal) {
  /** @type {(Tile & {gpu_uuid: string})[]} */
  const latest = await api('gpus', undefined, signal);
  if (showsLatest() && latest.length) return { gpus: latest.map(gpu => ({ ...gpu, gpu: gpu.gpu_uuid })) };
  const { from, to, scope } = await currentRange(signal), now = new Map(latest.map(gpu => [gpu.gpu_uuid, gpu]));
  const { readings } = await charts(['readings'], scope, { step_ns: BigInt(to - from).toString() + '000000' }, signal);
  const gpus = readings.map(gpu => ({ ...gpu, findings: now.get(gpu.gpu)?.findings, users: now.get(gpu.gpu)?.users }));
  return { gpus, last: gpus.length ? null : await lastSample('', signal) };
}

/** @param {Tile[]} gpus */
function totals(gpus) {
  /** @param {'util_pct' | 'sm_active_pct' | 'power_w'} name */
  const sum = name => gpus.reduce((total, gpu) => (gpu[name] == null ? total : (total || 0) + gpu[name]), NaN);
  /** @param {'util_pct' | 'sm_active_pct'} name */
  const mean = name => sum(name) / gpus.filter(gpu => gpu[name] != null).length;
  const power = sum('power_w');
  return stats([
    ['GPUs', figure(gpus.length)], ['Hosts', figure(new Set(gpus.map(gpu => gpu.host)).size)], ['Utilization', percent(mean('util_pct'))],
    ['SM activity', percent(mean('sm_active_pct'))], ['Power', power >= 1e4 ? `${figure(power / 1000)} kW` : watts(power)], ['GPUs with findings', figure(gpus.filter(gpu => gpu.findings).length)],
  ]);
}

const tiles = part(getTiles, ({ gpus, last }) => {
  if (last) return nothingInRange(last);
  if (!gpus.length) {
    return empty('No GPU has reported yet', `Start \`gpudyno agent --hub ${location.origin}\` on each host. Traces need no agent.`, el('a', { href: 'runs' }, 'Go to the runs'));
  }
  const passing = gpus.filter(gpu => matches(gpu.host, gpu.name, gpu.gpu, gpu.users, gpu.findings)), before = places;
  places = new Set(passing.flatMap(gpu => [gpu.gpu, gpu.host || gpu.gpu]));
  if (places.size !== before.size || [...places].some(place => !before.has(place))) for (const each of [findings, waste]) each.redraw();
  const kept = passing.filter(gpu => gpu.findings || !setting('troubled')).sort((a, b) => naturally(a.host ?? '', b.host ?? '') || (a.device ?? 0) - (b.device ?? 0));
  if (!kept.length) return empty(`None of ${counted(gpus.length, 'GPU')} passes the filters`, 'Each word must be part of a host, model, UUID, user, job or rule.');
  const { title, low, high, format } = metrics[metric()];
  grid.show(kept, metrics[metric()]);
  return [totals(kept), grid.element, el('ul', { class: 'legend' },
    el('li', { class: 'ramp' }, `${title}, ${gpus[0].state ? 'now' : 'over the range'}: ${format(low)}`, el('i'), format(high)),
    el('li', { class: 'troubled' }, 'Has an open finding'), el('li', { class: 'unknown' }, 'No reading'))];
}, () => (showsLatest() ? 3 : isLive() ? 30 : 0));

const findings = part(signal => /** @type {Promise<import('./types.js').Alert[]>} */ (api('findings', undefined, signal)), alerts => {
  const kept = alerts.filter(alert => isPlaced(alert) || matches(alert.rule, alert.subject, alert.host, alert.evidence));
  return kept.length ? alertList(kept) : empty(alerts.length ? 'None passes the filter' : 'Nothing is open', 'The hub checks for idle holders, throttling and faults by itself.');
}, () => 10);

const waste = part(async signal => (await charts(['waste'], (await currentRange(signal)).scope, {}, signal)).waste, all => {
  const jobs = all.filter(job => isPlaced(job) || matches(job.user_name, job.job, job.place));
  if (!jobs.length) return empty(all.length ? 'None passes the filter' : 'Nobody held a GPU idle in this range', 'A longer range may show some.');
  const users = [...Map.groupBy(jobs, job => job.user_name ?? 'Unknown')]
    .map(([name, own]) => ({ name, jobs: own.length, hours: own.reduce((sum, job) => sum + (job.gpu_hours ?? 0), 0) })).sort((a, b) => b.hours - a.hours);
  return [
    table('users', [
      { title: 'User', value: user => user.name, kind: 'name' }, numbers('Jobs', user => user.jobs),
      { title: 'Idle GPU-hours', value: user => user.hours, kind: 'number', cell: user => meter(user.hours / users[0].hours, hours(user.hours), 'var(--warm)') },
    ], users, 5),
    table('jobs', [
      { title: 'Job', value: job => job.job, kind: 'name' }, { title: 'User', value: job => job.user_name },
      { title: 'On', value: job => job.place, kind: 'name', cell: job => (job.gpu_uuid ? el('a', { href: gpuPage(job.gpu_uuid) }, job.place) : job.place) },
      numbers('Idle', job => job.idle_pct, percent), numbers('GPU-hours', job => job.gpu_hours, hours),
    ], jobs, 8),
    hint('A GPU is idle while a process holds its memory and runs nothing.'),
  ];
}, () => (isLive() ? 30 : 0));

const filter = el('input', { type: 'search', value: setting('filter'), placeholder: 'Host, model, user, job or rule', 'aria-label': 'Filter' });
filter.addEventListener('input', () => {
  change({ filter: filter.value });
  for (const each of [tiles, findings, waste]) each.redraw();
});

/** @param {string} name @param {() => void} after @returns {(value: string | boolean) => void} */
const keep = (name, after) => value => {
  change({ [name]: value === true ? 'yes' : value || '' });
  after();
};

addEventListener('range', () => [tiles, waste].forEach(each => each.reload()));
showPage('Fleet', [filter, rangeControl()],
  el('section', { class: 'card' }, el('div', { class: 'controls' },
    choice('Colour by', Object.entries(metrics).map(([key, { title }]) => [key, title]), metric(), keep('metric', tiles.redraw)),
    toggle('Mean over the range', Boolean(setting('mean')), keep('mean', tiles.reload)),
    toggle('Only with findings', Boolean(setting('troubled')), keep('troubled', tiles.redraw))), tiles.element),
  el('div', { class: 'pair' }, card('Open findings', findings.element), card('Wasted GPU-hours', waste.element)));
