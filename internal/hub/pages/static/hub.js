// Talks to the hub, and asks for its token when that is needed.
import { el, find } from './dom.js';
import { link } from './view.js';

const dialog = /** @type {HTMLDialogElement} */ (find('#token')), secret = /** @type {HTMLInputElement} */ (find('#token [type=password]')), forget = find('#forget');

forget.hidden = !localStorage.getItem('token');
forget.addEventListener('click', () => {
  localStorage.removeItem('token');
  location.reload();
});

/** Once the dialog is dismissed, a refresh does not bring it back, but a press of one of the page's buttons does. */
let dismissed = false;
find('main').addEventListener('click', ({ target }) => void (dismissed &&= !(target instanceof HTMLButtonElement)));

/** Resolves to whether a token was given. All requests that wait share one dialog. @param {string} refusal of the last token */
function askForToken(refusal) {
  if (!dialog.open) {
    Object.assign(find('#token-refused'), { textContent: refusal, hidden: !refusal });
    secret.value = dialog.returnValue = '';
    dialog.showModal();
  }
  return new Promise(resolve => dialog.addEventListener('close', () => {
    const given = dialog.returnValue === 'given';
    dismissed = !given;
    if (given) localStorage.setItem('token', secret.value.trim());
    forget.hidden = !localStorage.getItem('token');
    resolve(given);
  }, { once: true }));
}

/** A request with a body is a POST. @param {string} path @param {object} [body] @param {AbortSignal} [signal] @returns {Promise<Response>} */
async function send(path, body, signal) {
  const token = localStorage.getItem('token');
  const response = await fetch(path, {
    signal, headers: token ? { Authorization: `Bearer ${token}` } : {},
    ...(body && { method: 'POST', body: body instanceof FormData ? body : JSON.stringify(body) }),
  }).catch(cause => {
    throw signal?.aborted ? cause : new Error('The hub does not answer. See that `gpudyno serve` is running, and can be reached from here.');
  });
  if (response.ok) return response;
  /** @type {{error: string}} */
  const { error } = await response.json().catch(() => ({ error: `The hub, or a proxy before it, answered ${response.status}.` }));
  if (response.status !== 401) throw new Error(error.replace(/^bad request: /, ''));
  // What follows the semicolon is advice for the command.
  const refusal = token ? `${error.replace(/;.*/, '').replace(/^the/, 'The')}.` : '';
  if (token !== localStorage.getItem('token') || !dismissed && await askForToken(refusal)) return send(path, body, signal);
  throw new Error(refusal || 'This hub asks for a token.');
}

/** @template T @param {string} route @param {object} [body] @param {AbortSignal} [signal] @returns {Promise<T>} */
export const api = async (route, body, signal) => (await send(`api/v1/${route}`, body, signal)).json();

/**
 * Gives the rows of files in analytics/sql/charts.
 * @template {keyof import('./types.js').Charts} K
 * @param {K[]} names @param {import('./types.js').Scope} scope @param {import('./view.js').Settings} view @param {AbortSignal} [signal]
 * @returns {Promise<Pick<import('./types.js').Charts, K>>}
 */
export async function charts(names, scope, view, signal) {
  return (await send(link('charts', { ...view, chart: names[0] }) + names.slice(1).map(name => `&chart=${name}`).join(''), scope, signal)).json();
}

/**
 * Runs SQL. Whole numbers that a double would round come as BigInt.
 * @param {string} sql @param {AbortSignal} [signal] @param {boolean} [allSites] @returns {Promise<import('./types.js').Rows>}
 */
export async function query(sql, signal, allSites) {
  const text = await (await send('api/v1/sql?shape=table', { sql, all_sites: allSites }, signal)).text();
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_, value, context) => (typeof value === 'number' && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? '') ? BigInt(context?.source ?? '') : value);
  return JSON.parse(text, exact);
}

/** @param {string} route @param {object | undefined} body @param {string} name of the file */
export async function download(route, body, name) {
  const href = URL.createObjectURL(await (await send(`api/v1/${route}`, body)).blob());
  el('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
