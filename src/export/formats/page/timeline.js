// One side's load over time. Dragging chooses a span, and a click drops it. Where time is coarse,
// a line rises to each busiest second, and a click on that chooses it.
/* global formatClock, formatSpan, hideTip, prepareCanvas, showTip, themeColour */
/* exported Timeline */
"use strict";

const TIMELINE_TOP = 20;
const TIMELINE_AXIS = 18;
const DRAG_PIXELS = 3;
const PEAK_REACH_PIXELS = 3;
/** The rest of the page follows a drag when it pauses, so that dragging never stutters. */
const DRAG_PAUSE_MS = 80;
const TICK_PIXELS = 110;
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];

class Timeline {
  /**
   * @param {View} view
   * @param {Side} side
   * @param {string} title
   */
  constructor(view, side, title) {
    this.view = view;
    this.side = side;
    this.title = title;
    /** @type {{x: number, moved: boolean} | null} */
    this.drag = null;
    this.pauseTimer = 0;
    this.width = 1;
    /** The rate that reaches the top. */
    this.highest = 0;
    this.canvas = document.createElement("canvas");
    this.canvas.addEventListener("pointerdown", (event) => this.press(event));
    this.canvas.addEventListener("pointermove", (event) => this.move(event));
    this.canvas.addEventListener("lostpointercapture", () => this.release());
    this.canvas.addEventListener("pointerleave", hideTip);
  }

  /** @param {number} x */
  columnAt(x) {
    const count = this.side.timeline.length;
    return Math.max(0, Math.min(count - 1, Math.floor((x / this.width) * count)));
  }

  /** @param {number} ms */
  xAt(ms) {
    const { originMs, columnMs, timeline } = this.side;
    return ((ms - originMs) / columnMs / timeline.length) * this.width;
  }

  /**
   * The busiest column under a pixel, so that a spike never hides.
   * @param {number} x
   */
  peakAt(x) {
    const { timeline } = this.side;
    const end = x + 1 < this.width ? this.columnAt(x + 1) : timeline.length;
    let peak = this.columnAt(x);
    for (let column = peak + 1; column < end; column++) {
      if (timeline[column] > timeline[peak]) peak = column;
    }
    return peak;
  }

  /**
   * The highest of the coarse sources' busiest seconds near a pixel.
   * @param {number} x
   */
  busiestSecondAt(x) {
    const [first, last] = [-1, 1].map((way) => this.columnAt(x + way * PEAK_REACH_PIXELS));
    const near = [...this.side.peaks].filter(([column]) => column >= first && column <= last);
    return near.map(([, peak]) => peak).sort((a, b) => b.rate - a.rate)[0] || null;
  }

  /** @param {PointerEvent} event */
  press(event) {
    if (event.button !== 0) return;
    this.drag = { x: event.offsetX, moved: false };
    this.canvas.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { drag, side } = this;
    if (drag && (drag.moved || Math.abs(event.offsetX - drag.x) >= DRAG_PIXELS)) {
      const ends = [this.columnAt(drag.x), this.columnAt(event.offsetX)];
      drag.moved = true;
      side.span = { from: Math.min(...ends), to: Math.max(...ends) + 1 };
      showTip(event, [formatSpan(...side.boundsOf(side.span))]);
      this.draw();
      clearTimeout(this.pauseTimer);
      this.pauseTimer = setTimeout(() => this.commitSpan(), DRAG_PAUSE_MS);
    } else {
      const column = this.peakAt(event.offsetX);
      const sampled = side.secondsIn({ from: column, to: column + 1 }) > 0;
      const load = sampled ? this.view.formatRate(side.timeline[column]) : "not sampled";
      const lines = [formatClock(side.timeAt(column)).join(" "), load];
      const peak = this.busiestSecondAt(event.offsetX);
      if (peak) {
        const [, time] = formatClock(side.timeAt(peak.from));
        lines.push(`busiest second, ${time}: ${this.view.formatRate(peak.rate)}`);
      }
      showTip(event, lines);
    }
  }

  release() {
    const { drag, side } = this;
    if (drag && !drag.moved) side.span = side.span ? null : this.busiestSecondAt(drag.x);
    clearTimeout(this.pauseTimer);
    this.commitSpan();
    this.drag = null;
  }

  commitSpan() {
    const { span, originMs, columnMs } = this.side;
    /** @param {number} column */
    const msAt = (column) => originMs + Math.round(column * columnMs);
    this.view.changeTime("spans", this.side, span && [msAt(span.from), msAt(span.to)], this.drag);
  }

  draw() {
    this.width = this.canvas.clientWidth;
    const context = prepareCanvas(this.canvas);
    const base = this.canvas.clientHeight - TIMELINE_AXIS;
    context.fillStyle = themeColour("panel");
    for (const [start, end] of this.side.covered) {
      const x = this.xAt(start);
      context.fillRect(x, TIMELINE_TOP, this.xAt(end) - x, base - TIMELINE_TOP);
    }
    this.drawPeaks(context, base);
    this.drawBars(context, base, this.highest);
    this.drawSpan(context, base);
    this.drawAxis(context, base);
    this.drawCaptions(context);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} base @param {number} highest */
  drawBars(context, base, highest) {
    const { span, timeline } = this.side;
    const roomy = this.width / timeline.length >= 5;
    context.fillStyle = themeColour("accent");
    for (let x = 0; x < this.width; x++) {
      const column = this.peakAt(x);
      if (timeline[column] === 0 || (roomy && this.columnAt(x + 1) !== column)) continue;
      const height = Math.max(1, (timeline[column] / highest) * (base - TIMELINE_TOP));
      context.globalAlpha = !span || (column >= span.from && column < span.to) ? 0.8 : 0.22;
      context.fillRect(x, base - height, 1, height);
    }
    context.globalAlpha = 1;
  }

  /**
   * Grey, as over months they stand so close that they could be taken for the load.
   * @param {CanvasRenderingContext2D} context
   * @param {number} base
   */
  drawPeaks(context, base) {
    context.beginPath();
    for (const { from, rate } of this.side.peaks.values()) {
      const height = (rate / this.highest) * (base - TIMELINE_TOP);
      context.rect(Math.floor(this.xAt(this.side.timeAt(from))), base - height, 1, height);
    }
    context.fillStyle = themeColour("faint");
    context.globalAlpha = 0.5;
    context.fill();
    context.globalAlpha = 1;
  }

  /** @param {CanvasRenderingContext2D} context @param {number} base */
  drawSpan(context, base) {
    const { span, originMs, columnMs } = this.side;
    if (!span) return;
    const [left, right] = [span.from, span.to].map(
      (column) => Math.round(this.xAt(originMs + column * columnMs)));
    context.strokeStyle = themeColour("text");
    context.strokeRect(left + 0.5, TIMELINE_TOP - 0.5, right - left - 1, base - TIMELINE_TOP + 1);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} base */
  drawAxis(context, base) {
    const { startMs, endMs } = this.side.data;
    const least = TICK_PIXELS / (this.xAt(this.side.originMs + 1000) || 1);
    const seconds = TICK_SECONDS.find((tick) => tick >= least) || Math.ceil(least / 86400) * 86400;
    const tickMs = seconds * 1000;
    const zoneMs = new Date(startMs).getTimezoneOffset() * 60000;
    context.fillStyle = themeColour("faint");
    const firstMs = Math.ceil((startMs - zoneMs) / tickMs) * tickMs + zoneMs;
    for (let ms = firstMs; ms < endMs; ms += tickMs) {
      const [day, time] = formatClock(ms);
      const isDay = time === "00:00:00" || seconds >= 86400;
      const label = isDay ? day : time.slice(0, seconds < 60 ? 8 : 5);
      const x = Math.round(this.xAt(ms));
      if (x + 4 + context.measureText(label).width > this.width) break;
      context.fillRect(x, base, 1, 5);
      context.fillText(label, x + 4, base + 11);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  drawCaptions(context) {
    const peak = `${this.title}peak ${this.view.formatRate(this.side.highest)}`;
    const hint = this.side.span ? "click to see all again" : "drag to choose a span";
    context.fillText(peak, 0, 8);
    if (context.measureText(`${peak}    ${hint}`).width > this.width) return;
    context.textAlign = "right";
    context.fillText(hint, this.width, 8);
  }
}
