// A user's token opens only the pages of jobs and usage. Its menu has no others, and it starts at the list of jobs.
import { find } from './dom.js';

const usersPages = ['jobs', 'usage'];

/** Errors are left to the page's own requests, which meet them too. @returns {Promise<void>} */
async function fitMenu() {
  const token = localStorage.getItem('token');
  if (!token) return;
  /** @type {{role?: string}} */
  const { role } = await fetch('api/v1/hub', { headers: { Authorization: `Bearer ${token}` } }).then(response => response.json()).catch(() => ({}));
  if (role !== 'user') return;
  if (document.querySelector('nav [href=fleet][aria-current]')) location.replace('jobs');
  for (const item of find('nav').querySelectorAll('a')) if (!usersPages.includes(item.getAttribute('href') ?? '')) item.remove();
}

/** Fits the menu to the stored token, and to each that is given later. @returns {void} */
export function fitMenuToToken() {
  fitMenu();
  // The dialog's other listener stores the token first.
  find('#token').addEventListener('close', () => setTimeout(fitMenu));
}
