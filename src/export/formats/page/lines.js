// Each function's file and hottest lines. They are summed as the functions are, but over the tree
// whose nodes are lines, and only when someone asks.
/* global CallTree, Side, formatPercent */
/* exported Lines */
"use strict";

/**
 * @typedef {object} HotLine
 * @property {string} place Such as `app.c:42`.
 * @property {number} own
 * @property {number} total With what was called from it.
 * @property {string} share That total as a share of the function's.
 */

class Lines {
  /** @param {View} view @param {PageData} data */
  constructor(view, data) {
    this.view = view;
    this.data = data;
    /** @type {Side[] | null} Their "functions" are lines. */
    this.sides = null;
    /** The choices for which they were summed. */
    this.measured = "";
  }

  makeSides() {
    const { lineFunctions, nodeLines, parentGaps, sides } = this.data;
    const blanks = lineFunctions.map(() => "");
    const kinds = lineFunctions.map((fn) => this.view.tree.kinds[fn]);
    const tree = new CallTree({ names: blanks, modules: blanks, kinds }, nodeLines, parentGaps);
    return sides.map((side) => new Side(side, tree));
  }

  measure() {
    const { event, process, spans } = this.view.state;
    const choices = JSON.stringify([event, process, spans]);
    this.sides = this.sides || this.makeSides();
    if (choices === this.measured) return this.sides;
    this.measured = choices;
    this.sides.forEach((side, i) => {
      side.choose(event, process);
      side.span = this.view.sides[i].span;
      side.measure(this.view.isDifference);
    });
    return this.sides;
  }

  /**
   * A function's file, if it is known, and its lines on each side, the hottest first.
   * @param {number} fn
   * @returns {{file: string, bySide: HotLine[][]}}
   */
  of(fn) {
    const { texts, lineFunctions, lineFiles, lineNumbers } = this.data;
    /** @type {number[]} */
    const lines = [];
    lineFunctions.forEach((owner, line) => owner === fn && lineFiles[line] > 0 && lines.push(line));
    if (lines.length === 0) return { file: "", bySide: [] };

    const sides = this.measure();
    const ranked = sides.map(({ functionTotal: totals }) => {
      return lines.filter((line) => totals[line] > 0).sort((a, b) => totals[b] - totals[a]);
    });
    const [hottest] = [...ranked[ranked.length - 1], ...ranked[0], ...lines];
    const bySide = sides.map((side, i) => {
      return ranked[i].filter((line) => lineNumbers[line] > 0).map((line) => ({
        place: `${texts[lineFiles[line] - 1].split("/").pop()}:${lineNumbers[line]}`,
        own: side.functionOwn[line],
        total: side.functionTotal[line],
        share: formatPercent(side.functionTotal[line], this.view.sides[i].functionTotal[fn]),
      }));
    });
    return { file: texts[lineFiles[hottest] - 1], bySide };
  }
}
