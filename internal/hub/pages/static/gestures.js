// Moves a timeline by drag, wheel and keys.
import { gutter } from './painter.js';

/** Each frame, a key that is held pans by so many pixels, and zooms by a factor. @type {Record<string, [number, number]>} */
const keys = { KeyA: [-14, 1], KeyD: [14, 1], KeyW: [0, 0.94], KeyS: [0, 1 / 0.94], ArrowLeft: [-14, 1], ArrowRight: [14, 1], ArrowUp: [0, 0.94], ArrowDown: [0, 1 / 0.94] };

/**
 * @param {HTMLCanvasElement} canvas
 * @param {(pixels: number, factor: number, around: number) => void} move pans to the right, and widens the view around a pixel
 * @param {(event?: PointerEvent) => void} point is told where the pointer rests, or that it does not
 */
export function listen(canvas, move, point) {
  /** @type {number | undefined} */
  let pointer;
  /** @type {Set<string>} */
  const held = new Set();
  let ticking = false;

  canvas.addEventListener('pointerdown', event => event.button === 0 && canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener('pointermove', event => {
    const dragged = canvas.hasPointerCapture(event.pointerId);
    if (dragged) move((pointer ?? event.offsetX) - event.offsetX, 1, 0);
    point(dragged ? undefined : event);
    pointer = event.offsetX;
  });
  canvas.addEventListener('pointerleave', () => point(void (pointer = undefined)));
  canvas.addEventListener('wheel', event => {
    if (event.offsetX < gutter) return; // over the titles, the page scrolls
    event.preventDefault();
    const scale = event.deltaMode ? 30 : 1;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) move(scale * event.deltaX, 1, 0);
    else move(0, 1.002 ** (scale * event.deltaY * (event.ctrlKey ? 5 : 1)), event.offsetX);
    point();
  }, { passive: false });

  /** @param {string} code */
  const press = code => move(...keys[code], pointer ?? (gutter + canvas.clientWidth) / 2);
  function tick() {
    held.forEach(press);
    if ((ticking = held.size > 0)) requestAnimationFrame(tick);
  }
  addEventListener('keydown', event => {
    const typing = event.target instanceof Element && event.target.matches('input, select, textarea');
    if (!keys[event.code] || typing || event.ctrlKey || event.metaKey || event.altKey || !canvas.isConnected || event.code.startsWith('Arrow') && event.target !== canvas) return;
    event.preventDefault();
    point();
    if (!event.repeat) press(event.code);
    held.add(event.code);
    if (!ticking) ticking = Boolean(requestAnimationFrame(tick));
  });
  addEventListener('keyup', event => held.delete(event.code));
  addEventListener('blur', () => held.clear());
}
