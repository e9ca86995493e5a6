// Places in the user's code: those of a finding, and the GPU time by source line and by module.
import { card, el, fold, meter } from './dom.js';
import { counted, duration, percent } from './format.js';
import { numbers, table } from './table.js';

/** @typedef {import('./types.js').Place} Place */
/** @typedef {import('./types.js').Cause} Cause */
/** @typedef {import('./types.js').Report} Report */
/** @typedef {import('./dom.js').Child} Child */

/** So many places of a finding show at once, if each after the first has at least that share. */
const briefPlaces = 3, briefMinPct = 10;

/** A finding's only place goes without its share from here on. */
const wholePct = 90;

/** @param {Place} place @param {string} [file] @returns {string} */
export const fileAndLine = (place, file = place.file) => (place.line == null || place.first_line && place.function === '<module>' ? file : `${file}:${place.line}`);

/** Says what is at a place whose source text is not shown. @param {Place} place @returns {string} */
export function whereabouts({ file, function: name, first_line: firstLine, part }) {
  if (part) return `the trainer calls ${part}`;
  if (!file) return `in the range ${name}`;
  if (!firstLine) return `in ${name}`;
  return name === '<module>' ? 'somewhere in its top-level code' : `somewhere in ${name}, which begins here`;
}

/** Gives the source text, if it is that of the line that ran. @param {Place} place @returns {string} */
export const sourceText = place => (place.first_line || place.part ? '' : place.text?.trim() ?? '');

/** Gives the shortest end of a path that tells it from the report's other files. @param {string} file @param {Report} report @returns {string} */
function shortPath(file, { findings, lines }) {
  const others = [...findings.flatMap(finding => finding.where ?? []), ...lines ?? []].filter(place => place.file !== file), parts = file.split('/');
  const ends = parts.map((_, i) => parts.slice(-1 - i).join('/'));
  return ends.find(end => !others.some(place => `/${place.file}`.endsWith(`/${end}`))) ?? file;
}

/** @param {Place} place @param {Report} report @returns {HTMLElement} */
export const placeView = (place, report) => el('span', { class: 'place' },
  place.file !== '' && [el('b', { title: fileAndLine(place) }, fileAndLine(place, shortPath(place.file, report))), ' '],
  sourceText(place) ? el('code', {}, sourceText(place)) : whereabouts(place));

/** @param {import('./types.js').Finding} finding @param {Report} report @returns {Child} */
export function whereList({ rule, where }, report) {
  if (!where?.length) return false;
  const shown = where.filter((cause, i) => i === 0 || i < briefPlaces && cause.share_pct >= briefMinPct), rest = where.slice(shown.length);
  /** @param {Cause[]} causes @returns {HTMLElement} */
  const list = causes => el('ul', {}, causes.map(cause => el('li', {}, placeView(cause, report), ' ',
    el('small', {}, [(cause.share_pct < wholePct || where.length > 1) && percent(cause.share_pct), cause.inside && `inside ${cause.inside}`].filter(Boolean).join(', ')))));
  return el('div', { class: 'where' }, list(shown), rest.length > 0 && fold(`where ${rule}`, [counted(rest.length, 'more place')], () => list(rest)));
}

/** @type {import('./table.js').Column<{share_pct: number}>} */
const shareColumn = { title: 'Share', value: row => row.share_pct, kind: 'number', cell: row => meter(row.share_pct / 100, percent(row.share_pct)) };

/** @param {Report} report @returns {Child} */
export const linesCard = report => !!report.lines?.length && card('GPU time by source line', table('lines', [
  { title: 'Line', value: line => `${fileAndLine(line)} ${sourceText(line) || whereabouts(line)}`.trim(), kind: 'name', cell: line => placeView(line, report) },
  numbers('GPU time', line => line.gpu_ns, duration), shareColumn, numbers('GPU idle', line => line.idle_ns, duration),
], report.lines, 8));

/** @param {Report} report @returns {Child} */
export const modulesCard = ({ modules, stacks_sampled: sampled, backward_pct: backwardPct }) => !!modules?.length && card(
  `GPU time by module${sampled ? ', estimated from samples' : ''}${backwardPct ? `, without the backward pass (${percent(backwardPct)})` : ''}`, table('modules', [
  { title: 'Module', value: row => row.module, kind: 'name' }, numbers('GPU time', row => row.gpu_ns, duration), shareColumn,
], modules, 8));
