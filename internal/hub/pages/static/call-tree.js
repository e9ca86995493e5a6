// A profile as a tree of calls. A node's children are found only when they are asked for, so a large profile costs little.

/** @typedef {import('./types.js').Profile} Profile */
/** @typedef {import('./types.js').Frame} Frame */
/** @typedef {'gpu_ns' | 'idle_ns' | 'host_ns'} Measure */
/** @typedef {{frames: Frame[], ns: number}} Stack */

/** Gives the profile that a saved report holds as a tree. @param {import('./types.js').SavedProfile} saved @returns {Profile} */
export function savedProfile({ sampled, frames, nodes, rest, cut }) {
  const stacks = [[-1, -1, ...rest], ...nodes].filter(([, , gpu, idle, host]) => gpu || idle || host).map(node => {
    /** @type {number[]} */
    const path = [];
    for (let at = node; at && at[1] >= 0; at = nodes[at[0]]) path.push(at[1]);
    return { frames: path.reverse(), gpu_ns: node[2], idle_ns: node[3], host_ns: node[4] };
  });
  return { sampled, frames, stacks, cut };
}

/** Drops a stack's library frames, except the one that the user's innermost line called. @param {Frame[]} frames @returns {Frame[]} */
function withoutLibraries(frames) {
  const own = frames.findLastIndex(frame => frame.kind === 'own'), called = frames.findIndex((frame, i) => i > own && frame.kind === 'library');
  return frames.filter((frame, i) => frame.kind !== 'library' || i === called);
}

/** One step of FNV-1a. @param {number} hash @param {number} value @returns {number} */
const mix = (hash, value) => Math.imul(hash ^ value, 0x01000193) >>> 0;

/** @type {WeakMap<Frame, number>} */
const hashes = new WeakMap();

/** @param {Frame} frame @returns {number} */
function hashOf(frame) {
  let hash = hashes.get(frame);
  if (hash == null) hashes.set(frame, hash = [...`${frame.file}:${frame.line} ${frame.function}`].reduce((sum, letter) => mix(sum, letter.charCodeAt(0)), 0x811c9dc5));
  return hash;
}

/** All stacks that begin with the same frames. */
export class Call {
  /** @type {Call[] | undefined} */
  #children;

  /** @param {Stack[]} stacks @param {Call} [parent] @param {Frame} [frame] the root has none */
  constructor(stacks, parent, frame) {
    this.stacks = stacks;
    this.parent = parent;
    this.frame = frame;
    this.ns = stacks.reduce((ns, stack) => ns + stack.ns, 0);
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** Is the same in every profile that has these frames, and so can name the call in a URL. @type {number} */
    this.id = parent && frame ? mix(parent.id, hashOf(frame)) : 0;
  }

  /** @param {Profile} profile @param {Measure} measure @param {boolean} folded @returns {Call} */
  static root(profile, measure, folded) {
    return new Call(profile.stacks.filter(stack => stack[measure] > 0).map(stack => {
      const frames = stack.frames.map(index => profile.frames[index]);
      return { frames: folded ? withoutLibraries(frames) : frames, ns: stack[measure] };
    }));
  }

  /** The largest comes first. @returns {Call[]} */
  get children() {
    this.#children ??= [...Map.groupBy(this.stacks.filter(stack => stack.frames.length > this.depth), stack => stack.frames[this.depth])]
      .map(([frame, stacks]) => new Call(stacks, this, frame)).sort((a, b) => b.ns - a.ns);
    return this.#children;
  }

  /** Gives the descendant that a stack reaches at a depth. @param {Stack} stack @param {number} depth @returns {Call | undefined} */
  #along(stack, depth) {
    /** @type {Call | undefined} */
    let call = this;
    for (const frame of stack.frames.slice(this.depth, depth)) call = call?.children.find(child => child.frame === frame);
    return call;
  }

  /** Gives the descendant with an id. @param {number} id @returns {Call | undefined} */
  find(id) {
    for (const stack of this.stacks) {
      for (let depth = this.depth, hash = this.id; depth < stack.frames.length; depth++) {
        if ((hash = mix(hash, hashOf(stack.frames[depth]))) === id) return this.#along(stack, depth + 1);
      }
    }
    return undefined;
  }

  /** Gives the time of the stacks that have one of some frames, and the first such frame of the largest. @param {Set<Frame>} frames @returns {{ns: number, largest?: Call}} */
  search(frames) {
    const found = this.stacks.filter(stack => stack.frames.some(frame => frames.has(frame)));
    if (!found.length) return { ns: 0 };
    const largest = found.reduce((a, b) => (b.ns > a.ns ? b : a));
    return { ns: found.reduce((ns, stack) => ns + stack.ns, 0), largest: this.#along(largest, largest.frames.findIndex(frame => frames.has(frame)) + 1) };
  }
}
