// A query's result, as a table or a chart.
import { choice, el, empty, fill, hint, legend } from './dom.js';
import { figure, moment } from './format.js';
import { palette, plot } from './plot.js';
import { table } from './table.js';
import { change, setting } from './view.js';

/** @typedef {import('./types.js').Rows} Rows */
/** @typedef {Rows['rows'][0][0]} Cell */

const mostBars = 60, mostPoints = 5000;
const isNumber = (/** @type {Cell} */ cell) => typeof cell === 'number' || typeof cell === 'bigint';

/** @param {Cell} cell @returns {string} */
function text(cell) {
  if (Array.isArray(cell)) return `[${cell.map(text).join(', ')}]`;
  if (cell === null) return 'NULL';
  return typeof cell === 'object' ? `{${Object.entries(cell).map(([key, value]) => `${key}: ${text(value)}`).join(', ')}}` : String(cell);
}

/** The hub writes times in UTC, and names the zone only for a type that has one. @param {string} cell */
const timeOf = cell => Date.parse(`${cell.replace(' ', 'T').replace(/(Z|\+00(:00)?)$/, '')}${cell.length > 10 ? 'Z' : ''}`);

/** Whether a column has values, and all of them pass a test. @param {Rows['rows']} rows @param {number} i @param {(cell: Cell) => boolean} test */
const holds = (rows, i, test) => rows.some(row => row[i] !== null) && rows.every(row => row[i] === null || test(row[i]));

/** @param {Rows} result */
export const resultTable = ({ columns, rows }) => table('result', columns.map((title, i) => ({
  title, kind: holds(rows, i, isNumber) ? 'number' : undefined,
  value: ({ [i]: cell }) => (cell === null || typeof cell === 'number' || typeof cell === 'bigint' ? cell : text(cell)),
  cell: row => el('span', { class: row[i] === null ? 'hint' : text(row[i]).length > 180 && rows.length > 1 ? 'cell long' : 'cell' }, text(row[i])),
})), rows, 100);

/** A row of bars for each name. Each column has its own scale, as their units may differ. @param {string[]} names @param {import('./plot.js').Series[]} series */
function bars(names, series) {
  const longest = series.map(({ points }) => Math.max(...points.map(({ y }) => Math.abs(y ?? 0))) || 1);
  return el('figure', { class: 'stack' }, el('dl', { class: 'bars' }, names.flatMap((name, row) => [
    el('dt', { title: name }, name),
    el('dd', {}, series.map(({ points: { [row]: { y } }, colour }, i) => el('div', { '--share': Math.abs(y ?? 0) / longest[i], '--colour': colour }, figure(y)))),
  ])), legend(series.map(({ name, colour }) => [name, colour])));
}

/** Times and numbers along x give lines, and anything else bars. A column's name gives its unit. @param {Rows} result */
export function resultChart({ columns, rows }) {
  const numeric = columns.filter((_, i) => holds(rows, i, isNumber)), figures = el('div');
  const chosen = (/** @type {string} */ axis, /** @type {string[]} */ among) => among.find(name => name === setting(axis));
  if (!numeric.length || columns.length < 2) return empty('There is nothing to draw', 'A chart needs a column of numbers, and another to set them against.');

  function draw() {
    const title = chosen('x', columns) ?? columns[0], at = columns.indexOf(title), only = chosen('y', numeric);
    const drawn = only ? [only] : numeric.filter(name => name !== title).slice(0, palette.length);
    const timed = holds(rows, at, cell => typeof cell === 'string' && /^\d{4}-\d\d-\d\d($|[T ]\d\d:)/.test(cell)), named = !timed && !numeric.includes(title);
    const shown = rows.filter(row => named || row[at] !== null).slice(0, named ? mostBars : mostPoints);
    const xs = shown.map((row, i) => (named ? i : timed ? timeOf(String(row[at])) : Number(row[at]))), rising = xs.every((x, i) => i === 0 || x > xs[i - 1]);
    const series = drawn.map((name, i) => ({
      name, colour: palette[i], style: rising && xs.length > 2 ? undefined : /** @type {const} */ ('dots'),
      points: shown.map(({ [columns.indexOf(name)]: cell }, j) => ({ x: xs[j], y: cell === null ? null : Number(cell) })),
    }));
    fill(figures, named ? bars(shown.map(row => text(row[at])), series) : plot({
      label: `${drawn.join(', ')} against ${title}`, height: 340, series,
      x: timed ? { title, kind: 'time', format: moment } : { title, format: figure },
      y: { title: drawn.join(', '), format: figure, min: series.every(({ points }) => points.every(({ y }) => (y ?? 0) >= 0)) ? 0 : undefined },
    }), shown.length < rows.length && hint(`The chart has ${figure(shown.length)} of the ${figure(rows.length)} rows.`));
  }

  /** @param {string} label @param {string} axis @param {[string, string][]} options */
  const picker = (label, axis, options) => choice(label, options, setting(axis), name => {
    change({ [axis]: name });
    draw();
  });
  /** @type {(names: string[]) => [string, string][]} */
  const options = names => names.map(name => [name, name]);
  draw();
  return el('div', { class: 'stack' }, el('div', { class: 'controls' }, picker('Draw', 'y', [['', 'All numbers'], ...options(numeric)]), picker('against', 'x', options(columns))), figures);
}
