// Small charts under a timeline and on its scale, and those of the hosts in a difference.
/* global Load, formatSpan, hideTip, prepareCanvas, showTip, textElement, themeColour */
/* exported Lane, HostLanes, makeFold */
"use strict";

/** A side has lanes for this many hosts, the busiest ones. */
const LISTED_HOSTS = 12;

/**
 * @typedef {object} LaneContent
 * @property {(range: TimeRange) => {value: number, limit?: number} | null} heightOf The highest.
 * @property {(range: TimeRange) => string} describe
 */

/**
 * A part under a timeline that can be folded away.
 * @param {Timeline} timeline
 * @param {string} title
 */
function makeFold(timeline, title) {
  const fold = document.createElement("details");
  fold.open = true;
  fold.append(textElement("summary", title));
  timeline.element.append(fold);
  return fold;
}

/** Its label has the figures of the span or, without one, of all the time. */
class Lane {
  /** @param {Timeline} timeline @param {string} name @param {LaneContent} content */
  constructor(timeline, name, content) {
    this.timeline = timeline;
    this.content = content;
    this.canvas = document.createElement("canvas");
    this.figures = textElement("span", "");
    const label = textElement("div", "");
    label.append(textElement("b", name), " ", this.figures);
    this.element = textElement("div", "");
    this.element.className = "lane";
    this.element.append(label, this.canvas);
    this.canvas.addEventListener("pointerleave", hideTip);
    this.canvas.addEventListener("pointermove", (event) => {
      const range = timeline.scale.secondsBetween(event.offsetX, event.offsetX);
      showTip(event, [formatSpan(...range), `${name}: ${content.describe(range)}`]);
    });
  }

  /** The highest value or limit in view. */
  get peak() {
    const { value = 0, limit = 0 } = this.content.heightOf(this.timeline.scale.range) || {};
    return Math.max(value, limit);
  }

  /** @param {number} highest The value that reaches the top. */
  draw(highest = this.peak) {
    const { scale, side } = this.timeline;
    const [from, to] = side.boundsOf(side.span);
    this.figures.textContent = this.content.describe([from, to]);
    const context = prepareCanvas(this.canvas);
    const base = this.canvas.clientHeight;
    const [panel, bar, line] = ["panel", "lane", "worse"].map(themeColour);
    /** @param {string} colour @param {number} x @param {number} y @param {number} height */
    const fill = (colour, x, y, height) => {
      context.fillStyle = colour;
      context.fillRect(x, y, 1, height);
    };
    for (let x = 0; x < scale.width; x++) {
      const [start, end] = scale.pixel(x);
      const height = this.content.heightOf([start, end]);
      if (!height) continue;
      context.globalAlpha = 1;
      fill(panel, x, 0, base);
      context.globalAlpha = end > from && start < to ? 1 : 0.35;
      if (height.value > 0) fill(bar, x, base, -Math.max(1, (height.value / highest) * base));
      if (height.limit) fill(line, x, Math.round((1 - height.limit / highest) * (base - 1)), 1);
    }
  }
}

/**
 * A side's hosts that have processes of their own, the busiest first.
 * @param {Side} side
 */
function busiestHosts({ data: { sources, processes, rowProcesses, rowWeights } }) {
  /** @type {Map<string, number>} */
  const weights = new Map();
  rowProcesses.forEach((process, row) => {
    const { host } = sources[processes[process][2]];
    if (host) weights.set(host, (weights.get(host) || 0) + rowWeights[row]);
  });
  return [...weights].sort((a, b) => b[1] - a[1]).map(([host]) => host);
}

/** A lane for each host of each side that has several. All have one height for one rate. */
class HostLanes {
  /** @param {Timeline[]} timelines */
  constructor(timelines) {
    this.hosts = timelines.flatMap((timeline) => {
      const hosts = busiestHosts(timeline.side);
      if (timeline.hosts.length < 2 || hosts.length === 0) return [];
      const listed = hosts.slice(0, LISTED_HOSTS);
      const some = listed.length < timeline.hosts.length ? `The busiest ${listed.length} of ` : "";
      const fold = makeFold(timeline, `${some}${timeline.hosts.length} hosts`);
      const list = fold.appendChild(textElement("div", ""));
      list.className = "hosts";
      list.tabIndex = 0;
      fold.addEventListener("toggle", () => this.draw());
      return listed.map((host) => this.addLane(timeline, host, list));
    });
  }

  /** @param {Timeline} timeline @param {string} host @param {HTMLElement} list */
  addLane(timeline, host, list) {
    const load = new Load(timeline.side, true, timeline.load.edges);
    const lane = new Lane(timeline, host, {
      heightOf(range) {
        const within = load.within(range);
        return within && { value: within.peak };
      },
      describe(range) {
        const within = load.within(range);
        return within ? timeline.view.formatRate(within.mean) : "not sampled";
      },
    });
    list.append(lane.element);
    return { host, load, lane };
  }

  update() {
    for (const { host, load } of this.hosts) load.update(host);
  }

  draw() {
    const highest = Math.max(...this.hosts.map(({ lane }) => lane.peak));
    for (const { lane } of this.hosts) lane.draw(highest);
  }
}
