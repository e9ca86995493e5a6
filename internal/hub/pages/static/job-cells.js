// What the list of jobs and a job's page both show.
import { badge, el } from './dom.js';
import { figure, inUnit } from './format.js';
import { link } from './view.js';

/** @typedef {import('./job-types.js').JobInfo} JobInfo */

export const kilowattHours = inUnit(' kWh');

/** @type {import('./format.js').Format} */
export const minute = ms => (ms == null ? '–' : new Date(ms).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' }));

/** @type {import('./format.js').Format} */
export function span(seconds) {
  if (seconds == null) return '–';
  if (seconds >= 7200) return `${figure(seconds / 3600)} h`;
  return seconds >= 120 ? `${figure(seconds / 60)} min` : `${figure(seconds)} s`;
}

/** @type {Record<string, string>} */
const tones = { RUNNING: 'good', FAILED: 'high', NODE_FAIL: 'high', OUT_OF_MEMORY: 'high', TIMEOUT: 'medium' };

/** @param {JobInfo} job @returns {HTMLElement | string} */
export const stateBadge = ({ state }) => state && badge(state.toLowerCase().replaceAll('_', ' '), Object.hasOwn(tones, state) ? tones[state] : 'low');

/** Links to the attempt, which the id alone may not name. @param {JobInfo} job @returns {HTMLElement} */
export const jobLink = job => el('a', { href: link('job', { id: job.job_key }) }, job.job_id);
