// The functions with their own and total values. Picking a row shows it in the flame graph.
/* global element, formatCount, formatPercent, isListed, textElement */
/* exported FunctionTable */
"use strict";

/** Rows are made this many at a time, as a browser lays out thousands slowly. */
const TABLE_PAGE_ROWS = 40;
/** Where the figures leave less than this to a function and its module, a row takes more lines. */
const NAMES_MIN_PIXELS = 260;
const NUMBER_PIXELS = 106;

/** @type {Record<string, number>} */
const ROW_MOVES = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity };

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} style A class of the style sheet.
 * @property {(fn: number) => number | string} key What it sorts by.
 * @property {(fn: number, cell: HTMLElement) => void} fill
 */

/** @param {string} title @param {string} style @param {string[]} texts @returns {Column} */
function textColumn(title, style, texts) {
  const keys = texts.map((text) => text.toLowerCase());
  return {
    title,
    style,
    key: (fn) => keys[fn],
    fill: (fn, cell) => (cell.title = cell.textContent = texts[fn]),
  };
}

/** @param {View} view @param {string} title @param {Float64Array} values @returns {Column} */
function valueColumn(view, title, values) {
  return {
    title,
    style: "number",
    key: (fn) => values[fn],
    fill: (fn, cell) => (cell.textContent = view.formatValue(values[fn])),
  };
}

/** @param {Side} side @param {string} title @param {Float64Array} values @returns {Column} */
function shareColumn(side, title, values) {
  return {
    title,
    style: "number share",
    key: (fn) => values[fn],
    fill(fn, cell) {
      cell.textContent = formatPercent(values[fn], side.total);
      cell.style.setProperty("--share", `${(100 * values[fn]) / side.total}%`);
    },
  };
}

/** @param {View} view @param {string} title @param {Float64Array[]} sides @returns {Column} */
function changeColumn(view, title, [before, after]) {
  const isOwn = before === view.sides[0].functionOwn;
  return {
    title,
    style: "number",
    key: (fn) => (isOwn ? view.verdicts.precedenceOf(fn) : after[fn] - before[fn]),
    fill(fn, cell) {
      const values = [before[fn], after[fn]];
      cell.textContent = view.formatChange(values);
      const way = after[fn] > before[fn] ? "worse" : "better";
      cell.classList.add(view.verdicts.isReal(fn, isOwn) ? way : "noise");
    },
  };
}

/** @param {View} view @param {string} title @param {Float64Array[]} values One for each side. */
function numberColumns(view, title, values) {
  if (!view.isDifference) {
    const [only] = values;
    return [shareColumn(view.sides[0], `${title} %`, only), valueColumn(view, title, only)];
  }
  return [
    changeColumn(view, `${title} change`, values),
    valueColumn(view, "before", values[0]),
    valueColumn(view, "after", values[1]),
  ];
}

class FunctionTable {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.columns = [
      ...numberColumns(view, "Own", view.sides.map((side) => side.functionOwn)),
      ...numberColumns(view, "Total", view.sides.map((side) => side.functionTotal)),
      textColumn("Function", "name", view.tree.names),
      textColumn("Module", "module", view.tree.modules),
    ];
    /** @type {number[]} The functions that pass the search, in order. */
    this.listed = [];

    this.body = element("#functions tbody", HTMLTableSectionElement);
    this.body.addEventListener("keydown", (event) => this.takeKey(event));
    this.window = element("#functions", HTMLElement);
    new ResizeObserver(() => this.fitWidth()).observe(this.window);
    this.more = element("#more", HTMLButtonElement);
    this.more.addEventListener("click", () => this.showMore());
    this.headings = this.columns.map((column) => this.makeHeading(column));
    element("#functions thead", HTMLTableSectionElement).insertRow().append(...this.headings);
  }

  /** @param {Column} column */
  makeHeading(column) {
    const heading = document.createElement("th");
    heading.className = column.style;
    heading.append(textElement("button", column.title));
    heading.addEventListener("click", () => {
      const reversed = column === this.sortedBy && !this.view.state.reversed;
      this.view.change({ sort: this.columns.indexOf(column), reversed });
    });
    return heading;
  }

  get sortedBy() {
    return this.columns[this.view.state.sort] || this.columns[0];
  }

  get descending() {
    return this.sortedBy.style.startsWith("number") !== this.view.state.reversed;
  }

  update() {
    const { tree, sides, found } = this.view;
    const keys = tree.names.map((_, fn) => this.sortedBy.key(fn));
    const sign = this.descending ? -1 : 1;
    this.listed = [...keys.keys()]
      .filter((fn) => isListed(tree.kinds[fn]) || sides.some((s) => s.functionOwn[fn] > 0))
      .filter((fn) => !found || found[fn])
      .filter((fn) => sides.some((side) => side.functionTotal[fn] > 0))
      .sort((a, b) => (keys[a] === keys[b] ? a - b : keys[a] < keys[b] ? -sign : sign));

    const order = this.descending ? "descending" : "ascending";
    this.headings.forEach((heading, i) => {
      heading.setAttribute("aria-sort", this.columns[i] === this.sortedBy ? order : "none");
    });
    this.body.replaceChildren();
    this.addRows(TABLE_PAGE_ROWS);
    this.window.scrollTop = 0;
  }

  fitWidth() {
    const numbers = this.columns.filter(({ style }) => style.startsWith("number")).length;
    const room = this.window.offsetWidth - numbers * NUMBER_PIXELS;
    this.window.classList.toggle("narrow", room < NAMES_MIN_PIXELS);
  }

  showMore() {
    const first = this.body.rows.length;
    this.addRows(10 * TABLE_PAGE_ROWS);
    this.focusRow(first);
  }

  /**
   * Tab stops at one row alone, the one that had the focus last.
   * @param {number} position
   */
  focusRow(position) {
    const { rows } = this.body;
    if (position >= rows.length) this.addRows(TABLE_PAGE_ROWS);
    const next = rows[Math.max(0, Math.min(position, rows.length - 1))];
    for (const row of rows) row.tabIndex = row === next ? 0 : -1;
    next.focus();
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    const row = /** @type {HTMLTableRowElement} */ (event.target);
    const move = ROW_MOVES[event.key];
    if (move) this.focusRow(row.sectionRowIndex + move);
    else if (event.key === "Enter" || event.key === " ") row.click();
    else return;
    event.preventDefault();
  }

  /** @param {number} fn */
  pick(fn) {
    const { picked, search } = this.view.state;
    if (fn === picked) {
      this.view.change({ picked: -1, seeking: search !== "" });
    } else {
      this.view.change({ picked: fn, seeking: true });
      element("#flame", HTMLElement).scrollIntoView({ block: "nearest" });
    }
  }

  /** @param {number} count */
  addRows(count) {
    const first = this.body.rows.length;
    this.body.append(...this.listed.slice(first, first + count).map((fn) => this.makeRow(fn)));
    const left = this.listed.length - this.body.rows.length;
    this.more.hidden = left === 0;
    this.more.textContent = `Show more of the other ${formatCount(left)}`;
  }

  /** @param {number} fn */
  makeRow(fn) {
    const row = document.createElement("tr");
    for (const column of this.columns) {
      const cell = row.insertCell();
      cell.className = column.style;
      column.fill(fn, cell);
    }
    row.classList.toggle("picked", fn === this.view.state.picked);
    row.tabIndex = fn === this.listed[0] ? 0 : -1;
    row.addEventListener("click", () => {
      this.focusRow(row.sectionRowIndex);
      this.pick(fn);
    });
    return row;
  }

  showPicked() {
    [...this.body.rows].forEach((row, i) => {
      row.classList.toggle("picked", this.listed[i] === this.view.state.picked);
    });
  }
}
