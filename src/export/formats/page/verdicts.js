// Which changes of a difference are real, and the order of its functions. For all of both sides
// these are `diff`'s own, which knows how runs vary. For a part, they rest on sample counts.
/* exported Verdicts */
"use strict";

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
    if (given) return (given.real[fn] & (own ? REAL_OWN : REAL_TOTAL)) !== 0;
    return this.view.changeOf(this.valuesOf(fn, own)) !== 0;
  }

  get totalIsReal() {
    const { given, view } = this;
    return given ? given.totalIsReal : view.changeOf(view.sides.map(({ total }) => total)) !== 0;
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
