// The list of runs, on which a trace can be dropped.
import { badge, card, el, empty } from './dom.js';
import { moment } from './format.js';
import { api } from './hub.js';
import { part, showPage } from './page.js';
import { numbers, table } from './table.js';
import { dropZone } from './upload.js';
import { change, link, runPage, setting } from './view.js';

/** @typedef {import('./types.js').Run} Run */

const list = part(signal => /** @type {Promise<Run[]>} */ (api('runs', undefined, signal)), all => {
  if (!all.length) return empty('No runs yet', `Drop a trace here, or trace a program with \`gpudyno run --hub ${location.origin} -- python train.py\`.`);
  const runs = all.filter(run => `${run.run} ${run.kinds}`.toLowerCase().includes(setting('filter').toLowerCase())).reverse();
  return !runs.length ? empty('No run passes the filter', 'It looks in names and kinds.') : table('runs', [
    { title: 'Run', value: run => run.run, kind: 'name', cell: run => el('a', { href: runPage(run) }, run.run) },
    { title: 'Kind', value: run => run.kinds, cell: run => [run.kinds.replaceAll(',', ', '), ' ', !run.complete && badge('open or cut off', 'medium')] },
    numbers('GPU ops', run => run.gpu_ops || null), numbers('Samples', run => run.gpu_samples || null), numbers('Trials', run => run.trials || null),
    numbers('Arrived', run => Date.parse(run.arrived), moment),
    { title: '', value: () => null, kind: 'number', cell: run => run.gpu_ops + run.benchmarks > 0 && el('a', { href: link('compare', { after: run.run }) }, 'Compare') },
  ], runs, 50);
}, () => 5);

const filter = el('input', { type: 'search', value: setting('filter'), placeholder: 'Name or kind', 'aria-label': 'Filter' });
filter.addEventListener('input', () => {
  change({ filter: filter.value });
  list.redraw();
});

dropZone.classList.add('offered');
showPage('Runs', [filter], card('Stored runs', list.element));
