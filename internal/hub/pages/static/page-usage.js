// Usage: who had the GPUs in a month or between two dates, how much they used them, and what that costs.
import { card, choice, el, empty, hint, meter, stats } from './dom.js';
import { figure, localZone, model, percent } from './format.js';
import { api, download } from './hub.js';
import { action, part, showPage } from './page.js';
import { numbers, table } from './table.js';
import { usageTrend } from './usage-trend.js';
import { change, link, setting } from './view.js';

/** @typedef {import('./types.js').Usage} Usage */
/** @typedef {import('./types.js').UsageRow} UsageRow */
/** @typedef {import('./table.js').Column<UsageRow>} Column */

/** @type {Record<string, string>} */
const groupings = { user: 'User', account: 'Account', partition: 'Partition', model: 'Model', host: 'Host' };

/** The hub keeps usage for 400 days by default. */
const monthsOffered = 14;

const twoDecimals = new Intl.NumberFormat('en', { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** A bill shows every figure in full. @type {import('./format.js').Format} */
const exact = value => (value == null ? '–' : twoDecimals.format(value));

/** @param {string} date such as 2026-03-31 @returns {string} */
const dayAfter = date => (Date.parse(date) >= 0 ? new Date(Date.parse(date) + 86_400_000).toISOString().slice(0, 10) : date);

const byDates = () => setting('month') === 'dates';

/** The settings of the URL as the API takes them. The page's last day is included, while the API's end is not. @returns {import('./view.js').Settings} */
const request = () => ({
  ...Object.fromEntries(['by', 'user', 'account', 'price', 'kwh_price'].map(name => [name, setting(name)])), timezone: setting('timezone') || localZone,
  ...(byDates() ? { from: setting('first'), to: dayAfter(setting('last')) } : { month: setting('month') }),
});

/** A user's name leads to the models that they had, and an account's to its users. @param {Usage} usage @param {UsageRow} row @returns {import('./dom.js').Child} */
function nameCell({ by }, { name }) {
  if (by === 'model') return model(name);
  if (by !== 'user' && by !== 'account' || name.startsWith('(')) return name;
  const kept = Object.fromEntries(['month', 'first', 'last', 'timezone', 'user', 'account', 'price', 'kwh_price'].map(key => [key, setting(key)]));
  return el('a', { href: link('usage', { ...kept, [by]: name, by: by === 'user' ? 'model' : 'user' }) }, name);
}

/** @param {Usage} usage @returns {Column[]} */
function columns(usage) {
  const { total } = usage, bothPrices = total.gpu_cost != null && total.energy_cost != null;
  /** @type {(Column | false)[]} */
  const all = [
    { title: groupings[usage.by], value: row => row.name, kind: 'name', cell: row => nameCell(usage, row) },
    numbers('Jobs', row => row.jobs), numbers('Allocated', row => row.gpu_hours, exact), numbers('Never allocated', row => row.unallocated_gpu_hours, exact),
    numbers('Used', row => (row.util_pct == null ? null : row.used_gpu_hours), exact),
    { title: 'Utilization', value: row => row.util_pct, cell: row => (row.util_pct == null ? '–' : meter(row.util_pct / 100, percent(row.util_pct))) },
    total.unsampled_gpu_hours >= 0.005 && numbers('No samples', row => row.unsampled_gpu_hours, exact),
    total.unattributed_gpu_hours >= 0.005 && numbers('GPUs unknown', row => row.unattributed_gpu_hours, exact),
    numbers('kWh', row => (row.energy_kwh || !row.unmetered_gpu_hours ? row.energy_kwh : null), exact),
    bothPrices && numbers('GPU cost', row => row.gpu_cost, exact), bothPrices && numbers('Energy cost', row => row.energy_cost, exact),
    total.cost != null && numbers('Cost', row => row.cost, exact),
  ];
  return all.filter(column => column !== false);
}

/** @param {UsageRow} total @returns {HTMLElement} */
function totals(total) {
  /** @type {[string, string][]} */
  const figures = [
    ['GPU-hours allocated', figure(total.gpu_hours)], ['Used', figure(total.util_pct == null ? null : total.used_gpu_hours)], ['Never allocated', figure(total.unallocated_gpu_hours)],
    ['Without samples', figure(total.unsampled_gpu_hours)], ['Jobs', figure(total.jobs)], ['Energy', `${figure(total.energy_kwh)} kWh`],
  ];
  return stats(total.cost == null ? figures : [...figures, ['Cost', exact(total.cost)]]);
}

/** The hub writes times in the zone that was asked for. @param {string} time @returns {string} */
const clockTime = time => time.slice(0, 16).replace('T', ' ');

const report = part(signal => /** @type {Promise<Usage>} */ (api(link('usage', request()), undefined, signal)), usage => {
  const span = `from ${clockTime(usage.from)} to ${clockTime(usage.to)}`;
  if (!usage.rows.length) return card('Totals', empty(`There are no such jobs or samples ${span}`, 'Choose another month, or import the output of `sacct` and the history of Prometheus.'));
  const save = action('Download CSV', () => download(link('usage', { ...request(), format: 'csv' }), undefined, `usage-by-${usage.by}-${usage.from.slice(0, 10)}.csv`));
  return [
    card(`Totals ${span}`, totals(usage.total), usage.notes.map(note => el('p', { class: note.incomplete ? 'note' : 'hint' }, note.text))),
    usageTrend(usage),
    card(`GPU-hours by ${usage.by}`, table('usage', columns(usage), usage.rows, 50),
      el('div', { class: 'heading' }, hint('The hours used are the time multiplied by the utilization. Energy is that of the GPUs alone.'), save)),
  ];
});

/** @param {string} name @returns {(value: string) => void} */
const keep = name => value => {
  change({ [name]: value });
  for (const date of dates) date.hidden = !byDates();
  report.reload();
};

/** @param {string} label @param {string} name of the setting @param {import('./dom.js').Attributes} attributes @returns {HTMLElement} */
function field(label, name, attributes) {
  const input = el('input', { ...attributes, value: setting(name), change: () => keep(name)(input.value.trim()) });
  return el('label', {}, label, input);
}

/** @returns {[value: string, text: string][]} */
function months() {
  const now = new Date();
  /** @type {[string, string][]} */
  const earlier = Array.from({ length: monthsOffered - 2 }, (_, i) => new Date(Date.UTC(now.getFullYear(), now.getMonth() - 2 - i)))
    .map(month => [month.toISOString().slice(0, 7), month.toLocaleDateString([], { year: 'numeric', month: 'long', timeZone: 'UTC' })]);
  return withChosen([['', 'This month'], ['last', 'Last month'], ...earlier, ['dates', 'Between two dates']], setting('month'));
}

/** A link may name a value that a list lacks. @param {[string, string][]} options @param {string} chosen @returns {[string, string][]} */
const withChosen = (options, chosen) => (options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]]);

const zone = setting('timezone') || localZone;
const dates = [field('First day', 'first', { type: 'date' }), field('Last day', 'last', { type: 'date' })];
for (const date of dates) date.hidden = !byDates();

showPage('Usage', [
  choice('Month', months(), setting('month'), keep('month')), ...dates,
  choice('Time zone', withChosen(['UTC', ...Intl.supportedValuesOf('timeZone')].map(name => [name, name]), zone), zone, keep('timezone')),
], el('section', { class: 'card' }, el('div', { class: 'controls' },
  choice('By', Object.entries(groupings), setting('by'), keep('by')),
  field('Only user', 'user', { size: 10 }), field('Only account', 'account', { size: 10 }),
  field('Price of a GPU-hour', 'price', { size: 20, placeholder: '2.5 or h100=3,a100=1.8' }), field('Price of a kWh', 'kwh_price', { size: 5, placeholder: '0.25', inputmode: 'decimal' }))),
report.element);
