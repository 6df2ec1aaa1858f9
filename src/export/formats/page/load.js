// A side's load over time. Time is cut into cells of whole seconds: each second that has samples of
// its own is one, and so is each stretch between two of those. The size therefore follows the data,
// be the span a minute or a year.
/* global joinSources, overlapSeconds, timeOfSource */
/* exported Load */
"use strict";

/** A few samples in a sliver of a second would make a false peak. `report` has the same bound. */
const SAMPLED_MIN_SECONDS = 0.5;

/**
 * The mean rate of some time, and its busiest cell with that one's rate.
 * @typedef {{mean: number, peak: number, busiest: TimeRange}} LoadSummary
 */

/** @param {number} ms */
function wholeSecondsAround(ms) {
  return [Math.floor(ms / 1000) * 1000, Math.ceil(ms / 1000) * 1000];
}

/**
 * The times at which a side's cells begin, and that at which the last one ends.
 * @param {Side} side
 */
function cellEdges({ data, originMs }) {
  const edges = new Set([originMs, originMs + 1000, ...wholeSecondsAround(data.endMs)]);
  for (const second of new Set(data.timed.positions)) {
    edges.add(originMs + 1000 * second).add(originMs + 1000 * (second + 1));
  }
  for (const { startMs, endMs, peakMs } of data.sources) {
    for (const ms of [startMs, endMs].flatMap(wholeSecondsAround)) edges.add(ms);
    if (peakMs) edges.add(peakMs).add(peakMs + 1000);
  }
  return Float64Array.from(edges).sort();
}

class Load {
  /**
   * @param {Side} side
   * @param {boolean} perHost Whether several hosts give their mean, and not their sum.
   * @param {Float64Array} edges Those of another Load of this side, if there is one.
   */
  constructor(side, perHost, edges = cellEdges(side)) {
    this.side = side;
    this.perHost = perHost;
    this.edges = edges;
    this.weights = new Float64Array(edges.length - 1);
    /** The sampled seconds of each cell. */
    this.seconds = new Float64Array(edges.length - 1);
  }

  /**
   * The cell that holds a time, or the nearest.
   * @param {number} ms
   */
  cellAt(ms) {
    const { edges } = this;
    let [low, high] = [0, edges.length - 2];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (edges[middle] <= ms) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** @param {number} cell @returns {TimeRange} */
  timeOf(cell) {
    return [this.edges[cell], this.edges[cell + 1]];
  }

  /** @param {number} cell */
  rateOf(cell) {
    return this.weights[cell] / Math.max(this.seconds[cell], SAMPLED_MIN_SECONDS);
  }

  /** @param {TimeRange} range @param {(cell: number) => void} visit */
  forEachCellIn([from, to], visit) {
    const { edges } = this;
    for (let cell = this.cellAt(from); cell < edges.length - 1 && edges[cell] < to; cell++) {
      if (edges[cell + 1] > from) visit(cell);
    }
  }

  /**
   * Sums the side's chosen rows.
   * @param {string | null} host The only one that counts.
   */
  update(host = null) {
    const { side, weights, seconds } = this;
    const { sources, processes, rowProcesses, timed, peak, even } = side.data;
    const counts = processes.map(([, , source]) => host === null || sources[source].host === host);
    const spread = new Float64Array(sources.length);
    weights.fill(0);
    side.forEachChosenMark(timed, (row, second, samples, weight) => {
      if (counts[rowProcesses[row]]) weights[this.cellAt(side.originMs + 1000 * second)] += weight;
    });
    side.forEachChosenMark(peak, (row, source, samples, weight) => {
      if (counts[rowProcesses[row]]) weights[this.cellAt(sources[source].peakMs || 0)] += weight;
    });
    side.forEachChosenMark(even, (row, source, samples, weight) => {
      if (counts[rowProcesses[row]]) spread[source] += weight;
    });
    sources.forEach((source, i) => {
      if (spread[i] === 0) return;
      this.forEachCellIn(timeOfSource(source), (cell) => {
        weights[cell] += spread[i] * side.evenShare(source, this.timeOf(cell));
      });
    });

    seconds.fill(0);
    const sampling = side.sampling.filter((source) => host === null || source.host === host);
    const ranges = this.perHost ? sampling.map(timeOfSource) : joinSources(sampling);
    for (const range of ranges) {
      this.forEachCellIn(range, (cell) => {
        seconds[cell] += overlapSeconds(range, this.timeOf(cell));
      });
    }
    return this;
  }

  /**
   * Null if nothing in the range was sampled.
   * @param {TimeRange} range
   * @returns {LoadSummary | null}
   */
  within(range) {
    const { edges, seconds } = this;
    let [weight, sampled, peak, cellOfPeak] = [0, 0, -1, -1];
    this.forEachCellIn(range, (cell) => {
      if (seconds[cell] === 0) return;
      const inside = Math.min(edges[cell + 1], range[1]) - Math.max(edges[cell], range[0]);
      const part = (seconds[cell] * inside) / (edges[cell + 1] - edges[cell]);
      const rate = this.rateOf(cell);
      weight += rate * part;
      sampled += part;
      if (rate > peak) cellOfPeak = cell;
      peak = Math.max(peak, rate);
    });
    return sampled > 0 ? { mean: weight / sampled, peak, busiest: this.timeOf(cellOfPeak) } : null;
  }
}
