// Sums one side's samples over the call tree. Each stage is one pass over flat arrays, so its time
// follows the number of stacks and not what is on the screen.
/* exported Side, joinSources, overlapSeconds, timeOfSource */
"use strict";

/** @typedef {{program: string, pid?: number, host?: string}} ProcessChoice */
/**
 * @typedef {(row: number, samples: number, weight: number, estimated: boolean) => void} RowVisitor
 */

/**
 * The times that any of the sources covers, in order and apart.
 * @param {SourceData[]} sources
 */
function joinSources(sources) {
  /** @type {TimeRange[]} */
  const joined = [];
  for (const source of [...sources].sort((a, b) => a.startMs - b.startMs)) {
    const last = joined[joined.length - 1];
    if (last && source.startMs <= last[1]) last[1] = Math.max(last[1], source.endMs);
    else joined.push([source.startMs, source.endMs]);
  }
  return joined;
}

/** @param {SourceData} source @returns {TimeRange} */
function timeOfSource({ startMs, endMs }) {
  return [startMs, endMs];
}

/** @param {TimeRange} a @param {TimeRange} b */
function overlapSeconds(a, b) {
  return Math.max(Math.min(a[1], b[1]) - Math.max(a[0], b[0]), 0) / 1000;
}

class Side {
  /** @param {SideData} data @param {CallTree} tree */
  constructor(data, tree) {
    this.data = data;
    this.tree = tree;
    /** When second 0 begins. */
    this.originMs = data.startMs - (data.startMs % 1000);
    /** The chosen event's position, or -1. */
    this.event = -1;
    /** @type {SourceData[]} Those that sampled it. */
    this.sampling = [];
    /** When any of them did. */
    this.covered = joinSources([]);

    /** @type {TimeRange | null} */
    this.span = null;
    /** What a sample of each row weighs, or 0 in a row that is not chosen. */
    this.sampleWeights = new Float64Array(data.rowNodes.length);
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
    this.processTotal = new Float64Array(data.processes.length);
  }

  /** @param {TimeRange | null} span @returns {TimeRange} */
  boundsOf(span) {
    const { startMs, endMs } = this.data;
    return span ? [Math.max(span[0], startMs), Math.min(span[1], endMs)] : [startMs, endMs];
  }

  /**
   * The seconds of a span in which any host was sampled.
   * @param {TimeRange | null} span
   */
  secondsIn(span) {
    const bounds = this.boundsOf(span);
    return this.covered.reduce((sum, range) => sum + overlapSeconds(range, bounds), 0);
  }

  /**
   * The same, summed over the hosts. `diff` divides by this.
   * @param {TimeRange | null} span
   */
  hostSecondsIn(span) {
    const bounds = this.boundsOf(span);
    return this.sampling.reduce((sum, each) => sum + overlapSeconds(timeOfSource(each), bounds), 0);
  }

  /**
   * The seconds of a span over which a coarse source's even marks are spread.
   * @param {SourceData} source
   * @param {TimeRange} span
   */
  evenSeconds({ startMs, endMs, peakMs = 0 }, span) {
    const [from, to] = [Math.max(span[0], startMs), Math.min(span[1], endMs)];
    const ofPeak = this.secondsIn([Math.max(from, peakMs), Math.min(to, peakMs + 1000)]);
    return this.secondsIn([from, to]) - ofPeak;
  }

  /**
   * The share of a coarse source's even marks that falls in a span.
   * @param {SourceData} source
   * @param {TimeRange} span
   */
  evenShare(source, span) {
    if (source.endMs <= span[0] || source.startMs >= span[1]) return 0;
    const whole = this.evenSeconds(source, this.boundsOf(null));
    return whole > 0 ? this.evenSeconds(source, span) / whole : 1;
  }

  /**
   * A second belongs to the span that holds its middle, as with `--since` and `--until`.
   * @param {TimeRange} span
   * @param {number} startMs Of the second.
   */
  holdsSecond([from, to], startMs) {
    const middle = startMs + 500;
    const { data } = this;
    return (from <= data.startMs || middle >= from) && (to >= data.endMs || middle < to);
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
   * Chooses the rows. Call measure() next.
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

    this.event = event;
    this.sampling = sources.filter((source) => source.events.includes(event));
    this.covered = joinSources(this.sampling);
    this.untimed = 0;
    for (let row = 0; row < rowEvents.length; row++) {
      const chosen = rowEvents[row] === event && wanted[rowProcesses[row]] && rowSamples[row] > 0;
      this.sampleWeights[row] = chosen ? rowWeights[row] / rowSamples[row] : 0;
      if (this.sampleWeights[row] > 0) this.untimed += rowSamples[row];
    }
    for (const marks of [this.data.timed, this.data.even, this.data.peak]) {
      this.forEachChosenMark(marks, (row, position, samples) => (this.untimed -= samples));
    }
  }

  /** @param {TimeRange} span @param {RowVisitor} visit */
  forEachMarkIn(span, visit) {
    const { sources, timed, even, peak } = this.data;
    this.forEachChosenMark(timed, (row, second, samples, weight, isEstimate) => {
      if (!this.holdsSecond(span, this.originMs + 1000 * second)) return;
      visit(row, samples, weight, isEstimate);
    });
    this.forEachChosenMark(peak, (row, source, samples, weight, isEstimate) => {
      if (!this.holdsSecond(span, sources[source].peakMs || 0)) return;
      visit(row, samples, weight, isEstimate);
    });
    const shares = sources.map((source) => (source.stepSeconds ? this.evenShare(source, span) : 0));
    this.forEachChosenMark(even, (row, source, samples, weight, isEstimate) => {
      const share = shares[source];
      if (share > 0) visit(row, samples * share, weight * share, isEstimate);
      if (share > 0 && share < 1) this.apportioned = true;
    });
  }

  /** Counts what sampling lost within the span. It is not known whose samples those were. */
  countLosses() {
    const { span } = this;
    const { events, sources, losses } = this.data;
    if (!span) {
      const { lost = 0, stalledMs = 0 } = events[this.event] || {};
      [this.lost, this.stalledSeconds] = [lost, stalledMs / 1000];
      return;
    }
    this.lost = this.stalledSeconds = 0;
    for (const [event, source, second, lost, stalledMs] of losses) {
      if (event !== this.event) continue;
      const share = second >= 0 ? Number(this.holdsSecond(span, this.originMs + 1000 * second)) :
        this.untimedLossShare(sources[source], span);
      this.lost += lost * share;
      this.stalledSeconds += (stalledMs * share) / 1000;
    }
  }

  /**
   * A step's losses are spread over it. Those of a window that has no times count in full.
   * @param {SourceData} source
   * @param {TimeRange} span
   */
  untimedLossShare(source, span) {
    if (source.stepSeconds) return this.evenShare(source, span);
    return Number(overlapSeconds(timeOfSource(source), span) > 0);
  }

  /**
   * Sums the chosen rows within the span.
   * @param {boolean} asRate Scales a span up to the whole, so that it compares with another side.
   */
  measure(asRate) {
    const { span, nodeOwn, processTotal, sampleWeights } = this;
    const { rowNodes, rowProcesses, rowSamples, rowWeights, rowMissed } = this.data;
    const stretch =
      asRate && span ? this.hostSecondsIn(null) / (this.hostSecondsIn(span) || Infinity) : 1;
    const factor = this.data.factor * stretch;

    let counted = 0;
    this.estimated = false;
    /** @type {RowVisitor} */
    const add = (row, samples, weight, isEstimate) => {
      nodeOwn[rowNodes[row] + 1] += weight * factor;
      processTotal[rowProcesses[row]] += weight * factor;
      if (isEstimate) this.estimated = true;
      counted += samples;
    };
    nodeOwn.fill(0);
    processTotal.fill(0);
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
    this.countLosses();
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
