// Sums one side's samples over the call tree. Each step is one pass over flat arrays, so its time
// follows the number of stacks and not what is on the screen.
/* exported Side */
"use strict";

/** @typedef {{program: string, pid?: number, host?: string}} ProcessChoice */
/** @typedef {{from: number, to: number}} Span Steps of the timeline, without `to`. */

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
    this.stepMs = data.stepSeconds * 1000;
    this.originMs = data.startMs - (data.startMs % 1000);
    /** When the chosen event was sampled. */
    this.covered = joinSources([]);
    const spanned = Math.ceil((data.endMs - this.originMs) / this.stepMs);
    const stepCount =
      data.stepNumbers.reduce((most, step) => Math.max(most, step + 1), spanned || 1);

    /** @type {Span | null} */
    this.span = null;
    /** What a sample of each row weighs, or 0 in a row that is not chosen. */
    this.sampleWeights = new Float64Array(data.rowNodes.length);
    /** The weight of each step, per sampled second. */
    this.timeline = new Float64Array(stepCount);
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

  /** @param {number} step */
  timeAt(step) {
    const { startMs, endMs } = this.data;
    return Math.max(Math.min(this.originMs + step * this.stepMs, endMs), startMs);
  }

  /** @param {Span | null} span @returns {[number, number]} */
  boundsOf(span) {
    if (!span) return [this.data.startMs, this.data.endMs];
    return [this.timeAt(span.from), this.timeAt(span.to)];
  }

  /**
   * The seconds of a span that were sampled.
   * @param {Span | null} span
   */
  secondsIn(span) {
    const [from, to] = this.boundsOf(span);
    const overlaps = this.covered.map(([start, end]) => Math.min(end, to) - Math.max(start, from));
    return overlaps.reduce((sum, ms) => sum + Math.max(ms, 0), 0) / 1000;
  }

  /** @param {(row: number, step: number, samples: number, weight: number) => void} visit */
  forEachChosenMark(visit) {
    const { stepRowGaps, stepNumbers, stepSamples, stepExtras } = this.data;
    for (let i = 0, row = 0; i < stepNumbers.length; i++) {
      row += stepRowGaps[i];
      if (this.sampleWeights[row] === 0) continue;
      const weight = stepSamples[i] * this.sampleWeights[row] + (stepExtras[i] || 0);
      visit(row, stepNumbers[i], stepSamples[i], weight);
    }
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
    this.timeline.fill(0);
    this.forEachChosenMark((row, step, samples, weight) => {
      this.timeline[step] += weight;
      this.untimed -= samples;
    });
    this.timeline.forEach((weight, step) => {
      const seconds = weight && this.secondsIn({ from: step, to: step + 1 });
      this.timeline[step] = weight / Math.max(seconds, SAMPLED_MIN_SECONDS);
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
    /** @param {number} row @param {number} samples @param {number} weight */
    const add = (row, samples, weight) => {
      nodeOwn[rowNodes[row] + 1] += weight * factor;
      if (rowMissed[row] > 0 && weight > samples * sampleWeights[row]) this.estimated = true;
      counted += samples;
    };
    nodeOwn.fill(0);
    if (span) {
      this.forEachChosenMark((row, step, samples, weight) => {
        if (step >= span.from && step < span.to) add(row, samples, weight);
      });
    } else {
      for (let row = 0; row < rowNodes.length; row++) {
        if (sampleWeights[row] === 0) continue;
        add(row, rowSamples[row], rowWeights[row] + (rowMissed[row] || 0));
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
      if (nodeOwn[node] > 0) functionOwn[functions[node]] += nodeOwn[node];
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
