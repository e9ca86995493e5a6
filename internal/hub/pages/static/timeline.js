// A zoomable timeline. It paints at once from the marks that it has, and then asks for those of the new view.
import { button, choice, el, fill, hideTip, hint, showTip } from './dom.js';
import { duration, figure, place } from './format.js';
import { listen } from './gestures.js';
import { lanesOf, mostLanes, nest } from './lanes.js';
import { Painter } from './painter.js';
import { change, setting } from './view.js';

/** @typedef {import('./types.js').Charts} Charts */
/** @typedef {import('./dom.js').Child} Child */
/** @typedef {import('./lanes.js').Layer} Layer */
/** @typedef {{source_id: string, origin_ns: string, left_ns: number, right_ns: number, step_ns: number}} View */
/** @typedef {Pick<Charts, 'marks' | 'sensors'> & {fixedStep?: number}} Found A saved report has one answer, at its fixed step, for every view. */

/** Up to so many processes show together. */
const together = 8;
const narrowestNS = 200, wholePixels = 2000, settleMS = 120;

export class Timeline {
  #canvas = el('canvas', { tabindex: 0, role: 'application', 'aria-label': 'Timeline. W and S zoom, and A and D pan, as do the arrow keys.' });
  #picker = el('span');
  #state = el('span', { class: 'hint', role: 'status' });
  #stepper = el('div', { class: 'controls evidence', hidden: true });
  /** @type {import('./painter.js').Scene} */
  #scene = { left: 0, right: 1, lanes: [], evidence: [], path: [], whole: { left: 0, right: 1, step: 1, marks: new Map(), sensors: [] } };
  #painter = new Painter(this.#canvas, this.#scene);
  #fetching = new AbortController();
  #source = '';
  /** Whether the lanes are those of the source. Until they are, nothing may replace its request, or its error. */
  #opened = false;
  #fixed = false;
  #timer = 0;
  #frame = 0;
  #processes;
  #get;

  element = el('div', { class: 'timeline' },
    el('div', { class: 'controls' }, this.#picker, button('Zoom in', () => this.#zoom(0.4)), button('Zoom out', () => this.#zoom(2.5)),
      button('Whole run', () => this.#look(this.#scene.whole.left, this.#scene.whole.right)), this.#state),
    this.#stepper, el('div', { class: 'lanes' }, this.#canvas), hint('Drag or press A and D to pan. The wheel, or W and S, zoom. Time counts from the first GPU op.'));

  /** @param {Charts['processes']} processes at least one @param {(view: View, signal: AbortSignal) => Promise<Found>} get @param {[number, number]} [start] the first view */
  constructor(processes, get, start) {
    this.#processes = processes;
    this.#get = get;
    listen(this.#canvas, (pixels, factor, around) => this.#zoom(factor, this.#painter.timeAt(around), pixels * this.#painter.step), event => {
      const lines = event && this.#painter.describe(event.offsetX, event.offsetY);
      if (lines) showTip(event.clientX, event.clientY, lines);
      else hideTip();
    });
    new ResizeObserver(() => this.#repaint()).observe(this.element);
    addEventListener('theme', () => {
      this.#painter.readTheme();
      this.#repaint();
    });
    const last = Math.max(...processes.map(process => process.gpu_last_ns ?? -Infinity)), asked = [setting('left'), setting('right')].map(parseFloat);
    [this.#scene.left, this.#scene.right] = asked[0] < asked[1] ? asked : start ?? (last > 0 ? [-0.02 * last, 1.02 * last] : [-Infinity, Infinity]);
    this.ready = this.#open(processes.find(process => process.source_id === setting('process'))?.source_id ?? '');
  }

  /** Shows one process, or with none as many as fit. @param {string} source */
  async #open(source) {
    const all = this.#processes, scene = this.#scene;
    this.#opened = false;
    this.#source = source || (all.length > together ? all[0].source_id : '');
    /** @type {[string, string][]} */
    const options = all.map((process, i) => [process.source_id, place(process) + (process.rank == null ? ` ${process.path?.split('/').at(-1) ?? `process ${i + 1}`}` : '')]);
    fill(this.#picker, all.length > 1 && choice('Process', all.length > together ? options : [['', 'All'], ...options], this.#source, process => {
      change({ process });
      this.#open(process);
    }));
    const shown = all.filter(process => !this.#source || process.source_id === this.#source);
    const first = Math.min(...shown.map(process => process.first_ns)), last = Math.max(...shown.map(process => process.last_ns)), margin = Math.max(narrowestNS, (last - first) / 50);
    const found = await this.#fetch(first - margin, last + margin, (last - first) / wholePixels, () => this.#open(source));
    if (!found) return;
    this.#opened = true;
    const lanes = lanesOf(found.rows, all);
    Object.assign(scene, { whole: found.layer, detail: undefined, lanes: lanes.slice(0, mostLanes) });
    if (lanes.length > mostLanes) this.element.append(hint(`These are the first ${mostLanes} of ${figure(lanes.length)} lanes.`));
    this.#deepen(found.layer);
    this.#look(scene.left, scene.right, 'unasked');
  }

  /** @param {number} left @param {number} right @param {number} step @param {() => void} retry */
  async #fetch(left, right, step, retry) {
    clearTimeout(this.#timer);
    this.#fetching.abort();
    const { signal } = (this.#fetching = new AbortController());
    const view = { source_id: this.#source, origin_ns: this.#processes[0].origin, left_ns: Math.floor(left), right_ns: Math.ceil(right), step_ns: Math.max(1, Math.floor(step)) };
    this.element.ariaBusy = 'true';
    try {
      const { marks, sensors, fixedStep } = await this.#get(view, signal);
      this.#fixed = Boolean(fixedStep);
      step = fixedStep ?? view.step_ns;
      fill(this.#state);
      return signal.aborted ? undefined : { rows: marks, layer: { left, right, step, marks: nest(marks, step), sensors } };
    } catch (error) {
      if (!signal.aborted) fill(this.#state, el('span', { class: 'error' }, error instanceof Error && error.message, button('Try again', retry)));
      return undefined;
    } finally {
      if (!signal.aborted) this.element.ariaBusy = 'false';
    }
  }

  /** Lanes grow as zooming shows deeper ops, and never shrink, which would make the view jump. @param {Layer} layer */
  #deepen(layer) {
    for (const lane of this.#scene.lanes) lane.rows = (layer.marks.get(lane.key) ?? []).reduce((rows, mark) => Math.max(rows, mark.row + 1), lane.rows);
  }

  /** @param {number} factor @param {number} [around] @param {number} [shift] */
  #zoom(factor, around = (this.#scene.left + this.#scene.right) / 2, shift = 0) {
    const { left, right } = this.#scene, scale = Math.max(factor, narrowestNS / (right - left));
    this.#look(around + (left - around) * scale + shift, around + (right - around) * scale + shift);
  }

  /** @param {number} left @param {number} right @param {'unasked'} [unasked] keeps the view out of the URL */
  #look(left, right, unasked) {
    const scene = this.#scene, { whole } = scene, width = Math.min(Math.max(right - left, narrowestNS), whole.right - whole.left);
    if (!scene.lanes.length) return;
    scene.left = Math.max(whole.left, Math.min(left, whole.right - width));
    scene.right = scene.left + width;
    if (!unasked) {
      change({ left: Math.round(scene.left), right: Math.round(scene.right) });
      this.element.dispatchEvent(new Event('look'));
    }
    this.#repaint();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#refine(), settleMS);
  }

  /** Fetches the view, with half as much again on either side, unless a layer has it already at about this detail. */
  async #refine() {
    const scene = this.#scene, { left, right, whole, detail } = scene, step = Math.max(1, this.#painter.step), margin = (right - left) / 2;
    if (!this.#opened || this.#fixed || whole.step <= 1.5 * step || detail && detail.step <= 1.5 * step && detail.left <= left && detail.right >= right) return;
    const found = await this.#fetch(left - margin, right + margin, step, () => this.#refine());
    if (!found) return;
    this.#deepen((scene.detail = found.layer));
    this.#look(scene.left, scene.right, 'unasked');
  }

  #repaint() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#scene.lanes.length && this.#painter.paint());
  }

  /** Marks the critical path, or with no rows nothing. @param {Charts['critical_path']} path */
  markPath(path) {
    this.#scene.path = path;
    this.#repaint();
  }

  /** Says something of a rule above the lanes, or without a rule nothing. @param {string} rule @param {(Child | Child[])[]} children */
  tell(rule, ...children) {
    this.#stepper.hidden = !rule;
    fill(this.#stepper, el('strong', {}, rule), ...children);
  }

  /**
   * Marks a rule's stretches, and goes to one of them.
   * @param {string} rule @param {import('./types.js').Stretch[]} stretches the longest first @param {() => void} clear @param {number} [index] without it, the view stays
   */
  async point(rule, stretches, clear, index) {
    await this.ready;
    const chosen = stretches[index ?? -1], at = index ?? -1, go = (/** @type {number} */ to) => () => this.point(rule, stretches, clear, Math.max(0, Math.min(to, stretches.length - 1)));
    Object.assign(this.#scene, { evidence: stretches, chosen });
    this.tell(rule,
      el('span', {}, !stretches.length ? 'This finding has no place on the timeline.'
        : `${chosen ? `Stretch ${at + 1}, of ${duration(chosen.length_ns)}. ` : ''}Red marks ${
          stretches.length < stretches[0].stretches ? `the ${figure(stretches.length)} longest of` : 'all'} ${figure(stretches[0].stretches)}.`),
      stretches.length > 0 && [button('Longer', go(at - 1)), button('Shorter', go(at + 1))], button('Clear', clear, { class: 'quiet' }));
    this.#repaint();
    if (!chosen) return;
    if (this.#source && this.#source !== chosen.source_id) {
      change({ process: chosen.source_id });
      await this.#open(chosen.source_id);
    }
    const context = Math.max(3 * chosen.length_ns, 50_000);
    this.#look(chosen.start_ns - context, chosen.start_ns + chosen.length_ns + context);
  }
}
