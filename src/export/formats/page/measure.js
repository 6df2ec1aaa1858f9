// Sums one side's samples over the call tree. Each stage is one pass over flat arrays, so its time
// follows the number of stacks and not what is on the screen.
/* exported Side */
"use strict";

/** @typedef {{program: string, pid?: number, host?: string}} ProcessChoice */
/** @typedef {{from: number, to: number}} Span Columns of the timeline, without `to`. */
/** @typedef {{from: number, to: number, rate: number}} Peak A busiest second, as a Span. */
/**
 * @typedef {(row: number, samples: number, weight: number, estimated: boolean) => void} RowVisitor
 */

/** A few samples in a sliver of a second would make a false peak. `report` has the same bound. */
const SAMPLED_MIN_SECONDS = 0.5;

/**
 * The times that any of the sources covers, in order and apart.
 * @param {SourceData[]} sources
 */
function joinSources(sources) {
  /** @type {[number, number][]} */
  const joined = [];
  for (const source of [...sources].sort((a, b) => a.startMs - b.startMs)) {
    const last = joined[joined.length - 1];
    if (last && source.startMs <= last[1]) last[1] = Math.max(last[1], source.endMs);
    else joined.push([source.startMs, source.endMs]);
  }
  return joined;
}

class Side {
  /** @param {SideData} data @param {CallTree} tree */
  constructor(data, tree) {
    this.data = data;
    this.tree = tree;
    this.columnMs = data.columnSeconds * 1000;
    this.originMs = data.startMs - (data.startMs % 1000);
    /** When the chosen event was sampled. */
    this.covered = joinSources([]);
    const spanned = Math.ceil((data.endMs - this.originMs) / this.columnMs);
    const columnCount =
      data.timed.positions.reduce((most, column) => Math.max(most, column + 1), spanned || 1);

    /** @type {Span | null} */
    this.span = null;
    /** What a sample of each row weighs, or 0 in a row that is not chosen. */
    this.sampleWeights = new Float64Array(data.rowNodes.length);
    /** The weight of each column, per sampled second. */
    this.timeline = new Float64Array(columnCount);
    /** @type {Map<number, Peak>} The busiest second of coarse sources, by column. */
    this.peaks = new Map();
    /** Whether the span cuts a coarse source, and so gets a share of its samples. */
    this.apportioned = false;
    this.untimed = 0;
    this.lost = 0;
    this.stalledSeconds = 0;
    this.estimated = false;
    this.samples = 0;

    this.nodeOwn = new Float64Array(tree.size);
    this.nodeTotal = new Float64Array(tree.size);
    this.functionOwn = new Float64Array(tree.names.length);
    this.functionTotal = new Float64Array(tree.names.length);
  }

  /** @param {number} column */
  timeAt(column) {
    const { startMs, endMs } = this.data;
    return Math.max(Math.min(this.originMs + Math.round(column * this.columnMs), endMs), startMs);
  }

  /** @param {Span | null} span @returns {[number, number]} */
  boundsOf(span) {
    if (!span) return [this.data.startMs, this.data.endMs];
    return [this.timeAt(span.from), this.timeAt(span.to)];
  }

  /** @param {number} ms */
  columnsBefore(ms) {
    return (ms - this.originMs) / this.columnMs;
  }

  /**
   * The sampled seconds between two times.
   * @param {number} from
   * @param {number} to
   */
  secondsBetween(from, to) {
    const overlaps = this.covered.map(([start, end]) => Math.min(end, to) - Math.max(start, from));
    return overlaps.reduce((sum, ms) => sum + Math.max(ms, 0), 0) / 1000;
  }

  /** @param {Span | null} span */
  secondsIn(span) {
    return this.secondsBetween(...this.boundsOf(span));
  }

  /**
   * The seconds of a span over which a coarse source's even marks are spread.
   * @param {SourceData} source
   * @param {Span | null} span
   */
  evenSeconds({ startMs, endMs, peakMs = 0 }, span) {
    const bounds = this.boundsOf(span);
    const [from, to] = [Math.max(bounds[0], startMs), Math.min(bounds[1], endMs)];
    const ofPeak = this.secondsBetween(Math.max(from, peakMs), Math.min(to, peakMs + 1000));
    return this.secondsBetween(from, to) - ofPeak;
  }

  /**
   * The share of a coarse source's even marks that falls in a span.
   * @param {SourceData} source
   * @param {Span} span
   */
  evenShare(source, span) {
    const [from, to] = this.boundsOf(span);
    if (source.endMs <= from || source.startMs >= to) return 0;
    const whole = this.evenSeconds(source, null);
    return whole > 0 ? this.evenSeconds(source, span) / whole : 1;
  }

  /**
   * 1 if a coarse source's busiest second is in a span, and else 0.
   * @param {SourceData} source
   * @param {Span} span
   */
  peakShare({ startMs, peakMs = 0 }, span) {
    const [from, to] = this.boundsOf(span);
    const ms = Math.max(startMs, peakMs);
    return Number(ms >= from && ms < to);
  }

  /**
   * @param {Marks} marks
   * @param {(row: number, position: number, samples: number, weight: number,
   *   isEstimate: boolean) => void} visit
   */
  forEachChosenMark({ count, rowGaps, positions, samples, estimated, extras }, visit) {
    for (let i = 0, row = 0, estimates = 0; i < count; i++) {
      row += rowGaps[i];
      const isEstimate = estimates < estimated.length && estimated[estimates] === i;
      if (isEstimate) estimates++;
      if (this.sampleWeights[row] === 0) continue;
      const weight = samples[i] * this.sampleWeights[row] + (extras[i] || 0);
      visit(row, positions[i], samples[i], weight, isEstimate);
    }
  }

  /**
   * The chosen weight at each position. Its samples no longer count as untimed.
   * @param {Marks} marks
   * @param {number} size
   */
  takeWeights(marks, size) {
    const weights = new Float64Array(size);
    this.forEachChosenMark(marks, (row, position, samples, weight) => {
      weights[position] += weight;
      this.untimed -= samples;
    });
    return weights;
  }

  /** Adds the coarse sources' weight to that of the timeline, and finds their peaks. */
  addCoarseSources() {
    const { sources } = this.data;
    const even = this.takeWeights(this.data.even, sources.length);
    const peak = this.takeWeights(this.data.peak, sources.length);
    this.peaks.clear();
    sources.forEach((source, i) => {
      const end = even[i] > 0 ? this.columnsBefore(source.endMs) : 0;
      for (let column = Math.floor(this.columnsBefore(source.startMs)); column < end; column++) {
        this.timeline[column] += even[i] * this.evenShare(source, { from: column, to: column + 1 });
      }
      if (peak[i] === 0 || !source.peakMs) return;
      const [from, to] = [source.peakMs, source.peakMs + 1000].map((ms) => this.columnsBefore(ms));
      const [second, column] = [{ from, to }, Math.floor(from)];
      this.timeline[column] += peak[i];
      let weight = 0;
      for (let j = 0; j < sources.length; j++) {
        const other = sources[j];
        if (other.endMs <= source.peakMs || other.startMs >= source.peakMs + 1000) continue;
        weight += peak[j] * this.peakShare(other, second) + even[j] * this.evenShare(other, second);
      }
      const rate = weight / Math.max(this.secondsIn(second), SAMPLED_MIN_SECONDS);
      const known = this.peaks.get(column);
      if (!known || rate > known.rate) this.peaks.set(column, { ...second, rate });
    });
  }

  /** The highest rate of a column or of a busiest second. */
  get highest() {
    return Math.max(...this.timeline, ...[...this.peaks.values()].map(({ rate }) => rate));
  }

  /**
   * Chooses the rows, and sums the timeline. Call measure() next.
   * @param {string} eventName
   * @param {ProcessChoice | null} choice
   */
  choose(eventName, choice) {
    const { events, processes, sources, rowEvents, rowProcesses, rowSamples, rowWeights } =
      this.data;
    const event = events.findIndex((known) => known.name === eventName);
    const wanted = processes.map(([program, pid, source]) => !choice || (
      program === choice.program &&
      (choice.pid === undefined || (pid === choice.pid && sources[source].host === choice.host))));

    this.lost = event < 0 ? 0 : events[event].lost;
    this.stalledSeconds = event < 0 ? 0 : events[event].stalledMs / 1000;
    this.covered = joinSources(sources.filter((source) => source.events.includes(event)));
    this.untimed = 0;
    for (let row = 0; row < rowEvents.length; row++) {
      const chosen = rowEvents[row] === event && wanted[rowProcesses[row]] && rowSamples[row] > 0;
      this.sampleWeights[row] = chosen ? rowWeights[row] / rowSamples[row] : 0;
      if (this.sampleWeights[row] > 0) this.untimed += rowSamples[row];
    }
    this.timeline = this.takeWeights(this.data.timed, this.timeline.length);
    this.addCoarseSources();
    this.timeline.forEach((weight, column) => {
      const seconds = weight && this.secondsIn({ from: column, to: column + 1 });
      this.timeline[column] = weight / Math.max(seconds, SAMPLED_MIN_SECONDS);
    });
  }

  /** @param {Span} span @param {RowVisitor} visit */
  forEachMarkIn(span, visit) {
    const { sources, timed, even, peak } = this.data;
    this.forEachChosenMark(timed, (row, column, samples, weight, isEstimate) => {
      if (column >= span.from && column < span.to) visit(row, samples, weight, isEstimate);
    });
    this.forEachChosenMark(peak, (row, source, samples, weight, isEstimate) => {
      if (this.peakShare(sources[source], span) > 0) visit(row, samples, weight, isEstimate);
    });
    const shares = sources.map((source) => (source.stepSeconds ? this.evenShare(source, span) : 0));
    this.forEachChosenMark(even, (row, source, samples, weight, isEstimate) => {
      const share = shares[source];
      if (share > 0) visit(row, samples * share, weight * share, isEstimate);
      if (share > 0 && share < 1) this.apportioned = true;
    });
  }

  /**
   * Sums the chosen rows within the span.
   * @param {boolean} asRate Scales a span up to the whole, so that it compares with another side.
   */
  measure(asRate) {
    const { span, nodeOwn, sampleWeights } = this;
    const { rowNodes, rowSamples, rowWeights, rowMissed } = this.data;
    const stretch = asRate && span ? this.secondsIn(null) / (this.secondsIn(span) || Infinity) : 1;
    const factor = this.data.factor * stretch;

    let counted = 0;
    this.estimated = false;
    /** @type {RowVisitor} */
    const add = (row, samples, weight, isEstimate) => {
      nodeOwn[rowNodes[row] + 1] += weight * factor;
      if (isEstimate) this.estimated = true;
      counted += samples;
    };
    nodeOwn.fill(0);
    this.apportioned = false;
    if (span) {
      this.forEachMarkIn(span, add);
    } else {
      for (let row = 0; row < rowNodes.length; row++) {
        if (sampleWeights[row] === 0) continue;
        add(row, rowSamples[row], rowWeights[row] + (rowMissed[row] || 0), rowMissed[row] > 0);
      }
    }
    this.samples = counted;
    this.sumUpwards();
  }

  sumUpwards() {
    const { nodeOwn, nodeTotal, functionOwn, functionTotal } = this;
    const { parents, functions, recursive } = this.tree;
    nodeTotal.set(nodeOwn);
    functionOwn.fill(0);
    functionTotal.fill(0);
    for (let node = this.tree.size - 1; node > 0; node--) {
      const total = nodeTotal[node];
      if (total === 0) continue;
      nodeTotal[parents[node]] += total;
      if (nodeOwn[node] > 0) functionOwn[this.tree.ownFunction(node)] += nodeOwn[node];
      if (!recursive[node]) functionTotal[functions[node]] += total;
    }
  }

  get total() {
    return this.nodeTotal[0];
  }

  /**
   * The value of the stacks that hold a marked function.
   * @param {Uint8Array} marked
   */
  totalOf(marked) {
    const { parents, functions, size } = this.tree;
    const inside = new Uint8Array(size);
    let sum = 0;
    for (let node = 1; node < size; node++) {
      inside[node] = inside[parents[node]] | marked[functions[node]];
      if (inside[node]) sum += this.nodeOwn[node];
    }
    return sum;
  }
}
