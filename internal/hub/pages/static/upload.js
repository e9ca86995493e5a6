// Imports the files that are dropped anywhere on a page into one run, and opens it.
import { button, el, failure, fill, prose } from './dom.js';
import { bytes } from './format.js';
import { api } from './hub.js';
import { link } from './view.js';

const most = 2 ** 31;
const state = el('div', { role: 'status' }), picker = el('input', { type: 'file', multiple: true, hidden: true, change: () => upload([...picker.files ?? []]) });

/** It shows once it is offered, or files are over the page. */
export const dropZone = el('div', { class: 'drop' }, el('p', {}, el('strong', {}, 'Drop a trace here to import it. '),
  'It takes PyTorch profiler traces, SQLite exports of Nsight Systems, nvidia-smi logs and tuners’ results. Files that come together make one run.'),
button('Choose files', () => picker.click()), picker, state);

/** @param {File[]} files */
async function upload(files) {
  const form = new FormData(), size = files.reduce((sum, file) => sum + file.size, 0);
  if (!files.length) return;
  for (const file of files) form.append('file', file);
  fill(state, el('p', { class: 'loading' }, `Importing ${bytes(size)}…`));
  dropZone.classList.add('offered');
  dropZone.scrollIntoView({ block: 'nearest' });
  try {
    if (size > most) throw new Error('An upload has at most 2 GiB. Compress it with gzip, or use `gpudyno import`.');
    /** @type {{path: string, run: string, warnings: string[]}[]} */
    const results = await api('import', form), href = link('run', { name: results[0].run });
    const warnings = results.flatMap(({ path, warnings }) => warnings.map(text => el('p', { class: 'note' }, `${path}: `, prose(text))));
    if (warnings.length) fill(state, warnings, el('a', { href }, `Open ${results[0].run}`));
    else location.assign(href);
  } catch (error) {
    fill(state, failure(error));
  }
  picker.value = '';
}

for (const type of /** @type {const} */ (['dragover', 'dragleave', 'drop'])) {
  addEventListener(type, event => {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    dropZone.classList.toggle('over', type === 'dragover');
    if (type === 'drop') upload([...event.dataTransfer.files]);
  });
}
