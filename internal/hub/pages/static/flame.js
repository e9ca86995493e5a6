// The flame graph's card: which time it shows, of which range, and its zoom and search.
import { Call } from './call-tree.js';
import { fileAndLine, sourceText } from './code.js';
import { button, card, choice, el, failure, fill, hint, legend, toggle } from './dom.js';
import { FlameCanvas } from './flame-canvas.js';
import { duration, percent } from './format.js';
import { change, setting } from './view.js';

/** @typedef {import('./types.js').Profile} Profile */
/** @typedef {import('./types.js').Frame} Frame */
/** @typedef {import('./dom.js').Child} Child */
/** @typedef {[leftNS: number, rightNS: number]} Range Counts from the first GPU op. */
/** @typedef {(range: Range | undefined, signal: AbortSignal) => Promise<Profile>} GetProfile Without a range, it gives the profile of the whole report. */

/** By the value of the setting "flame". @type {Record<string, {measure: import('./call-tree.js').Measure, words: string}>} */
const measures = { gpu: { measure: 'gpu_ns', words: 'GPU time' }, idle: { measure: 'idle_ns', words: 'GPU idle time' }, host: { measure: 'host_ns', words: 'host time' } };
const measureName = () => (Object.hasOwn(measures, setting('flame')) ? setting('flame') : 'gpu');

const kinds = { own: 'Your code', library: 'Libraries', range: 'Ranges and operators', gpu: 'Kernels and copies' };

/** The timeline must rest for so long before the hub is asked for its range. */
const settleMS = 400;

/** A tooltip shows so many characters of a name. Those of kernels can have thousands. */
const longestName = 300;

const howToGetStacks = 'This run has no call stacks. To see your own lines here, record it with `gpudyno run`, or with `torch.profiler.profile(with_stack=True)`.';

/** @param {Frame} frame @returns {boolean} */
const isCode = frame => frame.kind === 'own' || frame.kind === 'library';

/** Gives the range that the user has moved the timeline to. @returns {Range | undefined} */
function timelineRange() {
  const left = Math.max(0, Math.floor(parseFloat(setting('left')))), right = Math.ceil(parseFloat(setting('right')));
  return left < right && Number.isSafeInteger(right) ? [left, right] : undefined;
}

export class FlameGraph {
  #canvas = new FlameCanvas(call => this.#describe(call), call => this.#zoomTo(call));
  #body = el('div', { class: 'stack' }, el('p', { class: 'loading' }, 'Loading…'));
  #trouble = el('div', { hidden: true });
  #summary = el('p', { class: 'flame-summary' });
  #found = el('span', { class: 'hint', role: 'status' });
  #notes = el('div');
  #reset = button('Reset zoom', () => this.#root && this.#zoomTo(this.#root));
  /** The profile of the whole report. @type {Profile | undefined} */
  #whole;
  /** @type {{profile: Profile, range?: Range} | undefined} */
  #shown;
  /** @type {Call | undefined} */
  #root;
  /** @type {Call | undefined} */
  #largestMatch;
  #fetching = new AbortController();
  #timer = 0;
  #get;
  #canFollow;
  element = card('Flame graph', this.#trouble, this.#body);

  /** @param {GetProfile} get @param {HTMLElement} [timeline] whose range to follow. A saved report has only one profile. */
  constructor(get, timeline) {
    this.#get = get;
    this.#canFollow = Boolean(timeline);
    this.element.classList.add('flame');
    timeline?.addEventListener('look', () => {
      if (setting('follow') === 'no' || !this.#canvas.element.isConnected) return;
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#load(), settleMS);
    });
    this.#load();
  }

  /** @returns {Promise<void>} */
  async #load() {
    this.#fetching.abort();
    const { signal } = (this.#fetching = new AbortController());
    this.element.ariaBusy = 'true';
    this.#trouble.hidden = true;
    try {
      const whole = this.#whole ?? await this.#get(undefined, signal);
      if (!this.#whole) this.#setUp(this.#whole = whole);
      if (whole.frames.some(frame => frame.kind !== 'gpu')) {
        const range = this.#canFollow && setting('follow') !== 'no' ? timelineRange() : undefined;
        const profile = range ? await this.#get(range, signal) : whole;
        if (signal.aborted) return;
        this.#shown = { profile, range };
        this.#build();
      }
    } catch (error) {
      if (signal.aborted) return;
      fill(this.#trouble, failure(error, () => this.#load())).hidden = false;
      if (!this.#whole) fill(this.#body);
    }
    this.element.ariaBusy = 'false';
  }

  /** Makes the controls that suit a run's profile. @param {Profile} profile */
  #setUp({ frames }) {
    const present = Object.entries(kinds).filter(([kind]) => frames.some(frame => frame.kind === kind));
    if (present.every(([kind]) => kind === 'gpu')) {
      fill(this.#body, hint(howToGetStacks));
      return;
    }
    const search = el('input', { type: 'search', 'aria-label': 'Find frames', placeholder: 'Find a function, file or text', value: setting('find') });
    search.addEventListener('input', () => {
      change({ find: search.value });
      this.#draw();
    });
    search.addEventListener('keydown', ({ key }) => key === 'Enter' && this.#largestMatch && this.#zoomTo(this.#largestMatch));
    /** @param {import('./view.js').Settings} settings */
    const rebuild = settings => {
      change(settings);
      this.#build();
    };
    fill(this.#body,
      el('div', { class: 'controls' },
        choice('Show', Object.entries(measures).map(([name, { words }]) => [name, words[0].toUpperCase() + words.slice(1)]), measureName(), name => rebuild({ flame: name === 'gpu' ? '' : name })),
        present.some(([kind]) => kind === 'library') && toggle('Fold library frames', setting('libraries') !== 'yes', folded => rebuild({ libraries: folded ? '' : 'yes' })),
        this.#canFollow && toggle('Follow the timeline', setting('follow') !== 'no', follow => {
          change({ follow: follow ? '' : 'no' });
          this.#load();
        }), search, this.#reset, this.#found),
      this.#summary, this.#canvas.element, legend(present.map(([kind, words]) => [words, `var(--frame-${kind})`])), this.#notes);
  }

  #build() {
    if (!this.#shown || !this.#whole) return;
    const { profile } = this.#shown;
    this.#root = Call.root(profile, measures[measureName()].measure, setting('libraries') !== 'yes');
    fill(this.#notes,
      !this.#whole.frames.some(isCode) && hint(howToGetStacks),
      profile.sampled && hint('The stacks are samples, so the times are estimates.'),
      profile.cut && hint('This file leaves out the smallest frames, and counts their time as their callers’. The run’s page on the hub has all.'),
      hint('Each frame is below its caller, and as wide as its time. Click a frame to zoom, or use the arrow keys, Enter and Escape.'));
    this.#draw();
  }

  /** @param {Call} call */
  #zoomTo(call) {
    change({ zoom: call.parent ? call.id.toString(36) : '' });
    this.#draw();
  }

  #draw() {
    const root = this.#root;
    if (!root || !this.#shown) return;
    const { profile, range } = this.#shown, { words } = measures[measureName()];
    const zoomed = setting('zoom') && root.find(parseInt(setting('zoom'), 36)) || root;
    const within = range ? `between ${duration(range[0])} and ${duration(range[1])} of the timeline` : 'in the report';
    fill(this.#summary, root.ns ? `${this.#time(root)} of ${words} ${within}.` : `There is no ${words} with a stack ${within}.`,
      zoomed.frame && [' Zoomed to ', el('code', {}, this.#describe(zoomed).slice(0, -1).filter(Boolean).join('  ')), `: ${this.#time(zoomed)}, ${percent(100 * zoomed.ns / root.ns)}.`]);
    this.#reset.hidden = zoomed === root;
    this.#canvas.element.hidden = !root.ns;
    this.#canvas.show(zoomed, this.#search(root, profile));
  }

  /** Says how much time the search finds, and gives the frames that match. @param {Call} root @param {Profile} profile @returns {Set<Frame> | undefined} */
  #search(root, profile) {
    const text = setting('find').trim().toLowerCase();
    this.#largestMatch = undefined;
    fill(this.#found);
    if (!text) return undefined;
    const matches = new Set(profile.frames.filter(frame => `${frame.function} ${fileAndLine(frame)} ${frame.text ?? ''}`.toLowerCase().includes(text)));
    const { ns, largest } = root.search(matches), mayBeFolded = setting('libraries') !== 'yes' && [...matches].some(frame => frame.kind === 'library');
    this.#largestMatch = largest;
    fill(this.#found, ns ? `Matches have ${percent(100 * ns / root.ns)} of the time. Enter zooms to one.` : 'No frame of this graph matches.', mayBeFolded && ' Folded frames are not counted.');
    return matches;
  }

  /** @param {Call} call @returns {string} */
  #time({ ns }) {
    return `${this.#shown?.profile.sampled ? '≈ ' : ''}${duration(ns)}`;
  }

  /** The last line is the time. @param {Call} call @returns {(string | false)[]} */
  #describe(call) {
    const { frame } = call, time = `${this.#time(call)}, ${percent(100 * call.ns / (this.#root?.ns ?? call.ns))} of the ${measures[measureName()].words}`;
    if (!frame) return ['All', time];
    const name = frame.function.length > longestName ? `${frame.function.slice(0, longestName)}…` : frame.function;
    return [name, frame.file !== '' && (frame.first_line ? `begins at ${fileAndLine(frame)}` : fileAndLine(frame)), sourceText(frame) || false, time];
  }
}
