// What every served page has: its heading, and parts that load, fail and refresh by themselves.
import { button, el, failure, fill, find } from './dom.js';
import { offerThemes } from './theme.js';
import { dropZone } from './upload.js';
import { fitMenuToToken } from './user-menu.js';

/** @typedef {import('./dom.js').Child} Child */

offerThemes(localStorage);
fitMenuToToken();

/** How long a refresh waits for a press or a key to lead to something. A list keeps the focus long after it is used. */
const patienceMS = 20_000;

/** A hub that hangs, or a network that drops packets, gives no error. A refresh is overdue after this long. */
const overdueMS = 10_000;

/** @param {string} title @param {Child[]} controls @param {(Child | Child[])[]} parts */
export function showPage(title, controls, ...parts) {
  document.title = `${title} · gpudyno`;
  fill(find('main'), el('div', { class: 'heading' }, el('h1', {}, title), el('div', { class: 'controls' }, controls)), dropZone, ...parts);
}

/**
 * A part of a page that shows what it has fetched. A refresh that fails leaves the last content below its error.
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} get
 * @param {(data: T) => Child | Child[]} draw
 * @param {() => number} [pause] seconds to the next refresh, or 0 for none
 */
export function part(get, draw, pause = () => 0) {
  const trouble = el('div'), content = el('div', { class: 'stack' }, el('p', { class: 'loading' }, 'Loading…')), element = el('div', { class: 'part' }, trouble, content);
  let running = new AbortController(), timer = 0, shown = '', touched = -Infinity;
  /** @type {{data: T} | undefined} */
  let last;
  const redraw = () => void (last && fill(content, draw(last.data)));
  // Drawing again would end a drag, close a list, or lose a plot's cursor.
  const isInUse = () => performance.now() - touched < patienceMS && (content.matches(':active') || content.querySelector('select:focus, .plot :focus'));
  for (const type of ['pointerdown', 'keydown', 'change']) content.addEventListener(type, () => void (touched = type === 'change' ? -Infinity : performance.now()));

  async function refresh() {
    clearTimeout(timer);
    running.abort();
    const { signal } = (running = new AbortController()), began = performance.now();
    const overdue = setTimeout(() => signal.aborted || element.toggleAttribute('data-stale', pause() > 0), overdueMS);
    try {
      const data = await get(signal), text = pause() ? JSON.stringify(data) : '';
      if (signal.aborted) return;
      last = { data };
      if (!text || !shown || text !== shown && !isInUse()) {
        redraw();
        shown = text;
      }
      fill(trouble);
      element.removeAttribute('data-stale');
    } catch (error) {
      if (signal.aborted) return;
      fill(trouble, failure(error, reload));
      element.toggleAttribute('data-stale', true);
      if (!last) fill(content);
    } finally {
      clearTimeout(overdue);
    }
    element.ariaBusy = 'false';
    // No viewer keeps the hub busy for over a fifth of the time. A hidden tab gets no frames, and so waits.
    if (pause()) timer = setTimeout(() => requestAnimationFrame(() => signal.aborted || !element.isConnected || refresh()), Math.max(1000 * pause(), 4 * (performance.now() - began)));
  }

  function reload() {
    element.ariaBusy = 'true';
    shown = '';
    refresh();
  }

  reload();
  return { element, reload, redraw };
}

/** A button for work that takes a while, whose failure shows beside it. @param {string} label @param {() => Promise<void>} work @param {string} [title] */
export function action(label, work, title) {
  const trouble = el('span'), press = button(label, async () => {
    if (press.ariaDisabled) return;
    fill(trouble);
    press.ariaDisabled = 'true'; // a disabled button would lose the focus
    await work().catch(error => fill(trouble, failure(error)));
    press.ariaDisabled = null;
  }, { title });
  return el('span', { class: 'action' }, press, trouble);
}
