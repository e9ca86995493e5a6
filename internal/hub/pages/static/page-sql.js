// An editor for read-only SQL, with the tables beside it.
import { button, card, choice, el, empty, failure, fill, fold, hint, prose, toggle } from './dom.js';
import { counted, duration, moment } from './format.js';
import { api, download, query } from './hub.js';
import { action, part, showPage } from './page.js';
import { questions } from './questions.js';
import { resultChart } from './result-chart.js';
import { resultTable } from './result.js';
import { change, setting } from './view.js';

/** @typedef {{name: string, about: string, columns: [name: string, type: string, meaning: string][]}} Table */

const editor = el('textarea', { spellcheck: 'false', autocapitalize: 'off', rows: 9, 'aria-label': 'SQL' }, setting('q') || questions[0][1]), output = el('section', { class: 'card' });
let running = new AbortController();
const allSites = () => setting('sites') === 'all';

/** @param {import('./types.js').Rows} result @param {number} ms */
function showResult(result, ms) {
  const charted = setting('as') === 'chart';
  /** @param {string} label @param {boolean} chart */
  const tab = (label, chart) => button(label, () => {
    change({ as: chart ? 'chart' : '' });
    showResult(result, ms);
  }, { 'aria-pressed': String(chart === charted) });
  fill(output, el('div', { class: 'controls' }, el('span', { class: 'tabs' }, tab('Table', false), tab('Chart', true)),
    el('span', { class: 'hint wide', role: 'status' }, `${counted(result.rows.length, 'row')} in ${duration(ms * 1e6)}`)),
  result.sites && hint(`Sites as of: ${result.sites.map(({ site, as_of }) => `${site} ${moment(Date.parse(as_of))}`).join('; ')}.`),
  !result.rows.length ? empty('No rows', 'The query ran, and found nothing.') : charted ? resultChart(result) : resultTable(result));
}

/** The hub's advice on a long result is for the command. @param {unknown} error */
function forPage(error) {
  const advice = allSites() ? 'add a LIMIT, or aggregate' : 'add a LIMIT, aggregate, or download it as a file';
  return error instanceof Error ? error.message.replace(/^(the result has more than [\d,]+ rows);.*/, `$1; ${advice}`) : error;
}

/** @param {() => Promise<string> | string} write gives the query */
async function run(write = () => editor.value) {
  running.abort();
  const { signal } = (running = new AbortController());
  output.ariaBusy = 'true';
  fill(output, el('div', { class: 'controls' }, el('p', { class: 'loading' }, 'Running…'), button('Stop', () => {
    running.abort();
    output.ariaBusy = 'false';
    fill(output, hint('The query was stopped.'));
  })));
  try {
    const sql = (editor.value = await write()), began = performance.now();
    showResult(await query(sql, signal, allSites()), performance.now() - began);
  } catch (error) {
    if (!signal.aborted) fill(output, el('div', { class: 'verbatim' }, failure(forPage(error))));
  }
  if (!signal.aborted) output.ariaBusy = 'false';
}

function submit() {
  if (editor.value !== setting('q')) change({ q: editor.value, run: '', rule: '', steady: '', 'sort-result': '' }, 'step');
  run();
}

/** A finding's query is too long for a link, which names its run and rule. */
async function queryOfFinding() {
  /** @type {import('./types.js').Report} */
  const { findings } = await api('report', { runs: [setting('run')], steady: Boolean(setting('steady')) }), finding = findings.find(({ rule }) => rule === setting('rule'));
  if (!finding) throw new Error('The run no longer has that finding.');
  return finding.sql;
}

editor.addEventListener('keydown', event => {
  if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  submit();
});

/** @param {string} name */
const insert = name => button(name, () => {
  editor.setRangeText(name, editor.selectionStart, editor.selectionEnd, 'end');
  editor.focus();
}, { title: 'Put it into the query' });

/** @typedef {{name: string, kind: string, columns: {name: string, type: string}[], problem: string}} OwnTable */

/** The user's own tables and views, and then ours. @param {AbortSignal} signal @returns {Promise<Table[]>} */
async function listTables(signal) {
  // If the hub cannot list them, the reference of our tables is still of use, and a query shows the hub's error.
  const own = /** @type {Promise<OwnTable[]>} */ (api('tables', undefined, signal)).catch(() => []);
  /** @type {Table[]} */
  const ours = await (await fetch('static/tables.json', { signal })).json();
  return [...(await own).map(({ name, kind, columns, problem }) => /** @type {Table} */ ({
    name: ours.some(table => table.name === name) ? `own.${name}` : name, about: `Your own ${kind}. ${problem}`, columns: columns.map(column => [column.name, column.type, '']),
  })), ...ours];
}

const filter = el('input', { type: 'search', placeholder: 'Find a table or column', 'aria-label': 'Find a table or column', input: () => reference.redraw() });
const reference = part(listTables, tables => {
  const has = (/** @type {string} */ text) => text.toLowerCase().includes(filter.value.trim().toLowerCase());
  const found = tables.map(table => ({ ...table, columns: table.columns.filter(([name, , meaning]) => has(`${table.name} ${name} ${meaning}`)) })).filter(table => table.columns.length || has(table.name));
  return !found.length ? hint('No table has that.') : el('div', {}, found.map(({ name, about, columns }) => {
    const details = fold(`table ${name}`, [el('code', {}, name)], () => el('div', {}, hint(about), el('dl', {}, columns.flatMap(([column, type, meaning]) =>
      [el('dt', {}, insert(column), el('small', {}, type)), el('dd', {}, prose(meaning))]))));
    details.open ||= filter.value.trim().length > 2;
    return details;
  }));
});

const controls = el('div', { class: 'controls' }), ready = choice('Ready questions',
  [['', 'Choose one'], ...questions.map(([question, sql]) => /** @type {[string, string]} */ ([sql, question]))], editor.value, sql => {
    if (!sql) return;
    editor.value = sql;
    submit();
  });
const runButton = button('Run', submit, { class: 'primary' }), sitesToggle = toggle('All sites', allSites(), checked => {
  change({ sites: checked ? 'all' : '' });
  showDialect();
});
const dialect = el('span', { class: 'hint wide' }), downloads = ['CSV', 'Parquet', 'Arrow'].map(name =>
  action(`Download ${name}`, () => download('export', { sql: editor.value, format: name.toLowerCase() }, `result.${name.toLowerCase()}`)));

/** The downloads and the ready questions are for this hub's own tables. */
function showDialect() {
  dialect.textContent = `or Ctrl+Enter. It is ${allSites() ? 'Trino' : 'DuckDB'}’s SQL, and cannot write.`;
  for (const element of [...downloads, ready]) element.hidden = allSites();
}

fill(controls, runButton, sitesToggle, dialect, downloads, ready);
showDialect();
sitesToggle.hidden = !allSites();
api('hub').then(info => void (sitesToggle.hidden &&= !(/** @type {{all_sites?: boolean}} */ (info)).all_sites), () => { /* a query shows the same error */ });

showPage('SQL', [], el('div', { class: 'workbench' },
  el('div', { class: 'stack' }, el('section', { class: 'card' }, editor, controls), output),
  el('aside', {}, card('Tables', filter, reference.element))));

const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType('navigation'));
// Another site can withhold its referrer, and so a link without one waits too.
const fromHere = document.referrer.startsWith(`${location.origin}/`) || ['reload', 'back_forward'].includes(arrival?.type);

if (setting('rule')) run(queryOfFinding);
else if (setting('q') && !fromHere) fill(output, empty('This query came in a link', 'Read it, and press Run.'));
else run();
