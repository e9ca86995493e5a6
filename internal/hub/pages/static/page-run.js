// One run: the verdict, and below it the timeline and the kernels.
import { deleteButton } from './delete-run.js';
import { el, empty, toggle } from './dom.js';
import { FlameGraph } from './flame.js';
import { api, charts, download } from './hub.js';
import { candidateTable } from './kernels.js';
import { action, part, showPage } from './page.js';
import { hasStartUp, reportView, steadyView } from './report.js';
import { samplesCard } from './run-samples.js';
import { Timeline } from './timeline.js';
import { change, link, setting } from './view.js';

const name = setting('name'), run = { runs: [name] };
/** @type {import('./types.js').Scope} */
let scope = run;

/** @param {AbortSignal} signal */
async function get(signal) {
  const { processes } = await charts(['processes'], run, {}, signal);
  scope = { ...run, steady: setting('steady') ? setting('steady') === 'yes' : hasStartUp(processes) };
  const sampled = processes.length ? undefined : (await charts(['sampled_runs'], run, { run: name }, signal)).sampled_runs[0];
  return { processes, sampled, report: /** @type {import('./types.js').Report} */ (await api('report', { ...scope, combinations: true }, signal)) };
}

const page = part(get, ({ processes, sampled, report }) => {
  const rows = (/** @type {import('./types.js').Finding} */ { rule }) => el('a', { href: link('sql', { run: name, rule, steady: scope.steady ? 'yes' : '' }) }, 'Rows in SQL');
  if (!processes.length) {
    return report.sampled ? [samplesCard(sampled), ...reportView(report, undefined, rows)]
      : empty('This run has no timeline and no samples', 'Its trials are on the page for tuning, and its benchmarks in SQL.', el('a', { href: link('tuning', { run: name }) }, 'Go to tuning'));
  }
  const { origin } = processes[0];
  const timeline = new Timeline(processes, (view, signal) => charts(['marks', 'sensors'], run, view, signal), steadyView(report, origin));
  /** @type {Promise<Pick<import('./types.js').Charts, 'evidence' | 'candidates'>> | undefined} */
  let asked;
  // This takes as long as the report, and so waits for the timeline. Only after a failure is it asked for again.
  const rest = () => (asked ??= timeline.ready.then(() => charts(['evidence', 'candidates'], scope, { origin_ns: origin })).catch(error => {
    asked = undefined;
    throw error;
  }));
  const evidence = async () => (await rest()).evidence, candidates = part(async () => (await rest()).candidates, candidateTable);
  const path = async () => (await charts(['critical_path'], scope, { origin_ns: origin })).critical_path;
  const ask = async (/** @type {string[]} */ fixes) => /** @type {import('./types.js').Report} */ (await api('report', { ...scope, fixes })).what_if;
  const flame = new FlameGraph(async (range, signal) => {
    await timeline.ready;
    return api('profile', range ? { ...run, skip_ns: range[0], for_ns: range[1] - range[0] } : scope, signal);
  }, timeline.element);
  return [
    el('div', { class: 'controls' }, toggle('Leave out start-up', Boolean(scope.steady), steady => {
      change({ steady: steady ? 'yes' : 'no' }, 'step');
      page.reload();
    }), !report.runs[0].complete && el('span', { class: 'hint' }, 'This run is still open, or was cut off. Load the page again to see what has come since.')),
    ...reportView(report, { timeline, evidence, candidates: candidates.element, path, flame: flame.element }, rows, ask),
  ];
});

showPage(name || 'Run', [
  el('a', { class: 'button', href: link('compare', { after: name }) }, 'Compare'),
  action('Export to Perfetto', () => download('export', { format: 'chrome', run: name }, `${name}.json`), 'Saves a Chrome trace, which Perfetto opens'),
  action('Export to pprof', () => download('export', { format: 'pprof', run: name, steady: scope.steady }, `${name}.pprof`), 'Saves the time by call stack, for go tool pprof'),
  action('Save report', () => download('report/html', scope, `${name}.html`), 'Saves one HTML file that needs no hub'),
  deleteButton(name),
], page.element);
