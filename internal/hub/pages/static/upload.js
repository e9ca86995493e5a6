// Imports the files that are dropped anywhere on a page into one run, and opens it.
import { button, el, failure, fill, prose } from './dom.js';
import { bytes } from './format.js';
import { api } from './hub.js';
import { runPage } from './view.js';

const most = 2 ** 31;
const state = el('div', { role: 'status' }), picker = el('input', { type: 'file', multiple: true, hidden: true, change: () => upload([...picker.files ?? []]) });

/** It shows once it is offered, or files are over the page. */
export const dropZone = el('div', { class: 'drop' }, el('p', {}, el('strong', {}, 'Drop a trace here to import it. '),
  'It takes PyTorch profiler traces, SQLite exports of Nsight Systems, nvidia-smi logs and tuners’ results. Files that come together make one run.'),
button('Choose files', () => picker.click()), picker, state);

/** A file, or those below a folder that are not hidden. @param {FileSystemEntry} entry @returns {Promise<File[]>} */
async function filesOf(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject))];
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader(), files = [];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!some.length) return files.flat().sort((a, b) => a.name.localeCompare(b.name));
    for (const inner of some) if (!inner.name.startsWith('.')) files.push(await filesOf(inner));
  }
}

/** An item can be read only during its event. @param {DataTransferItem} item @returns {Promise<File[]> | File[]} */
function dropped(item) {
  const entry = item.webkitGetAsEntry(), file = item.getAsFile();
  return entry?.isDirectory ? filesOf(entry) : file ? [file] : [];
}

/** @param {(File | File[] | Promise<File[]>)[]} given */
async function upload(given) {
  if (!given.length) return;
  dropZone.classList.add('offered');
  dropZone.scrollIntoView({ block: 'nearest' });
  try {
    const files = (await Promise.all(given)).flat(), form = new FormData(), size = files.reduce((sum, file) => sum + file.size, 0);
    if (!files.length) throw new Error('That folder has no files.');
    if (size > most) throw new Error('An upload has at most 2 GiB. Compress it with gzip, or use `gpudyno import`.');
    for (const file of files) form.append('file', file);
    fill(state, el('p', { class: 'loading' }, `Importing ${bytes(size)}…`));
    /** @type {{path: string, run?: string, warnings: string[]}[]} */
    const results = await api('import', form), name = results.find(result => result.run)?.run;
    const run = /** @type {import('./types.js').Run[]} */ (await api('runs')).find(one => one.run === name), href = run ? runPage(run) : 'runs';
    const warnings = results.flatMap(({ path, warnings }) => warnings.map(text => el('p', { class: 'note' }, `${path}: `, prose(text))));
    if (warnings.length) fill(state, warnings, el('a', { href }, `Open ${name}`));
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
    if (type === 'drop') upload([...event.dataTransfer.items].map(dropped));
  });
}
