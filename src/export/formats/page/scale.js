// Where times fall along a timeline, which may show a part of its side's time, and its axis.
/* global formatClock, themeColour */
/* exported TimeScale */
"use strict";

/** A timeline zooms no further than this, as nothing is known within a second. */
const RANGE_MIN_MS = 10000;
const TICK_PIXELS = 100;
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];

/**
 * The least round time that is no shorter.
 * @param {number} ms
 */
function roundLength(ms) {
  const seconds = TICK_SECONDS.find((tick) => 1000 * tick >= ms);
  return 1000 * (seconds || Math.ceil(ms / 86400000) * 86400);
}

/** All its ranges are of whole seconds. */
class TimeScale {
  /** @param {Side} side */
  constructor({ originMs, data }) {
    /** @type {TimeRange} */
    this.whole = [originMs, Math.max(Math.ceil(data.endMs / 1000) * 1000, originMs + 1000)];
    /** What is shown. */
    this.range = this.whole;
    this.width = 1;
  }

  /** @param {TimeRange | null} range @param {number} width */
  show(range, width) {
    this.range = (range && this.around(range, 1)) || this.whole;
    this.width = Math.max(width, 1);
  }

  get length() {
    return this.range[1] - this.range[0];
  }

  /** @param {number} ms */
  xAt(ms) {
    return ((ms - this.range[0]) / this.length) * this.width;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.range[0] + (x / this.width) * this.length;
  }

  /** @param {number} x @returns {TimeRange} */
  pixel(x) {
    return [this.timeAt(x), this.timeAt(x + 1)];
  }

  /**
   * The whole seconds that are shown between two positions, and at least one.
   * @param {number} left
   * @param {number} right
   * @returns {TimeRange}
   */
  secondsBetween(left, right) {
    const [first, last] = [left, right].map((x) => {
      const start = Math.floor(this.timeAt(x) / 1000) * 1000;
      return Math.max(this.range[0], Math.min(start, this.range[1] - 1000));
    });
    return [first, last + 1000];
  }

  /**
   * A range of some length that lies within the whole, and starts as near to `start` as it can.
   * @param {number} start
   * @param {number} length
   * @returns {TimeRange}
   */
  fit(start, length) {
    const [first, end] = this.whole;
    const from = Math.max(first, Math.min(Math.round(start / 1000) * 1000, end - length));
    return [from, Math.min(from + length, end)];
  }

  /**
   * A range so many times as long, in which a time keeps its place. Null if that shows everything.
   * @param {TimeRange} range
   * @param {number} factor
   */
  around([from, to], factor, ms = (from + to) / 2) {
    const round = factor < 1 ? Math.floor : Math.ceil;
    const length = Math.max(round(((to - from) * factor) / 1000) * 1000, RANGE_MIN_MS);
    if (length >= this.whole[1] - this.whole[0]) return null;
    return this.fit(ms - ((ms - from) / (to - from)) * length, length);
  }

  /**
   * The round time that takes at least so many pixels.
   * @param {number} pixels
   */
  lengthOf(pixels) {
    return roundLength((pixels / this.width) * this.length);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} y */
  drawAxis(context, y) {
    const [startMs, endMs] = this.range;
    const tickMs = this.lengthOf(TICK_PIXELS);
    const zoneMs = new Date(startMs).getTimezoneOffset() * 60000;
    context.fillStyle = themeColour("faint");
    const firstMs = Math.ceil((startMs - zoneMs) / tickMs) * tickMs + zoneMs;
    for (let ms = firstMs; ms < endMs; ms += tickMs) {
      const [day, time] = formatClock(ms);
      const isDay = time === "00:00:00" || tickMs >= 86400000;
      const label = isDay ? day : time.slice(0, tickMs < 60000 ? 8 : 5);
      const x = Math.round(this.xAt(ms));
      if (x + 4 + context.measureText(label).width > this.width) break;
      context.fillRect(x, y, 1, 5);
      context.fillText(label, x + 4, y + 11);
    }
  }
}
