// The flame graph, with its root on top. The canvas is as high as its window, and draws the rows
// that have been scrolled to.
/* global Kind, callersFirst, isListed, runningFirst */
/* global element, hideTip, prepareCanvas, showTip, themeColour */
/* exported Flame, legendOf */
"use strict";

const ROW_PIXELS = 19;
const FRAME_MIN_PIXELS = 1.5;
const LABEL_MIN_PIXELS = 28;
const LABEL_COLOUR = "#1b2029";
const FOUND_COLOUR = "hsl(295, 75%, 76%)";

/**
 * By Kind: name, hue, saturation and lightness.
 * @type {[string, number, number, number][]}
 */
const KIND_STYLES = [
  ["user code", 26, 88, 71],
  ["inlined", 46, 85, 71],
  ["kernel", 205, 62, 75],
  ["script or JIT", 125, 42, 71],
  ["no name", 25, 14, 76],
  ["program", 225, 16, 82],
  ["callers unknown", 0, 0, 88],
  ["frames left out", 0, 0, 88],
  ["kind of wait", 350, 80, 76],
  ["waited on", 350, 70, 87],
];

/** @typedef {{frame: Frame | null, parent: Box | null, x: number, width: number}} Box */

/** @param {number} kind @param {string} name It varies the shade, the same on every page. */
function kindColour(kind, name) {
  let hash = 0;
  for (const letter of name.slice(0, 64)) hash = (hash * 31 + letter.charCodeAt(0)) % 1009;
  const [, hue, saturation, lightness] = KIND_STYLES[kind];
  const [turn, lift] = name ? [(hash % 7) - 3, (hash % 9) - 4] : [0, 0];
  return `hsl(${hue + turn}, ${saturation}%, ${lightness + lift}%)`;
}

/** @param {number} change From View.changeOf(). */
function changeColour(change) {
  if (change === 0) return "hsl(220, 8%, 85%)";
  return `hsl(${change > 0 ? 6 : 212}, 85%, ${88 - 22 * Math.abs(change)}%)`;
}

/**
 * The colours in use, each with its meaning.
 * @param {View} view
 */
function legendOf(view) {
  if (view.isDifference) {
    return [[changeColour(0.9), "more"], [changeColour(-0.9), "less"], [changeColour(0), "noise"]];
  }
  const kinds = [...new Set(view.tree.kinds)].filter(isListed).sort();
  return kinds.map((kind) => [kindColour(kind, ""), KIND_STYLES[kind][0]]);
}

class Flame {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    /** @type {Box[][]} A box without a frame stands for those that are too narrow. */
    this.rows = [];
    this.focusRow = 0;
    this.window = element("#flame", HTMLElement);
    this.sheet = element("#flame > div", HTMLElement);
    this.canvas = element("#flame canvas", HTMLCanvasElement);
    this.window.addEventListener("scroll", () => this.draw());
    this.canvas.addEventListener("mousemove", (event) => this.hover(event));
    this.canvas.addEventListener("mouseleave", hideTip);
    this.canvas.addEventListener("click", (event) => this.zoomTo(this.boxAt(event)));
  }

  /** The frames that lead to the zoomed one, as far as they still have samples. */
  followZoom() {
    const { tree, sides, state: { inverted, zoom } } = this.view;
    const path = [inverted ? runningFirst(tree, sides) : callersFirst(tree, sides)];
    for (const wanted of zoom) {
      const [next] = path[path.length - 1].children((fn) => fn === wanted).frames;
      if (!next) break;
      path.push(next);
    }
    return path;
  }

  layOut() {
    const width = this.canvas.clientWidth;
    const path = this.followZoom();
    /** @type {Box | null} */
    let parent = null;
    this.rows = path.map((frame) => [(parent = { frame, parent, x: 0, width })]);
    this.focusRow = path.length - 1;

    const scale = width / path[this.focusRow].size;
    for (let depth = this.focusRow; this.rows[depth].length > 0; depth++) {
      /** @type {Box[]} */
      const row = [];
      for (const box of this.rows[depth]) this.placeChildren(box, scale, row);
      this.rows.push(row);
    }
  }

  /** @param {Box} parent @param {number} scale @param {Box[]} row */
  placeChildren(parent, scale, row) {
    if (!parent.frame) return;
    const { frames, rest } = parent.frame.children((_, size) => size * scale >= FRAME_MIN_PIXELS);
    let x = parent.x;
    for (const frame of frames.sort((a, b) => b.size - a.size || a.fn - b.fn)) {
      row.push({ frame, parent, x, width: frame.size * scale });
      x += frame.size * scale;
    }
    if (rest * scale >= FRAME_MIN_PIXELS) row.push({ frame: null, parent, x, width: rest * scale });
  }

  /** @param {Frame} frame */
  nameOf(frame) {
    if (frame.fn >= 0) return this.view.tree.names[frame.fn];
    return frame.size > 0 ? "all" : "no samples";
  }

  /** @param {Frame} frame */
  isMarked(frame) {
    const { state: { picked }, found } = this.view;
    return picked >= 0 ? frame.fn === picked : found !== null && found[frame.fn] === 1;
  }

  /** @param {Frame} frame */
  colourOf(frame) {
    if (this.view.isDifference) return changeColour(this.view.changeOf(frame.values));
    if (this.isMarked(frame)) return FOUND_COLOUR;
    const kind = frame.fn < 0 ? Kind.program : this.view.tree.kinds[frame.fn];
    return kindColour(kind, this.nameOf(frame));
  }

  draw() {
    const height = this.window.clientHeight;
    this.sheet.style.height = `${Math.max(height, this.rows.length * ROW_PIXELS)}px`;
    this.canvas.style.height = `${height}px`;
    const context = prepareCanvas(this.canvas);
    const top = Math.round(this.window.scrollTop);
    const searching = this.view.state.picked >= 0 || this.view.found !== null;
    const [quiet, text] = [themeColour("quiet"), themeColour("text")];

    const end = Math.min(this.rows.length, (top + height) / ROW_PIXELS);
    for (let depth = Math.max(0, Math.floor(top / ROW_PIXELS)); depth < end; depth++) {
      const y = depth * ROW_PIXELS - top;
      for (const { frame, x, width } of this.rows[depth]) {
        const dimmed = searching ? !frame || !this.isMarked(frame) : depth < this.focusRow;
        const [left, right] = [Math.round(x), Math.round(x + width)];
        context.globalAlpha = dimmed && frame ? 0.35 : 1;
        context.fillStyle = frame ? this.colourOf(frame) : quiet;
        context.fillRect(left, y, Math.max(1, right - left - 1), ROW_PIXELS - 1);
        if (!frame || width < LABEL_MIN_PIXELS) continue;
        context.globalAlpha = 1;
        context.fillStyle = dimmed ? text : LABEL_COLOUR;
        const label = this.fit(context, this.nameOf(frame), width - 8);
        context.fillText(label, left + 4, y + ROW_PIXELS / 2);
      }
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {string} name @param {number} width */
  fit(context, name, width) {
    let label = name.slice(0, width / 2);
    for (let length = label.length, used; (used = context.measureText(label).width) > width;) {
      length = Math.min(length - 1, Math.floor((length * width) / used));
      if (length < 2) return "";
      label = `${name.slice(0, length)}…`;
    }
    return label;
  }

  /** @param {MouseEvent} event */
  boxAt(event) {
    const row = this.rows[Math.floor((event.offsetY + this.window.scrollTop) / ROW_PIXELS)] || [];
    return row.find((box) => event.offsetX >= box.x && event.offsetX < box.x + box.width) || null;
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const box = this.boxAt(event);
    this.canvas.style.cursor = box ? "pointer" : "";
    if (!box) {
      hideTip();
    } else if (!box.frame) {
      showTip(event, ["Frames too narrow to draw", "Zoom in, or find them in the table"]);
    } else {
      const { fn, values } = box.frame;
      const { modules, kinds } = this.view.tree;
      const origin = fn < 0 ? [] : [modules[fn], KIND_STYLES[kinds[fn]][0]].filter(Boolean);
      showTip(event, [this.nameOf(box.frame), origin.join(", "), this.view.describe(values)]);
    }
  }

  /** @param {Box | null} target */
  zoomTo(target) {
    if (!target) return;
    const zoom = [];
    for (let box = target; box.parent; box = box.parent) {
      if (box.frame) zoom.unshift(box.frame.fn);
    }
    hideTip();
    this.view.change({ zoom });
  }
}
