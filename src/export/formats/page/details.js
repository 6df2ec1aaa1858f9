// The panel with the file and the hottest lines of the function that was picked or zoomed on.
/* global element, isCode, originOf, textElement */
/* exported Details */
"use strict";

const DETAILS_LINES = 12;

/** @param {string} tag @param {string[]} texts */
function rowOf(tag, texts) {
  const row = document.createElement("tr");
  row.append(...texts.map((text) => textElement(tag, text)));
  return row;
}

class Details {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.panel = element("#details", HTMLElement);
    this.help = [...this.panel.children];
  }

  update() {
    const fn = this.view.subject;
    this.panel.replaceChildren(...(fn < 0 ? this.help : this.describe(fn)));
    this.panel.classList.toggle("idle", fn < 0);
    this.panel.scrollTop = 0;
  }

  /** @param {number} fn */
  describe(fn) {
    const { view } = this;
    const { file, bySide } = view.lines.of(fn);
    const titles = view.isDifference ? ["Before", "After"] : ["Line"];
    const tables = bySide.flatMap((lines, i) => lines.length ? this.tableOf(titles[i], lines) : []);
    const place = [file, originOf(view.tree, fn)].filter(Boolean).join(" · ");
    const total = view.describe(view.sides.map((side) => side.functionTotal[fn]), fn);
    const notes = [place, `Total: ${total}`, this.explainLack(fn, bySide.flat())].filter(Boolean);
    const paragraphs = notes.map((note) => textElement("p", note));
    return [textElement("h2", view.tree.names[fn]), ...paragraphs, ...tables];
  }

  /**
   * Why the lines do not add up to the function, if they do not.
   * @param {number} fn
   * @param {HotLine[]} lines
   */
  explainLack(fn, lines) {
    const { tree, sides } = this.view;
    const total = sides.reduce((sum, side) => sum + side.functionTotal[fn], 0);
    const placed = lines.reduce((sum, line) => sum + line.total, 0);
    if (!isCode(tree.kinds[fn]) || placed >= 0.999 * total) return "";
    if (this.view.lines.data.lacksLines) return "Lines were left out to fit the page.";
    const inSteps = sides.some(({ data }) => data.sources.some((source) => source.stepSeconds));
    const what = lines.length > 0 ? "Some of its samples have no line" : "Its lines are not known";
    return inSteps ? `${what}: steps keep none.` : `${what}.`;
  }

  /** @param {string} title @param {HotLine[]} lines */
  tableOf(title, lines) {
    const table = document.createElement("table");
    table.append(rowOf("th", [title, "Own", "Total", "Share"]));
    for (const { place, own, total, share } of lines.slice(0, DETAILS_LINES)) {
      const values = [own, total].map((value) => this.view.formatValue(value));
      table.append(rowOf("td", [place, ...values, share]));
    }
    const more = lines.length - DETAILS_LINES;
    if (more > 0) table.append(rowOf("td", [`and ${more} more`]));
    return table;
  }
}
