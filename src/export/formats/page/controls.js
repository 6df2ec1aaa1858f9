// The lists, the buttons and the search box between the timeline and the flame graph.
/* global ProcessList, changedFields, element, formatPercent, legendOf, textElement */
/* exported Controls */
"use strict";

/** @param {View} view */
function describeSearch({ found, sides }) {
  if (!found) return "";
  const shares = sides.map((side) => formatPercent(side.totalOf(found), side.total));
  return found.includes(1) ? `in ${shares.join(" → ")} of all` : "no match";
}

class Controls {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.eventBox = element("#event", HTMLSelectElement);
    this.eventBox.append(...view.events.map(({ name }) => new Option(name, name)));
    this.eventBox.hidden = view.events.length < 2;
    this.processes = new ProcessList(view, element("#process", HTMLSelectElement));
    this.searchBox = element("#search", HTMLInputElement);
    this.invertButton = element("#invert", HTMLButtonElement);
    this.resetButton = element("#reset", HTMLButtonElement);
    this.showLegend();
    this.listen();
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
    const { view, eventBox, searchBox } = this;
    eventBox.addEventListener("change", () => {
      view.change({ event: eventBox.value, process: this.processes.choiceFor(eventBox.value) });
    });
    searchBox.addEventListener("input", () => {
      view.change({ search: searchBox.value, picked: -1 }, searchBox);
    });
    this.invertButton.addEventListener("click", () => this.invert());
    this.resetButton.addEventListener("click", () => view.change(this.resetState()));
    document.addEventListener("keydown", (event) => this.takeKey(event));
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    if (event.target === this.searchBox) return;
    if (event.key === "/") {
      event.preventDefault();
      this.searchBox.select();
      this.searchBox.focus();
    } else if (event.key === "Escape") {
      this.view.change({ zoom: [] });
    }
  }

  invert() {
    this.view.change({ inverted: !this.view.state.inverted, zoom: [] });
  }

  resetState() {
    return { ...this.view.first, event: this.view.state.event };
  }

  showMatches() {
    element("#matched", HTMLElement).textContent = describeSearch(this.view);
  }

  showState() {
    const { state } = this.view;
    this.eventBox.value = state.event;
    if (this.searchBox.value !== state.search) this.searchBox.value = state.search;
    this.invertButton.setAttribute("aria-pressed", String(state.inverted));
    this.resetButton.disabled = changedFields(state, this.resetState()).length === 0;
  }
}
