// The lists, the buttons and the search box between the timeline and the flame graph.
/* global EventSwitch, Kind, ProcessList, changedFields, legendOf, widestPath */
/* global element, formatPercent, textElement */
/* exported Controls */
"use strict";

/** @param {View} view */
function describeSearch({ found, mistake, sides }) {
  if (!found) return mistake && `Not a regular expression: ${mistake}`;
  const shares = sides.map((side) => formatPercent(side.totalOf(found), side.total));
  return found.includes(1) ? `in ${shares.join(" → ")} of all` : "no match";
}

class Controls {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.events = new EventSwitch(view, (event) => {
      view.change({ event, process: this.processes.choiceFor(event) });
    });
    this.processes = new ProcessList(view, element("#process", HTMLSelectElement));
    this.searchBox = element("#search", HTMLInputElement);
    this.invertButton = element("#invert", HTMLButtonElement);
    this.resetButton = element("#reset", HTMLButtonElement);
    this.listen();
  }

  showLegend() {
    const entries = legendOf(this.view).map(([colour, meaning]) => {
      const [entry, swatch] = [textElement("span", meaning), textElement("i", "")];
      swatch.style.background = colour;
      entry.prepend(swatch);
      return entry;
    });
    element("#legend", HTMLElement).replaceChildren(...entries);
  }

  listen() {
    const { view, searchBox } = this;
    searchBox.addEventListener("input", () => {
      const search = searchBox.value;
      view.change({ search, picked: -1, seeking: search !== "" }, searchBox);
    });
    searchBox.addEventListener("keydown", ({ key }) => {
      if (key === "Enter") element("#flame", HTMLElement).focus();
    });
    this.invertButton.addEventListener("click", () => this.invert());
    this.resetButton.addEventListener("click", () => view.change(this.resetState()));
    document.addEventListener("keydown", (event) => this.takeKey(event));
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    if (event.target === this.searchBox || event.defaultPrevented) return;
    if (event.key === "/") {
      event.preventDefault();
      this.searchBox.select();
      this.searchBox.focus();
    } else if (event.key === "Escape") {
      this.view.change({ zoom: [], invertedZoom: [], picked: -1, seeking: false });
    }
  }

  /** Turns the graph over, and stays with the function that was picked or zoomed on. */
  invert() {
    const { tree, sides, state, subject } = this.view;
    const changes = { inverted: !state.inverted, zoom: state.zoom, invertedZoom: [], picked: -1 };
    if (changes.inverted && tree.kinds[subject] === Kind.program) {
      // Nothing calls a program, so it becomes the choice of the list.
      const process = state.process || { program: tree.names[subject] };
      this.view.change({ ...changes, zoom: [], process, seeking: false });
      return;
    }
    if (subject >= 0 && subject !== state.zoom[state.zoom.length - 1]) {
      changes.zoom = widestPath(tree, sides, tree.markOnly(subject));
    }
    this.view.change({ ...changes, seeking: state.seeking && subject < 0 });
  }

  resetState() {
    return { ...this.view.first, event: this.view.state.event };
  }

  showMatches() {
    element("#matched", HTMLElement).textContent = describeSearch(this.view);
    this.searchBox.setAttribute("aria-invalid", String(this.view.mistake !== ""));
  }

  showState() {
    const { state } = this.view;
    this.events.showState();
    if (this.searchBox.value !== state.search) this.searchBox.value = state.search;
    this.invertButton.setAttribute("aria-pressed", String(state.inverted));
    this.resetButton.disabled = changedFields(state, this.resetState()).length === 0;
  }
}
