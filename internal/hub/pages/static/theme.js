// Light or dark: the system's choice, until the user makes one.
import { el, find } from './dom.js';

const root = document.documentElement, system = matchMedia('(prefers-color-scheme: dark)');

/** @param {Storage} [memory] where the choice lasts */
export function offerThemes(memory) {
  root.style.colorScheme = memory?.getItem('theme') ?? '';
  find('#theme').addEventListener('click', () => {
    const dark = root.style.colorScheme ? root.style.colorScheme === 'dark' : system.matches;
    root.style.colorScheme = dark ? 'light' : 'dark';
    memory?.setItem('theme', root.style.colorScheme);
    dispatchEvent(new Event('theme'));
  });
  system.addEventListener('change', () => dispatchEvent(new Event('theme')));
}

/** Gives a colour of the style sheet in a form that a canvas takes. It holds until the window's next event 'theme'. @param {string} name */
export function resolve(name) {
  const probe = document.body.appendChild(el('i', { class: 'probe', '--colour': `var(--${name})` })), { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
