// Ties the controls to the view, and redoes at most once a frame what a change made stale.
/* global Flame, FunctionTable, Kind, Timeline, View, element, legendOf, textElement */
/* global formatCount, formatPercent, formatSeconds, formatSpan */
/* exported page */
"use strict";

/** The filter offers this many of a program's processes, the busiest ones. */
const LISTED_PROCESSES = 12;

/** The steps from the data to the screen. Each needs those before it. */
const Step = { choose: 0, measure: 1, list: 2, layOut: 3, draw: 4, none: 5 };

/**
 * Each program, followed by its processes if it has several, the busiest first.
 * @param {View} view
 * @returns {{label: string, choice: ProcessChoice}[]}
 */
function processChoices(view) {
  /** @type {Map<string, {weight: number, processes: Map<string, [number, ProcessChoice]>}>} */
  const programs = new Map();
  const severalHosts = hostsOf(view).length > 1;
  for (const { data } of view.sides) {
    const weights = new Float64Array(data.processes.length);
    data.rowProcesses.forEach((process, row) => {
      if (data.events[data.rowEvents[row]].name !== view.event.name) return;
      weights[process] += data.rowWeights[row];
    });
    data.processes.forEach(([program, pid, source], process) => {
      if (weights[process] === 0) return;
      const { host } = data.sources[source];
      const entry = programs.get(program) || { weight: 0, processes: new Map() };
      const where = severalHosts && host ? ` on ${host}` : "";
      const label = `\u2003${program} ${pid < 0 ? "(merged processes)" : pid}${where}`;
      const [known] = entry.processes.get(label) || [0];
      entry.weight += weights[process];
      entry.processes.set(label, [known + weights[process], { program, pid, host }]);
      programs.set(program, entry);
    });
  }
  const whole = [...programs.values()].reduce((sum, entry) => sum + entry.weight, 0);
  return [...programs].sort((a, b) => b[1].weight - a[1].weight).flatMap(([program, entry]) => {
    const processes = [...entry.processes].sort((a, b) => b[1][0] - a[1][0]);
    return [
      { label: `${program} (${formatPercent(entry.weight, whole)})`, choice: { program } },
      ...processes.slice(0, processes.length > 1 ? LISTED_PROCESSES : 0)
        .map(([label, [, choice]]) => ({ label, choice })),
    ];
  });
}

/** @param {View} view */
function hostsOf(view) {
  const hosts = view.sides.flatMap((side) => side.data.sources.map(({ host }) => host));
  return [...new Set(hosts)].filter(Boolean);
}

/**
 * What a side lacks because it is thinned or coarse.
 * @param {Side} side
 */
function describeThinning(side) {
  const [start, end] = side.boundsOf(side.span);
  const stepSeconds = side.data.sources
    .filter(({ startMs, endMs }) => startMs < end && endMs > start)
    .reduce((most, source) => Math.max(most, source.stepSeconds || 0), 0);
  const thinned = side.totalOf(Uint8Array.from(side.tree.kinds, (k) => Number(k === Kind.thinned)));
  return [
    side.data.thinned && "thinned to fit the page",
    side.data.lacksFunctions && "the rarest functions count as [thinned]",
    stepSeconds > 0 && `in steps of up to ${formatSeconds(stepSeconds)}`,
    side.apportioned && "estimated where the span cuts a step",
    thinned > 0 &&
      `${formatPercent(thinned, side.total)} lack middle frames, so Total is a lower bound`,
  ];
}

/**
 * What a side's figures rest on, and what they lack.
 * @param {Side} side
 */
function describeSamples(side) {
  const [start, end] = side.boundsOf(side.span);
  const gapSeconds = (end - start) / 1000 - side.secondsIn(side.span);
  const unnamed = side.functionOwn.reduce(
    (sum, own, fn) => (side.tree.kinds[fn] === Kind.unnamed ? sum + own : sum), 0);
  return [
    `${formatCount(side.samples)} samples`,
    unnamed > 0 && `${formatPercent(unnamed, side.total)} without names`,
    side.lost > 0 && `${formatCount(side.lost)} lost`,
    side.stalledSeconds > 0 &&
      `what ran in ${formatSeconds(side.stalledSeconds)} that lost most samples is not known`,
    side.estimated && "scaled up by an estimate of what was missed",
    side.untimed > 0 && `${formatCount(side.untimed)} not on the timeline`,
    gapSeconds >= 1 && `${formatSeconds(gapSeconds)} not sampled`,
    ...new Set(side.data.sources.map(
      ({ host, cpusWithoutCounter: cpus }) => cpus && `CPU ${cpus} of ${host} had no counter`)),
    side.data.sources.some((source) => source.reduced) && "detail was cut at the memory cap",
    ...describeThinning(side),
  ].filter(Boolean).join(", ");
}

/**
 * The share of each kind of wait, the greatest first.
 * @param {Side} side
 */
function describeWaits({ tree, functionTotal, total }) {
  return [...functionTotal.keys()]
    .filter((fn) => tree.kinds[fn] === Kind.wait && functionTotal[fn] > 0)
    .sort((a, b) => functionTotal[b] - functionTotal[a])
    .map((fn) => {
      const kind = tree.names[fn].slice("[wait: ".length, -1);
      return `${kind} ${formatPercent(functionTotal[fn], total)}`;
    })
    .join(", ");
}

/** @param {View} view */
function summaryOf(view) {
  const [side] = view.sides;
  const { name, clock, waiting } = view.event;
  const what = waiting ? "Waiting" : clock ? `On-CPU time (${name})` : name;
  if (view.isDifference) {
    const per = view.per === "second" ? "" : ` per ${view.per}`;
    const [before, after] = view.sides.map(describeSamples);
    const change = view.describe(view.sides.map(({ total }) => total));
    return `${what}${per}: ${change} · before: ${before} · after: ${after}`;
  }
  const seconds = side.secondsIn(side.span);
  const amount = `${view.formatValue(side.total)} in ${formatSeconds(seconds)}`;
  const rate = view.formatRate(side.total / (seconds || Infinity));
  return side.data.events.length === 0 ? "No event was sampled" :
    [`${what}: ${amount}, or ${rate}`, describeWaits(side), describeSamples(side)]
      .filter(Boolean).join(" · ");
}

/** @param {View} view */
function subjectOf(view) {
  const hosts = hostsOf(view);
  const spans = view.sides.map((side) => formatSpan(...side.boundsOf(side.span)));
  const where = hosts.length > 3 ? `${hosts.length} hosts` : hosts.join(", ");
  return [where, spans.join(" → ")].filter(Boolean).join(" · ");
}

/** @param {View} view */
function describeSearch({ found, sides }) {
  if (!found) return "";
  const shares = sides.map((side) => formatPercent(side.totalOf(found), side.total));
  return found.includes(1) ? `in ${shares.join(" → ")} of all` : "no match";
}

class Page {
  /** @param {PageData} data */
  constructor(data) {
    const view = (this.view = new View(data));
    this.stale = Step.none;
    this.flame = new Flame(view, () => this.redo(Step.layOut));
    this.table = new FunctionTable(view, () => this.redo(Step.draw));
    this.timelines = view.sides.map((side, i) => {
      const title = view.isDifference ? ["Before: ", "After: "][i] : "";
      return new Timeline(view, side, title, () => this.redo(Step.measure));
    });
    element("#timelines", HTMLElement).append(...this.timelines.map(({ canvas }) => canvas));

    const events = data.sides.flatMap((side) => side.events);
    this.events = [...new Map(events.map((event) => [event.name, event])).values()];
    this.eventBox = element("#event", HTMLSelectElement);
    this.eventBox.append(...this.events.map(({ name }) => {
      return new Option(name, name, false, name === data.event);
    }));
    this.eventBox.hidden = this.events.length < 2;
    this.processBox = element("#process", HTMLSelectElement);
    this.searchBox = element("#search", HTMLInputElement);
    this.invertButton = element("#invert", HTMLButtonElement);
    this.resetButton = element("#reset", HTMLButtonElement);

    document.body.classList.toggle("difference", view.isDifference);
    this.showLegend();
    this.listen();
    this.takeEvent();
    this.refresh();
  }

  showLegend() {
    for (const [colour, meaning] of legendOf(this.view)) {
      const [entry, swatch] = [textElement("span", meaning), textElement("i", "")];
      swatch.style.background = colour;
      entry.prepend(swatch);
      element("#legend", HTMLElement).append(entry);
    }
  }

  listen() {
    this.eventBox.addEventListener("change", () => this.takeEvent());
    this.processBox.addEventListener("change", () => this.redo(Step.choose));
    this.searchBox.addEventListener("input", () => this.takeSearch());
    this.invertButton.addEventListener("click", () => this.invert());
    this.resetButton.addEventListener("click", () => this.reset());
    document.addEventListener("keydown", (event) => this.takeKey(event));
    new ResizeObserver(() => this.redo(Step.layOut)).observe(this.flame.window);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.redo(Step.draw);
  }

  takeEvent() {
    const chosen = this.processBox.value;
    this.view.event = this.events[this.eventBox.selectedIndex] || this.view.event;
    this.processBox.replaceChildren(new Option("All processes", ""));
    for (const { label, choice } of processChoices(this.view)) {
      const key = JSON.stringify(choice);
      this.processBox.append(new Option(label, key, false, key === chosen));
    }
    this.redo(Step.choose);
  }

  takeSearch() {
    const query = this.searchBox.value.trim();
    this.view.found = query ? this.view.tree.search(query) : null;
    this.view.picked = -1;
    this.redo(Step.list);
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    if (event.target === this.searchBox) return;
    if (event.key === "/") {
      event.preventDefault();
      this.searchBox.select();
      this.searchBox.focus();
    } else if (event.key === "Escape") {
      this.view.zoom = [];
      this.redo(Step.layOut);
    }
  }

  invert() {
    this.view.inverted = !this.view.inverted;
    this.view.zoom = [];
    this.invertButton.setAttribute("aria-pressed", String(this.view.inverted));
    this.flame.window.scrollTop = 0;
    this.redo(Step.layOut);
  }

  reset() {
    for (const side of this.view.sides) side.span = null;
    this.view.zoom = [];
    this.processBox.value = this.searchBox.value = "";
    this.flame.window.scrollTop = 0;
    this.takeSearch();
    this.redo(Step.choose);
  }

  /** @param {number} step The first one that is stale. */
  redo(step) {
    if (this.stale === Step.none) requestAnimationFrame(() => this.refresh());
    this.stale = Math.min(this.stale, step);
    document.body.setAttribute("aria-busy", "true");
  }

  refresh() {
    const { view, stale } = this;
    this.stale = Step.none;
    if (stale <= Step.choose) {
      const choice = JSON.parse(this.processBox.value || "null");
      for (const side of view.sides) side.choose(view.event.name, choice);
    }
    if (stale <= Step.measure) {
      for (const side of view.sides) side.measure(view.isDifference);
      document.title = element("#subject", HTMLElement).textContent = subjectOf(view);
      element("#summary", HTMLElement).textContent = summaryOf(view);
    }
    if (stale <= Step.list) {
      this.table.update();
      element("#matched", HTMLElement).textContent = describeSearch(view);
    }
    if (stale <= Step.layOut) this.flame.layOut();
    if (stale <= Step.draw) this.draw();
    document.body.setAttribute("aria-busy", "false");
  }

  draw() {
    const { sides, zoom, picked, found } = this.view;
    const peaks = sides.map((side) => side.highest);
    for (const timeline of this.timelines) {
      timeline.highest = Math.max(...peaks);
      timeline.draw();
    }
    this.flame.draw();
    const narrowed = zoom.length > 0 || picked >= 0 || found || this.processBox.value;
    this.resetButton.disabled = !narrowed && sides.every((side) => !side.span);
  }
}

const page = new Page(JSON.parse(element("#data", HTMLScriptElement).text));
