// The flame graph, with its root on top. The canvas is as high as its window, and draws the rows
// that have been scrolled to.
/* global Kind, Layout, changeColour, kindColour, originOf */
/* global element, hideTip, prepareCanvas, showTip, themeColour */
/* exported Flame */
"use strict";

const ROW_PIXELS = 19;
const TIP_LINES = 3;
const LABEL_MIN_PIXELS = 28;
const LABEL_COLOUR = "#1b2029";
const FOUND_COLOUR = "hsl(295, 75%, 76%)";

class Flame {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.window = element("#flame", HTMLElement);
    this.sheet = element("#flame > div", HTMLElement);
    this.canvas = element("#flame canvas", HTMLCanvasElement);
    this.layout = new Layout(view, 0);
    /** The box that the keys have moved to. */
    this.cursor = this.layout.target;
    /** Whether the keys were used last, and not the mouse. */
    this.steered = false;
    /** The choices for which it last scrolled by itself. */
    this.followed = "";
    this.listen();
  }

  listen() {
    this.window.addEventListener("scroll", () => {
      if (!this.steered) hideTip();
      this.draw();
    });
    this.window.addEventListener("keydown", (event) => this.takeKey(event));
    this.window.addEventListener("focus", () => {
      if (this.window.matches(":focus-visible")) this.steerTo(this.cursor);
    });
    this.window.addEventListener("blur", () => this.stopSteering());
    this.canvas.addEventListener("mousemove", (event) => this.hover(event));
    this.canvas.addEventListener("mouseleave", hideTip);
    this.canvas.addEventListener("click", (event) => this.zoomTo(this.boxAt(event)));
  }

  layOut() {
    const { state } = this.view;
    this.layout = new Layout(this.view, this.canvas.clientWidth);
    this.cursor = this.layout.target;
    const rows = this.layout.rows.length;
    this.sheet.style.height = `${Math.max(this.window.clientHeight, rows * ROW_PIXELS)}px`;
    const choices = JSON.stringify([this.cursor.depth, state.inverted, state.picked, state.search]);
    if (choices !== this.followed) this.scrollTo(this.cursor);
    this.followed = choices;
  }

  /**
   * Brings a box that is out of view to the middle, so that its neighbours show too.
   * @param {Box} box
   */
  scrollTo({ depth }) {
    const { scrollTop, clientHeight } = this.window;
    const y = depth * ROW_PIXELS;
    if (y >= scrollTop && y + ROW_PIXELS <= scrollTop + clientHeight) return;
    this.window.scrollTop = (depth - Math.floor(clientHeight / ROW_PIXELS / 2)) * ROW_PIXELS;
  }

  /** @param {Frame} frame */
  nameOf(frame) {
    if (frame.fn >= 0) return this.view.tree.names[frame.fn];
    return frame.size > 0 ? "all" : "no samples";
  }

  /** @param {Frame} frame */
  isMarked(frame) {
    return this.view.marked !== null && this.view.marked[frame.fn] === 1;
  }

  /** @param {Frame} frame */
  colourOf(frame) {
    if (this.view.isDifference) return changeColour(this.view.changeOf(frame.values, frame.fn));
    if (this.isMarked(frame)) return FOUND_COLOUR;
    const kind = frame.fn < 0 ? Kind.program : this.view.tree.kinds[frame.fn];
    return kindColour(kind, this.nameOf(frame));
  }

  draw() {
    const height = this.window.clientHeight;
    const { rows, zoomed } = this.layout;
    this.canvas.style.height = `${height}px`;
    const context = prepareCanvas(this.canvas);
    const top = Math.round(this.window.scrollTop);
    const searching = this.view.marked !== null;
    const [quiet, text] = [themeColour("quiet"), themeColour("text")];

    const end = Math.min(rows.length, (top + height) / ROW_PIXELS);
    for (let depth = Math.max(0, Math.floor(top / ROW_PIXELS)); depth < end; depth++) {
      const y = depth * ROW_PIXELS - top;
      for (const { frame, x, width } of rows[depth]) {
        const dimmed = searching ? !frame || !this.isMarked(frame) : depth < zoomed.depth;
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
    if (this.steered) this.drawCursor(context, top);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} top */
  drawCursor(context, top) {
    const { x, width, depth } = this.cursor;
    context.globalAlpha = 1;
    // Of two rings, one stands out on any frame in either theme.
    ["text", "page"].forEach((colour, ring) => {
      const [inset, y] = [1 + 1.5 * ring, depth * ROW_PIXELS - top];
      context.lineWidth = 2 - ring;
      context.strokeStyle = themeColour(colour);
      context.strokeRect(
        x + inset, y + inset, Math.max(width - 1 - 2 * inset, 0), ROW_PIXELS - 1 - 2 * inset);
    });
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
  boxAt({ offsetX, offsetY }) {
    const row = this.layout.rows[Math.floor((offsetY + this.window.scrollTop) / ROW_PIXELS)] || [];
    return row.find(({ x, width }) => offsetX >= x && offsetX < x + width) || null;
  }

  /** @param {Box} box */
  tipOf({ frame }) {
    const { view } = this;
    if (!frame) return ["Frames too narrow to draw", "Zoom in, or find them in the table"];
    if (frame.fn < 0) return [this.nameOf(frame), view.describe(frame.values)];
    const { file, bySide } = view.lines.of(frame.fn);
    const titles = view.isDifference ? ["Lines before", "Lines after"] : ["Lines, in all stacks"];
    const hottest = bySide.map((lines, i) => {
      const shares = lines.slice(0, TIP_LINES).map(({ place, share }) => `${place} ${share}`);
      return lines.length > 0 ? `${titles[i]}: ${shares.join(", ")}` : "";
    });
    const origin = originOf(view.tree, frame.fn);
    return [this.nameOf(frame), origin, view.describe(frame.values, frame.fn), file, ...hottest]
      .filter(Boolean);
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const box = this.boxAt(event);
    this.stopSteering();
    this.canvas.style.cursor = box ? "pointer" : "";
    if (box) showTip(event, this.tipOf(box));
    else hideTip();
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter" || event.key === " ") this.zoomTo(this.cursor);
    else if (event.key === "Home") this.steerTo(this.layout.rows[0][0]);
    else if (!event.key.startsWith("Arrow")) return;
    else this.steerTo(this.layout.neighbour(this.cursor, event.key) || this.cursor);
    event.preventDefault();
  }

  /** @param {Box} box */
  steerTo(box) {
    this.cursor = box;
    this.steered = true;
    this.scrollTo(box);
    this.draw();
    // The tip leaves the row below free, as the next key may lead there.
    const { left, top } = this.window.getBoundingClientRect();
    const clientY = top + (box.depth + 1.5) * ROW_PIXELS - this.window.scrollTop;
    showTip({ clientX: left + box.x, clientY }, this.tipOf(box));
  }

  stopSteering() {
    if (!this.steered) return;
    this.steered = false;
    hideTip();
    this.draw();
  }

  /** @param {Box | null} box */
  zoomTo(box) {
    if (box) this.view.change({ ...this.layout.zoomOn(box), picked: -1, seeking: false });
  }
}
