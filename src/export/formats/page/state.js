// Everything that a reader can choose. The page is drawn from its data and one State, the address
// mirrors that State, and View.change() is the only way to another.
/* exported firstState, changedFields */
"use strict";

/** @typedef {[number, number]} TimeRange Its start and end, in milliseconds since 1970. */

/**
 * @typedef {object} State
 * @property {string} event Its name. Waiting is an event too, so this tells it from CPU time.
 * @property {ProcessChoice | null} process
 * @property {(TimeRange | null)[]} spans By side: the time whose samples count, or null for all.
 * @property {(TimeRange | null)[]} ranges By side: the time that the timeline shows, likewise.
 * @property {string} cgroup Whose resources are shown, or empty for the page's own choice.
 * @property {number[]} zoom The functions that lead to the frame that fills the width.
 * @property {boolean} inverted Then the graph starts from the zoomed function, if there is one.
 * @property {number[]} invertedZoom The functions that lead on from the inverted graph's start.
 * @property {string} search As it was typed.
 * @property {number} picked The function whose lines are shown, or -1.
 * @property {boolean} seeking Whether the graph goes to what was found or picked. Zooming ends it.
 * @property {number} sort The column that orders the table.
 * @property {boolean} reversed Whether numbers rise in that order, or texts fall.
 */

/**
 * What a page shows when its address asks for nothing.
 * @param {string} event
 * @param {number} sideCount
 * @returns {State}
 */
function firstState(event, sideCount) {
  return {
    event,
    process: null,
    spans: Array(sideCount).fill(null),
    ranges: Array(sideCount).fill(null),
    cgroup: "",
    zoom: [],
    inverted: false,
    invertedZoom: [],
    search: "",
    picked: -1,
    seeking: false,
    sort: 0,
    reversed: false,
  };
}

/** @param {State} before @param {State} after */
function changedFields(before, after) {
  const fields = /** @type {(keyof State)[]} */ (Object.keys(after));
  return fields.filter((field) => JSON.stringify(before[field]) !== JSON.stringify(after[field]));
}
