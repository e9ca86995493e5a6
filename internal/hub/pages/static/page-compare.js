// Two runs side by side, and what changed from one to the other.
import { badge, card, choice, el, empty, hint, prose } from './dom.js';
import { duration, percent } from './format.js';
import { api, charts } from './hub.js';
import { part, showPage } from './page.js';
import { predictionCard } from './prediction-check.js';
import { hasStartUp } from './report.js';
import { table } from './table.js';
import { saving, verdict } from './verdict.js';
import { change, link, setting } from './view.js';

/** @typedef {import('./types.js').Change} Change */

const titles = { benchmark: 'Benchmarks', total: 'In all', cause: 'By cause', kernel: 'By kernel' };

/** @param {Change['before']} estimate */
function interval(estimate) {
  if (!estimate) return '–';
  const { time_ns: ns, low_ns: low, high_ns: high } = estimate;
  return [duration(ns), low != null && high != null && ns > 0 && el('small', {}, ` ±${percent(100 * Math.max(high - ns, ns - low) / ns)}`)];
}

/** @param {Change} change */
function outcome({ before, after, change_pct: pct, p, significant }) {
  if (!after) return badge('gone', 'good');
  if (!before || pct == null) return after.time_ns > 0 ? badge('new', 'high') : 'same';
  const words = `${percent(Math.abs(pct))} ${pct > 0 ? 'more' : 'less'}`;
  return significant ? badge(words, pct > 0 ? 'high' : 'good') : el('span', { class: 'hint' }, p == null ? `${words}, too few samples to test` : 'no significant change');
}

/** @param {{changes: Change[], notes: import('./types.js').Report['notes'], warnings: string[], prediction?: import('./types.js').PredictionCheck}} comparison */
const differences = ({ changes, notes, warnings, prediction }) => [
  ...warnings.map(warning => el('p', { class: 'note' }, prose(warning))),
  ...notes.map(note => el('p', { class: 'note' }, prose(note.text))),
  prediction && predictionCard(prediction),
  ...Object.entries(titles).map(([kind, title]) => {
    const own = changes.filter(change => change.kind === kind);
    return own.length > 0 && card(`${title}, each ${own[0].per}`, table(kind, [
      { title: 'Time of', value: c => (kind === 'total' && c.per === 'step' ? `${c.statistic} step` : c.name), kind: 'name' },
      { title: 'Before', value: c => c.before?.time_ns, kind: 'number', cell: c => interval(c.before) },
      { title: 'After', value: c => c.after?.time_ns, kind: 'number', cell: c => interval(c.after) },
      { title: 'Change', value: c => c.change_pct, kind: 'number', cell: outcome },
    ], own, 10));
  }),
  hint('These tables are of the whole runs. Causes are means, and the rest medians, with 95% intervals.'),
];

/** The report that a run's own page opens with. @param {string} name @param {AbortSignal} signal @returns {Promise<import('./types.js').Report>} */
async function reportOf(name, signal) {
  const { processes } = await charts(['processes'], { runs: [name] }, {}, signal);
  return api('report', { runs: [name], steady: hasStartUp(processes) }, signal);
}

/** @param {string} title @param {string} name */
const side = (title, name) => card(title, el('a', { href: link('run', { name }) }, name),
  part(signal => reportOf(name, signal), report => [
    verdict(report), el('ul', { class: 'brief' }, report.findings.map(finding => el('li', {}, el('a', { href: link('run', { name, finding: finding.rule }) }, finding.rule), saving(finding, report)))),
  ]).element);

const page = part(signal => /** @type {Promise<import('./types.js').Run[]>} */ (api('runs', undefined, signal)), runs => {
  const names = runs.filter(run => run.gpu_ops + run.benchmarks > 0).map(run => run.run).reverse(), before = setting('before'), after = setting('after');
  if (names.length < 2) return empty('Comparing takes two runs', 'Trace the program again after a change, or import a second trace.', el('a', { href: 'runs' }, 'Go to the runs'));
  /** @param {string} label @param {string} key */
  const picker = (label, key) => choice(label, [['', 'Choose a run'], ...names.map(name => /** @type {[string, string]} */ ([name, name]))], setting(key), name => {
    change({ [key]: name, fix: '' }, 'step');
    page.redraw();
  });
  return [
    el('div', { class: 'controls' }, picker('Before', 'before'), picker('After', 'after')),
    ...(!before || !after ? [empty('Choose two runs', 'Each time is compared with a test, so that noise does not pass for a change.')] : [
      el('div', { class: 'pair' }, side('Before', before), side('After', after)),
      part(signal => /** @type {Promise<Parameters<typeof differences>[0]>} */ (api('compare', { before, after, fixes: setting('fix') ? setting('fix').split(',') : undefined }, signal)), differences).element,
    ]),
  ];
});

showPage('Compare', [], page.element);
