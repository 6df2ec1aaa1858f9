// The flame graph's colours and their meanings. They are pale, so labels are dark in both themes.
/* global Kind, isListed */
/* exported changeColour, kindColour, legendOf, originOf */
"use strict";

/**
 * By Kind: name, hue, saturation and lightness.
 * @type {[string, number, number, number][]}
 */
const KIND_STYLES = [
  ["user code", 26, 88, 71],
  ["inlined", 46, 85, 71],
  ["kernel", 205, 62, 75],
  ["script or JIT", 125, 42, 71],
  ["no name", 25, 14, 76],
  ["program", 225, 16, 82],
  ["callers unknown", 0, 0, 88],
  ["frames left out", 0, 0, 88],
  ["kind of wait", 350, 80, 76],
  ["waited on", 350, 70, 87],
];

/** @param {number} kind @param {string} name It varies the shade, the same on every page. */
function kindColour(kind, name) {
  let hash = 0;
  for (const letter of name.slice(0, 64)) hash = (hash * 31 + letter.charCodeAt(0)) % 1009;
  const [, hue, saturation, lightness] = KIND_STYLES[kind];
  const [turn, lift] = name ? [(hash % 7) - 3, (hash % 9) - 4] : [0, 0];
  return `hsl(${hue + turn}, ${saturation}%, ${lightness + lift}%)`;
}

/** @param {number} change From View.changeOf(). */
function changeColour(change) {
  if (change === 0) return "hsl(220, 8%, 85%)";
  return `hsl(${change > 0 ? 6 : 212}, 85%, ${88 - 22 * Math.abs(change)}%)`;
}

/**
 * The colours in use, each with its meaning.
 * @param {View} view
 */
function legendOf(view) {
  if (view.isDifference) {
    return [[changeColour(0.9), "more"], [changeColour(-0.9), "less"], [changeColour(0), "noise"]];
  }
  const absent = view.event.waiting ? [] : [Kind.wait, Kind.target];
  const kinds = [...new Set(view.tree.kinds)]
    .filter((kind) => isListed(kind) && !absent.includes(kind)).sort();
  return kinds.map((kind) => [kindColour(kind, ""), KIND_STYLES[kind][0]]);
}

/**
 * A function's module and Kind.
 * @param {CallTree} tree
 * @param {number} fn
 */
function originOf({ modules, kinds }, fn) {
  return [modules[fn], KIND_STYLES[kinds[fn]][0]].filter(Boolean).join(", ");
}
