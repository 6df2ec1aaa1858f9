// The flame graph's frames, from the callers down or from the running functions up. Frames are
// made only when they are wide enough to be drawn, so no inverted tree is ever built whole.
/* exported callersFirst, runningFirst */
"use strict";

/**
 * @typedef {object} Frame
 * @property {number} fn Its function, or -1 in the root.
 * @property {number[]} values One for each side.
 * @property {number} size Their sum, which gives its width.
 * @property {(wanted: FrameTest) => {frames: Frame[], rest: number}} children
 *   Those that are wanted, and the size of the others.
 */

/** @typedef {(fn: number, size: number) => boolean} FrameTest */

/** @param {number[]} values */
function sumOf(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

/**
 * @param {CallTree} tree
 * @param {Side[]} sides
 * @returns {Frame}
 */
function callersFirst(tree, sides, node = 0) {
  /** @param {FrameTest} wanted */
  function children(wanted) {
    const frames = [];
    let rest = 0;
    for (let child = tree.firstChildren[node]; child !== 0; child = tree.nextSiblings[child]) {
      let size = 0;
      for (const side of sides) size += side.nodeTotal[child];
      if (size > 0 && wanted(tree.functions[child], size)) {
        frames.push(callersFirst(tree, sides, child));
      } else {
        rest += size;
      }
    }
    return { frames, rest };
  }
  const values = sides.map((side) => side.nodeTotal[node]);
  return { fn: tree.functions[node], values, size: sumOf(values), children };
}

/**
 * @param {CallTree} tree
 * @param {Side[]} sides
 * @returns {Frame}
 */
function runningFirst(tree, sides) {
  /** @type {number[]} The nodes at which stacks end. A stack is a position in this list. */
  const leaves = [];
  const [first, last] = [sides[0].nodeOwn, sides[sides.length - 1].nodeOwn];
  for (let node = 1; node < tree.size; node++) if (first[node] + last[node] > 0) leaves.push(node);
  const owns = sides.map((side) => leaves.map((leaf) => side.nodeOwn[leaf]));
  const stackSizes = owns.reduce((sums, own) => sums.map((sum, stack) => sum + own[stack]));

  // Room for grouping by function, which is wiped after each use.
  const sizes = new Float64Array(tree.names.length);
  const groupOf = new Int32Array(tree.names.length).fill(-1);

  /** @param {number[]} stacks @param {number[]} nodes @param {FrameTest} wanted */
  function group(stacks, nodes, wanted) {
    const met = [];
    for (let i = 0; i < nodes.length; i++) {
      const fn = tree.functions[nodes[i]];
      if (fn < 0) continue;
      if (sizes[fn] === 0) met.push(fn);
      sizes[fn] += stackSizes[stacks[i]];
    }
    /** @type {{fn: number, stacks: number[], nodes: number[]}[]} */
    const groups = [];
    let rest = 0;
    for (const fn of met) {
      if (wanted(fn, sizes[fn])) groupOf[fn] = groups.push({ fn, stacks: [], nodes: [] }) - 1;
      else rest += sizes[fn];
      sizes[fn] = 0;
    }
    for (let i = 0; i < nodes.length; i++) {
      const fn = tree.functions[nodes[i]];
      if (fn < 0 || groupOf[fn] < 0) continue;
      groups[groupOf[fn]].stacks.push(stacks[i]);
      groups[groupOf[fn]].nodes.push(tree.parents[nodes[i]]);
    }
    for (const found of groups) groupOf[found.fn] = -1;
    return { frames: groups.map((found) => frame(found.fn, found.stacks, found.nodes)), rest };
  }

  /**
   * @param {number} fn
   * @param {number[]} stacks Those that pass through the frame.
   * @param {number[]} nodes Where each goes next.
   * @returns {Frame}
   */
  function frame(fn, stacks, nodes) {
    const values = owns.map((own) => stacks.reduce((sum, stack) => sum + own[stack], 0));
    return { fn, values, size: sumOf(values), children: (wanted) => group(stacks, nodes, wanted) };
  }

  return frame(-1, leaves.map((_, stack) => stack), leaves.map((leaf) => tree.ends[leaf]));
}
