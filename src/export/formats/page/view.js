// What the timeline, the flame graph and the table share: the choices made, and how values read.
/* global CallTree, Lines, Side, Verdicts, firstState, joinLines, readFunctions */
/* global formatBytes, formatPercent, formatSeconds, formatShort */
/* exported View */
"use strict";

class View {
  /** @param {PageData} data @param {(state: State, gesture: unknown) => void} onChange */
  constructor(data, onChange) {
    this.onChange = onChange;
    const { joined, nodeFunctions, parentGaps } = joinLines(data);
    this.tree = new CallTree(readFunctions(data), nodeFunctions, parentGaps);
    this.sides = data.sides.map((side) => {
      return new Side({ ...side, rowNodes: side.rowNodes.map((node) => joined[node]) }, this.tree);
    });
    this.lines = new Lines(this, data);
    this.isDifference = this.sides.length > 1;
    this.per = data.per;
    /** @type {Record<string, string>} What either side lacks. */
    this.lacks = Object.assign({}, ...data.sides.map(({ lacks }) => lacks));
    this.verdicts = new Verdicts(this, data.verdicts);
    const events = data.sides.flatMap((side) => side.events);
    this.events = [...new Map(events.map((event) => [event.name, event])).values()];
    const event = events.find(({ name }) => name === data.event) ||
      events.find(({ waiting }) => !waiting) || events[0];
    this.first = firstState(event ? event.name : "", this.sides.length);
    /** @type {Readonly<State>} */
    this.state = this.first;
    /** @type {Uint8Array | null} The functions that the search found. */
    this.found = null;
    /** What is wrong with the search, or empty. */
    this.mistake = "";
    /** @type {Uint8Array | null} Those that stand out in the graph: the picked one or the found. */
    this.marked = null;
  }

  /**
   * Goes to another State, which Back undoes. The page follows in the next frame.
   * @param {Partial<State>} changes
   * @param {unknown} gesture Changes in a row with the same one, as of a drag, are undone as one.
   */
  change(changes, gesture = null) {
    this.onChange({ ...this.state, ...changes }, gesture);
  }

  /**
   * Changes one side's span, or the range that its timeline shows.
   * @param {"spans" | "ranges"} field
   * @param {Side} side
   * @param {TimeRange | null} time
   * @param {unknown} gesture
   */
  changeTime(field, side, time, gesture = null) {
    const times = this.state[field].map((known, i) => (this.sides[i] === side ? time : known));
    this.change({ [field]: times }, gesture);
  }

  /**
   * Takes a State, and works out what follows from it at once.
   * @param {State} state
   */
  adopt(state) {
    if (state.search !== this.state.search) {
      ({ found: this.found, mistake: this.mistake } = this.tree.search(state.search.trim()));
    }
    this.marked = state.picked < 0 ? this.found : this.tree.markOnly(state.picked);
    this.sides.forEach((side, i) => (side.span = state.spans[i]));
    this.state = state;
  }

  /** @returns {{name: string, clock: boolean, waiting?: boolean, unit?: string}} */
  get event() {
    return this.events.find(({ name }) => name === this.state.event) || { name: "", clock: true };
  }

  /** The function that was picked or else zoomed on, or -1. */
  get subject() {
    const { picked, zoom, invertedZoom } = this.state;
    const [last = -1] = [...zoom, ...invertedZoom].slice(-1);
    return picked < 0 ? last : picked;
  }

  /** @param {number} weight */
  formatAmount(weight) {
    const { clock, unit } = this.event;
    if (clock || unit === "nanoseconds") return formatSeconds(weight / 1e9);
    return unit === "bytes" ? formatBytes(weight) : formatShort(weight);
  }

  /** @param {number} weightPerSecond */
  formatRate(weightPerSecond) {
    if (!this.event.clock) return `${this.formatAmount(weightPerSecond)}/s`;
    const rate = weightPerSecond / 1e9;
    return `${rate.toFixed(rate < 10 ? 3 : 1)} ${this.event.waiting ? "threads" : "cores"}`;
  }

  /** @param {number} value */
  formatValue(value) {
    return this.per === "second" ? this.formatRate(value) : this.formatAmount(value);
  }

  /** @param {number[]} values Before and after. */
  formatChange([before, after]) {
    if (before === after) return "0";
    return (after > before ? "+" : "−") + this.formatValue(Math.abs(after - before));
  }

  /**
   * From -1 (gone) to 1 (new), or 0 where noise could explain the change.
   * @param {number[]} values Before and after.
   * @param {number} fn Whose they are, or -1 for everything.
   */
  changeOf(values, fn) {
    const [before, after] = values;
    if (before === after || !this.verdicts.isRealIn(values, fn)) return 0;
    return (after - before) / Math.max(before, after);
  }

  /** @param {number[]} values One for each side. @param {number} fn As in changeOf(). */
  describe(values, fn = -1) {
    const [before, after] = values;
    if (!this.isDifference) {
      return `${this.formatValue(before)}, ${formatPercent(before, this.sides[0].total)} of all`;
    }
    const share = before > 0 ? formatPercent(Math.abs(after - before), before) : "new";
    const isNoise = !this.lacks.samples && this.changeOf(values, fn) === 0;
    const verdict = isNoise ? ", within the noise" : "";
    const change = `${this.formatChange(values)} (${share})${verdict}`;
    return `${this.formatValue(before)} → ${this.formatValue(after)}: ${change}`;
  }
}
