// The flame graph's frames, from the callers down or from the running functions up. Frames are
// made only when they are wide enough to be drawn, so no inverted tree is ever built whole.
/* exported callersFirst, runningFirst, widestPath, widestInvertedPath */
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
 * By node: where the inverted graph starts a stack that ends there, or 0 if it leaves it out.
 * @param {CallTree} tree
 * @param {number} callee Stacks start at its innermost call or, with -1, at their own function.
 */
function invertedStarts({ size, functions, parents, ends }, callee) {
  if (callee < 0) return ends;
  const starts = new Int32Array(size);
  for (let node = 1; node < size; node++) {
    starts[node] = functions[node] === callee ? node : starts[parents[node]];
  }
  return starts;
}

/**
 * @param {CallTree} tree
 * @param {Side[]} sides
 * @param {number} callee As in invertedStarts().
 * @returns {Frame}
 */
function runningFirst(tree, sides, callee) {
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

  const starts = invertedStarts(tree, callee);
  return frame(-1, leaves.map((_, stack) => stack), leaves.map((leaf) => starts[leaf]));
}

/**
 * The node with the greatest sum of the sides' values among those that pass a test, or 0.
 * @param {Float64Array[]} values
 * @param {(node: number) => number} test
 */
function heaviestNode(values, test) {
  const [first, second] = values;
  let [heaviest, most] = [0, 0];
  for (let node = 1; node < first.length; node++) {
    const size = first[node] + (second ? second[node] : 0);
    if (size > most && test(node)) [heaviest, most] = [node, size];
  }
  return heaviest;
}

/**
 * The functions of a node and of its callers, the innermost first.
 * @param {CallTree} tree
 * @param {number} node
 */
function stackOf(tree, node) {
  const stack = [];
  for (; node > 0; node = tree.parents[node]) stack.push(tree.functions[node]);
  return stack;
}

/**
 * The functions that lead to the widest frame of a marked one. Empty if there is none.
 * @param {CallTree} tree
 * @param {Side[]} sides
 * @param {Uint8Array} marked
 */
function widestPath(tree, sides, marked) {
  const totals = sides.map((side) => side.nodeTotal);
  return stackOf(tree, heaviestNode(totals, (node) => marked[tree.functions[node]])).reverse();
}

/**
 * The same in the inverted graph, along the heaviest stack that holds a marked function.
 * @param {CallTree} tree
 * @param {Side[]} sides
 * @param {Uint8Array} marked
 * @param {number} callee As in invertedStarts().
 */
function widestInvertedPath(tree, sides, marked, callee) {
  const starts = invertedStarts(tree, callee);
  const holds = new Uint8Array(tree.size);
  for (let node = 1; node < tree.size; node++) {
    holds[node] = holds[tree.parents[node]] | marked[tree.functions[node]];
  }
  const leaf = heaviestNode(sides.map((side) => side.nodeOwn), (node) => holds[starts[node]]);
  const stack = stackOf(tree, starts[leaf]);
  return stack.slice(0, stack.findIndex((fn) => marked[fn]) + 1);
}
