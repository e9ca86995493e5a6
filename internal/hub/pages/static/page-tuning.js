// Tuning: a search as it goes, and the best configuration for each GPU model and size.
import { badge, button, card, choice, el, empty, hint, stats } from './dom.js';
import { figure, milliseconds, model, moment, problemSize } from './format.js';
import { api, charts } from './hub.js';
import { part, showPage } from './page.js';
import { numbers, table } from './table.js';
import { byParameter, cutOff, failures, progress, spell } from './trials.js';
import { change, link, setting } from './view.js';

/** @typedef {import('./types.js').Search} Search */
/** @typedef {import('./types.js').Known} Known */
/** @typedef {import('./types.js').Config} Config */

/** @type {Record<string, (config: Config) => string>} */
const spellings = {
  JSON: config => JSON.stringify(config),
  '#define': config => Object.entries(config).map(([name, value]) => `#define ${name} ${value}\n`).join(''),
};

/** @param {string} label @param {string} text */
function copier(label, text) {
  const press = button(label, () => {
    // The clipboard's newer interface is missing on a hub without TLS.
    document.addEventListener('copy', event => {
      event.clipboardData?.setData('text/plain', text);
      event.preventDefault();
    }, { once: true });
    press.textContent = document.execCommand('copy') ? 'Copied' : 'Not allowed';
    setTimeout(() => void (press.textContent = label), 1500);
  }, { class: 'quiet' });
  return press;
}

let running = false;

/** @param {AbortSignal} signal */
async function get(signal) {
  /** @type {Known[]} */
  const known = await api('known', undefined, signal), { searches } = await charts(['searches'], {}, { kernel: setting('kernel') }, signal);
  const search = searches.find(one => one.search === setting('search') || !setting('search') && one.run === setting('run')) ?? searches.at(0);
  running = Boolean(search?.running);
  return { known, searches, search, trials: search ? (await charts(['search_trials'], {}, { search: search.search }, signal)).search_trials : [] };
}

/** @param {Known[]} known */
const winners = known => card('Best configurations', table('best', [
  { title: 'GPU', value: k => model(k.device_name) }, { title: 'Size', value: k => problemSize(k.problem_size) }, { title: 'From', value: k => k.method },
  numbers('Trials', k => k.trials), numbers('Time', k => k.best_time_ms, milliseconds),
  { title: 'Configuration', value: k => k.best_config && spell(k.best_config), cell: k => (k.best_config ? el('code', { class: 'wrapped' }, spell(k.best_config)) : 'None worked') },
  { title: '', value: () => null, kind: 'number', cell: ({ best_config: config }) => config && Object.entries(spellings).map(([label, write]) => copier(`Copy ${label}`, write(config))) },
], known));

/** @param {Search[]} searches @param {Search} shown */
const searchList = (searches, shown) => card('Searches', table('searches', [
  {
    title: 'Run', value: s => s.run, kind: 'name',
    cell: s => [el('a', { href: link('tuning', { kernel: s.kernel, search: s.search }), 'aria-current': s === shown && 'true' }, s.run ?? 'Unnamed'), ' ', s.running && badge('open', 'good')],
  },
  { title: 'GPU', value: s => model(s.device_name) }, { title: 'Size', value: s => problemSize(s.problem_size) }, { title: 'From', value: s => s.method },
  numbers('Trials', s => s.trials), numbers('Best', s => s.records.at(-1)?.time_ms, milliseconds), numbers('Last trial', s => s.at_ms, moment),
], searches, 8));

const page = part(get, ({ known, searches, search, trials }) => {
  if (!search) {
    return known.length ? empty('That kernel has no trials', 'Its history may have been forgotten.', el('a', { href: 'tuning' }, 'Show the latest search'))
      : empty('Nothing has been tuned yet', `Run \`gpudyno tune matmul --hub ${location.origin}\` on a host with a GPU, or drop a Kernel Tuner cache on the list of runs.`);
  }
  const own = searches.filter(other => other.kernel === search.kernel), best = search.records.at(-1);
  const others = own.filter(other => other !== search && other.device_name === search.device_name && problemSize(other.problem_size) === problemSize(search.problem_size));
  const near = trials.filter(trial => (trial.time_ms ?? 0) <= cutOff(search));
  return [
    el('section', { class: 'card' },
      el('div', { class: 'controls' }, choice('Kernel', [...new Set(known.map(k => k.kernel))].map(name => [name, name]), search.kernel, kernel => {
        change({ kernel, search: '', run: '' }, 'step');
        page.reload();
      }), el('strong', {}, search.run), `${model(search.device_name)} at ${problemSize(search.problem_size)}`, search.running && el('span', { class: 'live' }, 'Live'), el('span', { class: 'wide' }),
      choice('Draw', [['', 'All trials'], ['2', 'Those within twice the best'], ['1.1', 'Those within 10% of the best']], setting('within'), within => {
        change({ within });
        page.redraw();
      })),
      stats([['Best time', milliseconds(best?.time_ms)], ['Found at trial', figure(best?.turn)], ['Trials', figure(search.trials)], ['Suggested by history', figure(search.suggested)],
        ['Failed', figure(search.trials - (trials.find(trial => trial.status === 'ok')?.alike ?? 0))]]),
      trials.length < search.trials && hint(`The figures show ${figure(trials.length)} of these trials, the fastest among them.`)),
    el('div', { class: 'pair' }, progress(search, near, others), byParameter(near)),
    winners(known.filter(k => k.kernel === search.kernel)), searchList(own, search), failures(trials),
  ];
}, () => (running ? 1 : 5));

showPage('Tuning', [], page.element);
