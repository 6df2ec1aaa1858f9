// Brings the parts of the page up to date with the State, at most once a frame, and redoes only
// what a change made stale.
/* global Address, Controls, Details, Flame, FunctionTable, Timelines, View */
/* global changedFields, element, hideTip, subjectOf, summaryOf */
/* exported page */
"use strict";

/** The steps from the data to the screen. Each needs those before it. */
const Step = { choose: 0, measure: 1, list: 2, layOut: 3, draw: 4, none: 5 };

/** @type {Record<keyof State, number>} The first step that a change of each field makes stale. */
const FIELD_STEPS = {
  event: Step.choose,
  process: Step.choose,
  spans: Step.measure,
  search: Step.list,
  sort: Step.list,
  reversed: Step.list,
  zoom: Step.layOut,
  inverted: Step.layOut,
  invertedZoom: Step.layOut,
  picked: Step.layOut,
  seeking: Step.layOut,
  ranges: Step.draw,
  cgroup: Step.draw,
};

class Page {
  /** @param {PageData} data */
  constructor(data) {
    const view = (this.view = new View(data, (state, gesture) => {
      if (this.moveTo(state)) this.address.write(gesture);
    }));
    this.address = new Address(view);
    this.controls = new Controls(view);
    this.flame = new Flame(view);
    this.table = new FunctionTable(view);
    this.details = new Details(view);
    this.timelines = new Timelines(view, data, element("#timelines", HTMLElement));
    document.body.classList.toggle("difference", view.isDifference);

    this.stale = Step.choose;
    this.moveTo(this.address.read());
    this.refresh();
    this.address.follow((state) => this.moveTo(state));
    for (const event of ["pointerup", "resize"]) addEventListener(event, hideTip);
    new ResizeObserver(() => this.redo(Step.layOut)).observe(this.flame.window);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.redo(Step.draw);
  }

  /**
   * Tells whether anything changed.
   * @param {State} state
   */
  moveTo(state) {
    const fields = changedFields(this.view.state, state);
    this.view.adopt(state);
    for (const field of fields) this.redo(FIELD_STEPS[field]);
    if (fields.length > 0) hideTip();
    return fields.length > 0;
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
      for (const side of view.sides) side.choose(view.event.name, view.state.process);
      this.timelines.update();
      this.controls.showLegend();
    }
    if (stale <= Step.measure) {
      for (const side of view.sides) side.measure(view.isDifference);
      document.title = element("#subject", HTMLElement).textContent = subjectOf(view);
      if (!document.title) document.title = "perfsnap";
      element("#summary", HTMLElement).textContent = summaryOf(view);
      this.controls.processes.update();
    }
    if (stale <= Step.list) {
      this.table.update();
      this.controls.showMatches();
    }
    if (stale <= Step.layOut) {
      this.flame.layOut();
      this.details.update();
    }
    if (stale <= Step.draw) this.draw();
    document.body.setAttribute("aria-busy", "false");
  }

  draw() {
    this.timelines.draw();
    this.flame.draw();
    this.table.showPicked();
    this.controls.showState();
  }
}

const page = new Page(JSON.parse(element("#data", HTMLScriptElement).text));
