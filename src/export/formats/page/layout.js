// Where the flame graph's frames go. After a search or a pick it zooms by itself, if it must, so
// that a marked function is wide enough to be seen.
/* global callersFirst, runningFirst, widestPath, widestInvertedPath */
/* exported Layout */
"use strict";

const FRAME_MIN_PIXELS = 1.5;
/** A marked frame that is narrower than the first gets zoomed to at least the second. */
const SEEN_MIN_PIXELS = 40;
const SOUGHT_MIN_PIXELS = 160;

/**
 * @typedef {object} Box
 * @property {Frame | null} frame Without one, it stands for those that are too narrow.
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} x
 * @property {number} width
 */

/**
 * The frames along a path of functions, as far as they have samples.
 * @param {Frame} root
 * @param {number[]} path
 */
function followPath(root, path) {
  const frames = [root];
  for (const wanted of path) {
    const [next] = frames[frames.length - 1].children((fn) => fn === wanted).frames;
    if (!next) break;
    frames.push(next);
  }
  return frames;
}

class Layout {
  /** @param {View} view @param {number} width */
  constructor(view, width) {
    this.view = view;
    this.width = width;
    const { zoom, inverted, invertedZoom, seeking } = view.state;
    const [last = -1] = zoom.slice(-1);
    /** The function whose callers the inverted graph shows, or -1 if it shows every stack. */
    this.callee = inverted && view.sides.some((side) => side.functionTotal[last] > 0) ? last : -1;
    /** @type {Box[][]} */
    this.rows = [];
    const path = this.callee < 0 ? invertedZoom : [last, ...invertedZoom];
    /** The box that fills the width. */
    this.zoomed = this.place(followPath(this.makeRoot(), inverted ? path : zoom));
    /** The box that should be in view. */
    this.target = (seeking && view.marked && this.seek(view.marked)) || this.zoomed;
  }

  makeRoot() {
    const { tree, sides, state } = this.view;
    return state.inverted ? runningFirst(tree, sides, this.callee) : callersFirst(tree, sides);
  }

  /**
   * Fills the rows, and returns the box of the last frame.
   * @param {Frame[]} frames From the root to the one that fills the width.
   */
  place(frames) {
    /** @type {Box | null} */
    let parent = null;
    this.rows = frames.map((frame, depth) => {
      return [(parent = { frame, parent, depth, x: 0, width: this.width })];
    });
    const last = frames.length - 1;
    for (let depth = last; this.rows[depth].length > 0; depth++) {
      /** @type {Box[]} */
      const row = [];
      for (const box of this.rows[depth]) this.placeChildren(box, frames[last].size, row);
      this.rows.push(row);
    }
    return this.rows[last][0];
  }

  /** @param {Box} parent @param {number} fullSize What fills the width. @param {Box[]} row */
  placeChildren(parent, fullSize, row) {
    if (!parent.frame) return;
    const scale = this.width / fullSize;
    const { frames, rest } = parent.frame.children((_, size) => size * scale >= FRAME_MIN_PIXELS);
    const depth = parent.depth + 1;
    let x = parent.x;
    for (const frame of frames.sort((a, b) => b.size - a.size || a.fn - b.fn)) {
      row.push({ frame, parent, depth, x, width: frame.size * scale });
      x += frame.size * scale;
    }
    const width = rest * scale;
    if (width >= FRAME_MIN_PIXELS) row.push({ frame: null, parent, depth, x, width });
  }

  /** @param {Uint8Array} marked */
  widestBox(marked) {
    const boxes = this.rows.flat().filter(({ frame }) => frame && marked[frame.fn]);
    return boxes.reduce((best, box) => (box.width > best.width ? box : best), boxes[0]) || null;
  }

  /**
   * The path to a marked function. If no caller of `callee` is one, that gives way.
   * @param {Uint8Array} marked
   */
  findPath(marked) {
    const { tree, sides, state } = this.view;
    if (!state.inverted) return widestPath(tree, sides, marked);
    const amongCallers = widestInvertedPath(tree, sides, marked, this.callee);
    if (amongCallers.length > 0) return amongCallers;
    const anywhere = widestInvertedPath(tree, sides, marked, -1);
    if (anywhere.length > 0) this.callee = -1;
    return anywhere;
  }

  /**
   * Zooms no further than it takes to show a marked function, and returns its box.
   * @param {Uint8Array} marked
   */
  seek(marked) {
    const shown = this.widestBox(marked);
    if (shown && shown.width >= SEEN_MIN_PIXELS) return shown;
    const path = this.findPath(marked);
    if (path.length === 0) return null;
    const frames = followPath(this.makeRoot(), path);
    const fullSize = frames[frames.length - 1].size * Math.max(1, this.width / SOUGHT_MIN_PIXELS);
    this.zoomed = this.place(frames.slice(0, frames.findIndex(({ size }) => size <= fullSize) + 1));
    return this.widestBox(marked);
  }

  /**
   * The changes of the State that make a box fill the width.
   * @param {Box} target
   * @returns {Partial<State>}
   */
  zoomOn(target) {
    const path = [];
    for (let box = target; box.parent; box = box.parent) if (box.frame) path.unshift(box.frame.fn);
    if (!this.view.state.inverted) return { zoom: path };
    if (this.callee < 0 || path.length === 0) return { zoom: [], invertedZoom: path };
    return { invertedZoom: path.slice(1) };
  }

  /**
   * The box that an arrow key leads to. Down leads to the widest child.
   * @param {Box} box
   * @param {string} key
   * @returns {Box | null | undefined}
   */
  neighbour(box, key) {
    if (key === "ArrowUp") return box.parent;
    if (key === "ArrowDown") return this.rows[box.depth + 1].find(({ parent }) => parent === box);
    const row = this.rows[box.depth];
    return row[row.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
  }
}
