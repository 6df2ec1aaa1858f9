// Which changes of a difference are real, and the order of its functions. For all of both sides
// these are `diff`'s own, which knows how runs vary. For a part, they rest on sample counts.
/* exported Verdicts */
"use strict";

/** A change of fewer standard deviations than this is shown as noise. */
const NOISE_DEVIATIONS = 3;
const REAL_OWN = 1;
const REAL_TOTAL = 2;

class Verdicts {
  /** @param {View} view @param {VerdictData | undefined} data */
  constructor(view, data) {
    this.view = view;
    this.data = data;
  }

  /** Those of `diff`, while they hold. */
  get given() {
    const { process, spans } = this.view.state;
    return process || spans.some(Boolean) ? undefined : this.data;
  }

  /** @param {number} fn @param {boolean} own Or else its total. */
  valuesOf(fn, own) {
    return this.view.sides.map((side) => (own ? side.functionOwn : side.functionTotal)[fn]);
  }

  /** @param {number} fn @param {boolean} own */
  isReal(fn, own) {
    const { given } = this;
    if (given && given.ranks[fn] > 0) return (given.real[fn] & (own ? REAL_OWN : REAL_TOTAL)) !== 0;
    return this.exceedsSampling(this.valuesOf(fn, own));
  }

  /** @param {number[]} values Before and after. */
  exceedsSampling([before, after]) {
    if (this.view.lacks.samples) return before !== after; // no noise is known
    const grains = this.view.sides.map((side) => side.total / (side.samples || 1));
    const deviation = Math.sqrt(before * grains[0] + after * grains[1]);
    return Math.abs(after - before) > NOISE_DEVIATIONS * deviation;
  }

  /**
   * Whether the change of a frame is real. One that is all of its function has that one's verdict.
   * @param {number[]} values Before and after.
   * @param {number} fn Or -1 for everything.
   */
  isRealIn(values, fn) {
    const { given, view } = this;
    const whole = fn < 0 ? view.sides.map(({ total }) => total) : this.valuesOf(fn, false);
    const isWhole = values.every((value, i) => Math.abs(value - whole[i]) <= 1e-9 * value);
    if (!given || !isWhole || given.ranks[fn] === 0) return this.exceedsSampling(values);
    return fn < 0 ? given.totalIsReal : this.isReal(fn, false);
  }

  /**
   * Greatest for the first function: real changes of own time, then of totals, then noise. Within
   * each, rises come before falls, and the largest first.
   * @param {number} fn
   */
  precedenceOf(fn) {
    const { given, view } = this;
    if (given) return -(given.ranks[fn] || Infinity);
    const kind = this.isReal(fn, true) ? 2 : Number(this.isReal(fn, false));
    const [before, after] = this.valuesOf(fn, kind !== 1);
    const size = Math.abs(after - before) / (view.sides[0].total + view.sides[1].total || 1);
    return 4 * kind + (after > before ? 2 : 0) + size;
  }
}
