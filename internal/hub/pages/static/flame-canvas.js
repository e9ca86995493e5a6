// Draws a tree of calls, the outermost on top, and lets the pointer and the keys move through it.
import { fileAndLine, sourceText } from './code.js';
import { el, hideTip, showTip } from './dom.js';
import { resolve } from './theme.js';

/** @typedef {import('./call-tree.js').Call} Call */
/** @typedef {import('./types.js').Frame} Frame */
/** @typedef {{call: Call, left: number, width: number}} Box In pixels. */

const rowPixels = 22, narrowestPixels = 1, narrowestLabelPixels = 24;

/** @param {Frame | undefined} frame @returns {string} */
function labelOf(frame) {
  if (!frame?.file) return frame?.function ?? 'All';
  const file = frame.file.slice(frame.file.lastIndexOf('/') + 1);
  return frame.kind === 'own' && !frame.first_line ? `${fileAndLine(frame, file)}  ${sourceText(frame) || frame.function}` : `${frame.function}  ${file}`;
}

export class FlameCanvas {
  #canvas = el('canvas', { tabindex: 0, role: 'application', 'aria-label': 'Flame graph. The arrow keys move between frames, Enter zooms in, and Escape zooms out.' });
  /** Has the height of all rows. The canvas covers only those that are scrolled into view. */
  #sheet = el('div', {}, this.#canvas);
  element = el('div', { class: 'flames' }, this.#sheet);
  /** By depth, from the left. @type {Box[][]} */
  #rows = [];
  /** @type {Call | undefined} */
  #zoomed;
  /** The call that the pointer or the keys are on. @type {Call | undefined} */
  #cursor;
  /** @type {Set<Frame> | undefined} */
  #matches;
  /** @type {Record<string, string>} */
  #colours = {};
  #describe;
  #zoom;

  /** @param {(call: Call) => import('./dom.js').Child[]} describe gives a tooltip's lines @param {(call: Call) => void} zoom is asked to zoom to a call */
  constructor(describe, zoom) {
    this.#describe = describe;
    this.#zoom = zoom;
    const canvas = this.#canvas;
    canvas.addEventListener('pointermove', event => this.#point(this.#callAt(event), event.clientX, event.clientY));
    for (const type of ['pointerleave', 'blur']) canvas.addEventListener(type, () => this.#point(undefined, 0, 0));
    canvas.addEventListener('click', event => {
      const call = this.#callAt(event);
      if (call) zoom(call);
    });
    canvas.addEventListener('keydown', event => this.#press(event));
    this.element.addEventListener('scroll', () => this.#paint());
    // The canvas is resized in the next frame, because that changes the size which is being observed.
    new ResizeObserver(() => requestAnimationFrame(() => this.#layOut())).observe(this.element);
    addEventListener('theme', () => {
      this.#colours = {};
      this.#paint();
    });
  }

  /** @param {Call} zoomed fills the width, below its callers @param {Set<Frame>} [matches] stand out */
  show(zoomed, matches) {
    const moved = zoomed !== this.#zoomed;
    this.#zoomed = zoomed;
    this.#matches = matches;
    this.#layOut();
    if (moved) this.element.scrollTop = zoomed.depth * rowPixels - this.element.clientHeight / 3;
  }

  #layOut() {
    const zoomed = this.#zoomed, width = this.element.clientWidth;
    if (!zoomed || !width) return;
    this.#rows = [];
    for (let call = zoomed.parent; call; call = call.parent) this.#rows[call.depth] = [{ call, left: 0, width }];
    for (let row = [{ call: zoomed, left: 0, width }]; row.length; row = row.flatMap(box => this.#boxesBelow(box))) this.#rows.push(row);
    this.#sheet.style.height = `${this.#rows.length * rowPixels}px`;
    this.#paint();
  }

  /** @param {Box} box @returns {Box[]} */
  #boxesBelow({ call, left, width }) {
    const scale = width / call.ns;
    return call.children.filter(child => child.ns * scale >= narrowestPixels).map(child => {
      const box = { call: child, left, width: child.ns * scale };
      left += box.width;
      return box;
    });
  }

  /** @param {string} name @returns {string} */
  #colour(name) {
    return this.#colours[name] ??= resolve(name);
  }

  #paint() {
    const canvas = this.#canvas, { clientWidth: width, clientHeight: height, scrollTop } = this.element, pen = canvas.getContext('2d');
    if (!pen || !width) return;
    Object.assign(canvas, { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) });
    canvas.style.height = `${height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = 'middle';
    const { fontFamily } = getComputedStyle(canvas);
    for (const box of this.#rows.slice(Math.floor(scrollTop / rowPixels), Math.ceil((scrollTop + height) / rowPixels)).flat()) {
      this.#paintBox(pen, box, box.call.depth * rowPixels - scrollTop, fontFamily);
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {Box} box @param {number} top @param {string} font */
  #paintBox(pen, { call, left, width }, top, font) {
    const { frame } = call, matched = frame && this.#matches?.has(frame), isCaller = call.depth < (this.#zoomed?.depth ?? 0);
    pen.globalAlpha = !matched && (this.#matches || isCaller) ? 0.5 : 1;
    pen.fillStyle = this.#colour(matched ? 'frame-match' : `frame-${frame?.kind ?? 'library'}`);
    pen.fillRect(left, top, Math.max(width - 1, 0.6), rowPixels - 1);
    pen.globalAlpha = 1;
    if (call === this.#cursor) {
      Object.assign(pen, { strokeStyle: this.#colour('text'), lineWidth: 2 });
      pen.strokeRect(left + 1, top + 1, Math.max(width - 3, 0), rowPixels - 3);
    }
    if (width < narrowestLabelPixels) return;
    pen.save();
    pen.beginPath();
    pen.rect(left, top, width - 4, rowPixels);
    pen.clip();
    Object.assign(pen, { font: `${frame?.kind === 'own' ? 650 : 400} 12px ${font}`, fillStyle: this.#colour('text') });
    pen.fillText(labelOf(frame).slice(0, width / 3), left + 4, top + rowPixels / 2);
    pen.restore();
  }

  /** @param {MouseEvent} event @returns {Call | undefined} */
  #callAt({ clientX, clientY }) {
    const { left, top } = this.#sheet.getBoundingClientRect(), x = clientX - left;
    return this.#rows[Math.floor((clientY - top) / rowPixels)]?.find(box => box.left <= x && x < box.left + box.width)?.call;
  }

  /** Outlines a call, and shows its tooltip at a point of the window. @param {Call | undefined} call @param {number} x @param {number} y */
  #point(call, x, y) {
    if (call) showTip(x, y, this.#describe(call));
    else hideTip();
    if (call === this.#cursor) return;
    this.#cursor = call;
    this.#paint();
  }

  /** @param {Call | undefined} call @returns {Box | undefined} */
  #boxOf(call) {
    return call && this.#rows[call.depth]?.find(box => box.call === call);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const box = this.#boxOf(this.#cursor) ?? this.#boxOf(this.#zoomed);
    if (!box || event.altKey || event.ctrlKey || event.metaKey) return;
    const { call } = box, row = this.#rows[call.depth], at = row.indexOf(box);
    /** @type {Record<string, Call | undefined>} */
    const targets = {
      ArrowUp: call.parent, ArrowDown: call.children[0], ArrowLeft: row[at - 1]?.call, ArrowRight: row[at + 1]?.call, Enter: call, Escape: this.#zoomed?.parent,
    };
    if (!Object.hasOwn(targets, event.key)) return;
    event.preventDefault();
    const target = targets[event.key];
    if (target && !event.key.startsWith('Arrow')) this.#zoom(target);
    this.#pointWithKeys(this.#boxOf(target) ?? box);
  }

  /** @param {Box} box */
  #pointWithKeys({ call, left }) {
    const { element } = this, y = call.depth * rowPixels;
    element.scrollTop = Math.min(y, Math.max(element.scrollTop, y + rowPixels - element.clientHeight));
    const sheet = this.#sheet.getBoundingClientRect();
    this.#point(call, sheet.left + left, sheet.top + y + rowPixels / 2);
  }
}
