// The figures of one search: its best so far, time against a parameter, and what failed.
import { card, choice, el, empty, fill, hint } from './dom.js';
import { figure, milliseconds } from './format.js';
import { plot } from './plot.js';
import { naturally, numbers, table } from './table.js';
import { change, setting } from './view.js';

/** @typedef {import('./types.js').Search} Search */
/** @typedef {import('./types.js').Trial} Trial */
/** @typedef {import('./plot.js').Series} Series */

/** @param {import('./types.js').Config} config */
export const spell = config => Object.entries(config).map(([name, value]) => `${name}=${value}`).join(' ');

/** @type {import('./scale.js').Axis} */
const timeAxis = { kind: 'log', format: milliseconds, title: 'Kernel time' };

/** The trials that worked, with those that history proposed apart. @param {Trial[]} trials @param {(trial: Trial) => number} x @returns {Series[]} */
function scatter(trials, x) {
  /** @param {boolean} suggested */
  const points = suggested => trials.filter(trial => trial.time_ms != null && (trial.proposed_by === 'history') === suggested)
    .map(trial => ({ x: x(trial), y: trial.time_ms, note: [`Trial ${trial.turn}: ${milliseconds(trial.time_ms)}`, spell(trial.config), trial.proposed_by ? `Proposed by: ${trial.proposed_by}` : ''] }));
  return [{ name: 'Trial', colour: 'var(--series-1)', style: 'dots', points: points(false) }, { name: 'Suggested by history', colour: 'var(--warm)', style: 'diamonds', points: points(true) }];
}

/** @param {Search} search @param {string} name @param {string} colour @param {Search} shown whose length and cut-off bound it @returns {Series} */
function bestSoFar({ records, trials }, name, colour, shown) {
  const points = records.filter(({ turn, time_ms: ms }) => turn <= shown.trials && ms <= cutOff(shown)).map(({ turn, time_ms: y }) => ({ x: turn, y }));
  return { name, colour, style: 'steps', silent: true, points: points.concat({ x: Math.min(trials, shown.trials), y: points.at(-1)?.y ?? NaN }) };
}

/** The time above which trials are left out, so that the differences among the fast ones show. @param {Search} search */
export const cutOff = search => (search.records.at(-1)?.time_ms ?? 0) * Math.max(1, Number(setting('within')) || Infinity);

/** @param {Search} search @param {Trial[]} trials @param {Search[]} others of the same setting */
export const progress = (search, trials, others) => card('Best so far', !search.records.length ? empty('No trial has worked yet', 'The failures below say why.') : plot({
  label: 'Best time so far against trials', height: 300, x: { kind: 'whole', format: figure, title: 'Trials', min: 0 }, y: timeAxis,
  series: [
    ...others.slice(0, 8).map(other => bestSoFar(other, 'Other searches of this GPU and size', 'var(--other)', search)),
    bestSoFar(search, 'Best so far', 'var(--good)', search), ...scatter(trials, trial => trial.turn),
  ],
}));

/** @param {Trial[]} trials */
export function byParameter(trials) {
  const valuesOf = (/** @type {string} */ name) => [...new Set(trials.map(trial => String(trial.config[name])))].sort((a, b) => Number(a) - Number(b) || naturally(a, b));
  const varied = Object.keys(trials[0]?.config ?? {}).filter(name => valuesOf(name).length > 1), figures = el('div');
  const chosen = () => (varied.includes(setting('parameter')) ? setting('parameter') : varied[0]);

  function draw() {
    const name = chosen(), names = valuesOf(name);
    // Trials of one value are spread sideways, so that they do not hide each other.
    const series = scatter(trials, trial => names.indexOf(String(trial.config[name])) + 0.4 * ((trial.turn * 0.618) % 1 - 0.5));
    fill(figures, plot({ label: `Time against ${name}`, height: 262, series, x: { names, format: figure, title: name }, y: timeAxis }));
  }

  if (!varied.length || trials.every(trial => trial.time_ms == null)) return card('Time against a parameter', hint('This needs trials that worked, with different values.'));
  draw();
  return card('Time against a parameter', choice('Parameter', varied.map(name => [name, name]), chosen(), parameter => {
    change({ parameter });
    draw();
  }), figures);
}

/** @param {Trial[]} trials */
export function failures(trials) {
  const failed = trials.filter(trial => trial.status !== 'ok');
  return card('Failures', !failed.length ? hint('No trial of this search failed.') : [
    hint([...Map.groupBy(failed, trial => trial.status)].map(([status, [first]]) => `${figure(first.alike)} \`${status}\``).join(', ')),
    table('failures', [
      numbers('Trial', trial => trial.turn), { title: 'Kind', value: trial => trial.status },
      { title: 'Configuration', value: trial => spell(trial.config), kind: 'name' }, { title: 'Error', value: trial => trial.error, kind: 'name' },
    ], failed, 5),
  ]);
}
