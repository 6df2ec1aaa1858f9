// The kernel's accounting of one cgroup or machine, in lanes under the timeline. The figures of a
// span are made as `resources` makes them.
/* global Lane, Reading, formatBytes, formatCount, makeFold, overlapSeconds, textElement */
/* exported CgroupLanes */
"use strict";

/** @type {[string, number][]} */
const PRESSURES = [
  ["CPU", Reading.cpuPressure], ["memory", Reading.memoryPressure], ["I/O", Reading.ioPressure],
];

/** @param {number[]} interval @returns {TimeRange} */
function timeOfInterval(interval) {
  return [interval[Reading.startMs], interval[Reading.endMs]];
}

/** A cgroup's intervals that overlap a range. Its methods give -1 for what is not known. */
class Usage {
  /** @param {CgroupData} cgroup @param {TimeRange} range */
  constructor({ intervals }, range) {
    let [first, high] = [0, intervals.length];
    while (first < high) {
      const middle = (first + high) >> 1;
      if (intervals[middle][Reading.endMs] <= range[0]) first = middle + 1;
      else high = middle;
    }
    let end = first;
    while (end < intervals.length && intervals[end][Reading.startMs] < range[1]) end++;
    this.range = range;
    this.intervals = intervals.slice(first, end);
  }

  /** @param {number} reading */
  highest(reading) {
    return this.intervals.reduce((most, interval) => Math.max(most, interval[reading]), -1);
  }

  /** @param {number} reading */
  last(reading) {
    return this.intervals.length > 0 ? this.intervals[this.intervals.length - 1][reading] : -1;
  }

  /** @param {number} reading */
  sum(reading) {
    return this.intervals.reduce((sum, interval) => sum + Math.max(interval[reading], 0), 0);
  }

  /**
   * An interval that the range cuts counts in proportion.
   * @param {number} reading
   * @param {number} per The reading that it is a share of.
   */
  mean(reading, per = Reading.seconds) {
    let [sum, whole] = [0, 0];
    for (const interval of this.intervals.filter((each) => each[reading] >= 0)) {
      const time = timeOfInterval(interval);
      const share = overlapSeconds(time, this.range) / (overlapSeconds(time, time) || 1);
      sum += interval[reading] * interval[per] * share;
      whole += interval[per] * share;
    }
    return whole > 0 ? sum / whole : this.highest(reading);
  }
}

/**
 * @typedef {object} UsageLane
 * @property {string} name
 * @property {number[]} readings The highest of them is drawn.
 * @property {number} [limit] The reading that is drawn as a line.
 * @property {number} [top] The least value that reaches the top, so that a little looks little.
 * @property {(usage: Usage) => string} describe
 */

/** @type {UsageLane[]} */
const USAGE_LANES = [
  {
    name: "CPU",
    readings: [Reading.cores],
    limit: Reading.cpuLimit,
    describe(usage) {
      const limit = usage.last(Reading.cpuLimit);
      return `${usage.mean(Reading.cores).toFixed(2)}${limit > 0 ? ` of ${limit}` : ""} cores`;
    },
  },
  {
    name: "Throttled",
    readings: [Reading.throttled],
    top: 100,
    describe: (usage) =>
      `in ${usage.mean(Reading.throttled, Reading.periods).toFixed(1)}% of its periods`,
  },
  {
    name: "Pressure",
    readings: PRESSURES.map(([, reading]) => reading),
    top: 100,
    describe: (usage) => PRESSURES.filter(([, reading]) => usage.highest(reading) >= 0)
      .map(([name, reading]) => `${name} ${usage.mean(reading).toFixed(1)}%`).join(", "),
  },
  {
    name: "Memory",
    readings: [Reading.memoryPeak],
    limit: Reading.memoryLimit,
    describe(usage) {
      const [limit, kills] = [usage.last(Reading.memoryLimit), usage.sum(Reading.oomKills)];
      return `up to ${formatBytes(usage.highest(Reading.memoryPeak))}` +
        (limit > 0 ? ` of ${formatBytes(limit)}` : "") +
        (kills > 0 ? `, ${formatCount(kills)} OOM kill${kills > 1 ? "s" : ""}` : "");
    },
  },
];

/** @param {CgroupData} cgroup @param {UsageLane} kind @returns {LaneContent} */
function usageContent(cgroup, { readings, limit, describe }) {
  /** @param {Usage} usage */
  const highest = (usage) => Math.max(...readings.map((reading) => usage.highest(reading)));
  return {
    heightOf(range) {
      const usage = new Usage(cgroup, range);
      const value = highest(usage);
      return value < 0 ? null : { value, limit: limit && Math.max(usage.highest(limit), 0) };
    },
    describe(range) {
      const usage = new Usage(cgroup, range);
      return highest(usage) < 0 ? "not known" : describe(usage);
    },
  };
}

/** @param {CgroupData} cgroup @param {UsageLane} kind */
function hasLane({ intervals }, { readings }) {
  if (readings.includes(Reading.throttled)) {
    return intervals.some((interval) => interval[Reading.periods] > 0); // only under a quota
  }
  return intervals.some((interval) => readings.some((reading) => interval[reading] >= 0));
}

class CgroupLanes {
  /** @param {Timeline} timeline @param {CgroupData[]} cgroups */
  constructor(timeline, cgroups) {
    this.timeline = timeline;
    this.cgroups = cgroups;
    const namesHosts = cgroups.some(({ host }) => host !== cgroups[0].host);
    this.names = cgroups.map(({ host, name }) => (namesHosts ? `${name} on ${host}` : name));
    /** One that met a limit, or the only one beside its machine, or else the first machine. */
    this.first = Math.max(cgroups.findIndex(({ heldBack }) => heldBack),
      Number(cgroups.length === 2 && !namesHosts));
    this.shown = -1;
    /** @type {[Lane, UsageLane][]} */
    this.lanes = [];

    this.box = document.createElement("select");
    this.box.id = "cgroup";
    this.box.setAttribute("aria-label", "Cgroup");
    this.box.append(...this.names.map((name, i) => {
      return new Option(cgroups[i].heldBack ? `${name} (met a limit)` : name, name);
    }));
    this.box.addEventListener("change", () => {
      timeline.view.change({ cgroup: this.box.selectedIndex === this.first ? "" : this.box.value });
    });
    this.list = textElement("div", "");
    const fold = makeFold(timeline, "Resources");
    fold.append(this.box, this.list);
    fold.addEventListener("toggle", () => this.draw());
  }

  /** @param {number} position */
  show(position) {
    const cgroup = this.cgroups[position];
    this.shown = this.box.selectedIndex = position;
    this.lanes = USAGE_LANES.filter((kind) => hasLane(cgroup, kind))
      .map((kind) => [new Lane(this.timeline, kind.name, usageContent(cgroup, kind)), kind]);
    this.list.replaceChildren(...this.lanes.map(([lane]) => lane.element));
  }

  draw() {
    const chosen = this.names.indexOf(this.timeline.view.state.cgroup);
    const position = chosen < 0 ? this.first : chosen;
    if (position !== this.shown) this.show(position);
    for (const [lane, { top = 0 }] of this.lanes) lane.draw(Math.max(lane.peak, top));
  }
}
