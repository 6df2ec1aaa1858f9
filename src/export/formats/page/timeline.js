// One side's load over time, with what belongs along it. Where seconds share a pixel, the bar is
// their mean and a paler one rises to the busiest, so that a spike never hides.
/* global CgroupLanes, FindingMarks, HostLanes, Load, TimeScale, TimelineGestures */
/* global formatClock, formatSpan, prepareCanvas, textElement, themeColour */
/* exported Timelines */
"use strict";

const TIMELINE_TOP = 7;
const TIMELINE_AXIS = 18;
const TIMELINE_KEYS = "← → choose · Shift resizes · + − zoom · B busiest · Esc all";

class Timeline {
  /** @param {View} view @param {Side} side @param {string} title */
  constructor(view, side, title) {
    this.view = view;
    this.side = side;
    this.title = title;
    this.hosts = [...new Set(side.data.sources.map(({ host }) => host))].filter(Boolean);
    this.load = new Load(side, view.isDifference);
    this.scale = new TimeScale(side);
    /** The rate that reaches the top. */
    this.highest = 0;
    /** @type {(LoadSummary | null)[]} By pixel. */
    this.bars = [];
    /** @type {LoadSummary | null} The highest of them. */
    this.busiest = null;

    this.canvas = document.createElement("canvas");
    this.canvas.className = "load";
    this.canvas.tabIndex = 0;
    this.canvas.setAttribute("role", "application");
    this.canvas.setAttribute("aria-label", `${title}Timeline. ${TIMELINE_KEYS}`);
    this.gestures = new TimelineGestures(this);
    this.caption = textElement("span", "");
    this.hint = textElement("span", "");
    this.hint.className = "hint";
    this.hint.dataset.keys = TIMELINE_KEYS;
    this.buttons = {
      busiest: this.makeButton("Busiest", "Choose the busiest second in view",
        () => this.gestures.chooseBusiest()),
      zoomIn: this.makeButton("+", "Zoom in, on the span if there is one",
        () => this.gestures.zoomIn()),
      zoomOut: this.makeButton("−", "Zoom out", () => this.gestures.zoomOut()),
    };
    const bar = textElement("div", "");
    bar.className = "bar";
    bar.append(this.caption, this.hint, ...Object.values(this.buttons));
    this.element = textElement("div", "");
    this.element.className = "timeline";
    this.element.append(bar, this.canvas);
  }

  /** @param {string} text @param {string} meaning @param {() => void} act */
  makeButton(text, meaning, act) {
    const button = textElement("button", text);
    button.title = meaning;
    button.setAttribute("aria-label", meaning);
    button.addEventListener("click", act);
    return button;
  }

  /** The one that is being dragged, or else the chosen one. */
  get span() {
    const { drag } = this.gestures;
    return (drag && drag.span) || this.side.span;
  }

  /** The highest rate in view. */
  get peak() {
    return this.busiest ? this.busiest.peak : 0;
  }

  /** @param {TimeRange | null} range What it is to show. */
  layOut(range) {
    const { scale, load } = this;
    scale.show(range, this.canvas.clientWidth);
    this.bars = Array.from({ length: scale.width }, (_, x) => load.within(scale.pixel(x)));
    this.busiest = null;
    for (const bar of this.bars) if (bar && bar.peak > this.peak) this.busiest = bar;
  }

  /** @param {TimeRange} range @returns {string[]} */
  describe(range) {
    const { view, side } = this;
    const load = this.load.within(range);
    const isSecond = range[1] - range[0] === 1000;
    const time = isSecond ? formatClock(range[0]).join(" ") : formatSpan(...side.boundsOf(range));
    if (!load) return [time, "not sampled"];
    const lines = [time, view.formatRate(load.mean) + this.perHost];
    const [start, end] = load.busiest;
    if (end - start > 1000 && load.peak > 0) lines.push("the mean of a step");
    else if (!isSecond && load.peak > load.mean) {
      lines.push(`busiest second, ${formatClock(start)[1]}: ${view.formatRate(load.peak)}`);
    }
    return lines;
  }

  get perHost() {
    return this.load.perHost && this.hosts.length > 1 ? " per host" : "";
  }

  draw() {
    const { scale, canvas } = this;
    const context = prepareCanvas(canvas);
    const base = canvas.clientHeight - TIMELINE_AXIS;
    this.drawBars(context, base);
    this.drawSpan(context, base);
    scale.drawAxis(context, base);
    const peak = this.view.formatRate(this.peak);
    this.caption.textContent = `${this.title}peak ${peak}${this.perHost}`;
    this.hint.textContent =
      this.side.span ? "click to see all again" : "drag to choose a span, scroll to zoom";
    this.buttons.zoomOut.setAttribute("aria-disabled", String(scale.range === scale.whole));
  }

  /** @param {CanvasRenderingContext2D} context @param {number} base */
  drawBars(context, base) {
    const { scale, span } = this;
    const [panel, accent] = ["panel", "accent"].map(themeColour);
    const isRoomy = scale.xAt(scale.range[0] + 1000) >= 5;
    /** @param {number} x @param {number} rate @param {number} alpha */
    const drawBar = (x, rate, alpha) => {
      const height = Math.max(1, (rate / this.highest) * (base - TIMELINE_TOP));
      context.globalAlpha = alpha;
      context.fillRect(x, base - height, 1, height);
    };
    for (let x = 0; x < scale.width; x++) {
      const [from, to] = scale.pixel(x);
      const load = this.bars[x];
      if (!load) continue;
      context.fillStyle = panel;
      context.globalAlpha = 1;
      context.fillRect(x, TIMELINE_TOP, 1, base - TIMELINE_TOP);
      if (load.peak === 0 || (isRoomy && Math.floor(from / 1000) < Math.floor(to / 1000))) continue;
      const alpha = !span || (to > span[0] && from < span[1]) ? 1 : 0.3;
      context.fillStyle = accent;
      drawBar(x, load.peak, 0.45 * alpha);
      drawBar(x, load.mean, 0.65 * alpha);
    }
    context.globalAlpha = 1;
    this.drawPeak(context, base);
  }

  /**
   * A dot on the busiest second, if that is too narrow to catch the eye.
   * @param {CanvasRenderingContext2D} context
   * @param {number} base
   */
  drawPeak(context, base) {
    const load = this.busiest;
    if (!load) return;
    const [left, right] = load.busiest.map((ms) => this.scale.xAt(ms));
    if (right - left >= 3) return;
    const y = base - (load.peak / this.highest) * (base - TIMELINE_TOP);
    context.fillStyle = themeColour("accent");
    context.beginPath();
    context.arc(Math.floor(left) + 0.5, y, 3, 0, 2 * Math.PI);
    context.fill();
  }

  /** @param {CanvasRenderingContext2D} context @param {number} base */
  drawSpan(context, base) {
    if (!this.span) return;
    const [left, right] = this.span.map((ms) => Math.round(this.scale.xAt(ms)));
    const margin = right - left < 3 ? 3 : 0;
    context.strokeStyle = themeColour("text");
    context.strokeRect(left - margin + 0.5, TIMELINE_TOP - 0.5, right - left + 2 * margin - 1,
      base - TIMELINE_TOP + 1);
  }
}

/** The timelines of all sides, which have one height for one rate. */
class Timelines {
  /** @param {View} view @param {PageData} data @param {HTMLElement} section */
  constructor(view, { cgroups, findings }, section) {
    this.view = view;
    section.hidden = Boolean(view.lacks.sample_times);
    this.all = (section.hidden ? [] : view.sides).map((side, i) => {
      return new Timeline(view, side, view.isDifference ? ["Before: ", "After: "][i] : "");
    });
    section.append(...this.all.map(({ element }) => element));
    this.hosts = view.isDifference && !section.hidden ? new HostLanes(this.all) : null;
    this.marks = findings.length > 0 ? new FindingMarks(this.all[0], findings) : null;
    const hasCgroups = cgroups.length > 0 && !section.hidden;
    this.cgroups = hasCgroups ? new CgroupLanes(this.all[0], cgroups) : null;
  }

  /** Call it when the sides have chosen their rows. */
  update() {
    for (const { load } of this.all) load.update();
    if (this.hosts) this.hosts.update();
  }

  draw() {
    this.all.forEach((timeline, i) => timeline.layOut(this.view.state.ranges[i]));
    const highest = Math.max(...this.all.map(({ peak }) => peak));
    for (const timeline of this.all) {
      timeline.highest = highest;
      timeline.draw();
    }
    for (const part of [this.hosts, this.marks, this.cgroups]) if (part) part.draw();
  }
}
