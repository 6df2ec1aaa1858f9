// What the pointer, the wheel and the keys do on a timeline: they choose its span, and zoom.
/* global formatSpan, hideTip, showTip */
/* exported TimelineGestures */
"use strict";

const DRAG_PIXELS = 3;
/** A click finds a spike that is this near. */
const PEAK_REACH_PIXELS = 3;
/** The rest of the page follows a drag when it pauses, so that dragging never stutters. */
const DRAG_PAUSE_MS = 80;
/** An arrow key takes a span of at least this width. */
const KEY_PIXELS = 10;
const ZOOM_FACTOR = 4;
/** Turning the wheel by this much doubles or halves what is shown. */
const WHEEL_PIXELS = 150;

class TimelineGestures {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    const { canvas } = timeline;
    this.timeline = timeline;
    this.view = timeline.view;
    this.side = timeline.side;
    this.scale = timeline.scale;
    /** @type {{x: number, span: TimeRange | null} | null} Its span is null until it has moved. */
    this.drag = null;
    this.pauseTimer = 0;
    canvas.addEventListener("pointerdown", (event) => this.press(event));
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("lostpointercapture", () => this.release());
    canvas.addEventListener("pointerleave", hideTip);
    canvas.addEventListener("wheel", (event) => this.turn(event), { passive: false });
    canvas.addEventListener("keydown", (event) => this.takeKey(event));
  }

  /**
   * Chooses a span, and brings it into view.
   * @param {TimeRange | null} span
   * @param {unknown} gesture
   */
  choose(span, gesture = {}) {
    const { view, side, scale } = this;
    view.changeTime("spans", side, span, gesture);
    if (!span || (span[1] > scale.range[0] && span[0] < scale.range[1])) return;
    this.show(scale.fit((span[0] + span[1] - scale.length) / 2, scale.length), gesture);
  }

  /** @param {TimeRange | null} range @param {unknown} gesture */
  show(range, gesture = null) {
    this.scale.show(range, this.scale.width);
    this.view.changeTime("ranges", this.side, range, gesture);
  }

  /** Goes to the span with a margin or, if that is no nearer, to the middle. */
  zoomIn() {
    const { scale, side } = this;
    const ofSpan = side.span && scale.around(side.span, 1.5);
    const isNearer = ofSpan && ofSpan[1] - ofSpan[0] < scale.length;
    this.show(isNearer ? ofSpan : scale.around(scale.range, 1 / ZOOM_FACTOR));
  }

  zoomOut() {
    this.show(this.scale.around(this.scale.range, ZOOM_FACTOR));
  }

  /** @param {TimeRange} range */
  chooseBusiest(range = this.scale.range) {
    const load = this.timeline.load.within(range);
    if (load && load.peak > 0) this.choose(load.busiest);
  }

  /** @param {number} x */
  near(x) {
    const isNarrow = this.scale.xAt(this.scale.range[0] + 1000) < 2 * PEAK_REACH_PIXELS;
    const reach = isNarrow ? PEAK_REACH_PIXELS : 0;
    return this.scale.secondsBetween(x - reach, x + reach);
  }

  /** @param {PointerEvent} event */
  press(event) {
    if (event.button !== 0) return;
    this.drag = { x: event.offsetX, span: null };
    this.timeline.canvas.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { drag } = this;
    const x = event.offsetX;
    if (!drag || (!drag.span && Math.abs(x - drag.x) < DRAG_PIXELS)) {
      showTip(event, this.timeline.describe(this.near(x)));
      return;
    }
    drag.span = this.scale.secondsBetween(Math.min(drag.x, x), Math.max(drag.x, x));
    showTip(event, [formatSpan(...this.side.boundsOf(drag.span))]);
    this.timeline.draw();
    clearTimeout(this.pauseTimer);
    this.pauseTimer = setTimeout(() => this.choose(drag.span, drag), DRAG_PAUSE_MS);
  }

  release() {
    const { drag } = this;
    clearTimeout(this.pauseTimer);
    this.drag = null;
    if (!drag) return;
    if (drag.span || this.side.span) this.choose(drag.span, drag);
    else this.chooseBusiest(this.near(drag.x));
  }

  /** @param {WheelEvent} event */
  turn(event) {
    const { scale } = this;
    const isWhole = scale.range === scale.whole;
    const across = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    if (Math.abs(across) >= Math.abs(event.deltaY)) {
      if (isWhole) return;
      this.show(scale.fit(scale.timeAt(across), scale.length), this);
    } else {
      if (isWhole && event.deltaY > 0) return;
      const factor = 2 ** (event.deltaY / WHEEL_PIXELS);
      this.show(scale.around(scale.range, factor, scale.timeAt(event.offsetX)), this);
    }
    event.preventDefault();
    hideTip();
  }

  /**
   * Moves the span by its length, or only its end by a little. The first starts at an edge.
   * @param {number} way -1 or 1.
   * @param {boolean} endOnly
   */
  step(way, endOnly) {
    const { scale, side: { span } } = this;
    const unit = scale.lengthOf(KEY_PIXELS);
    if (!span) {
      this.choose(scale.fit(way > 0 ? scale.range[0] : scale.range[1] - unit, unit), this.timeline);
    } else if (endOnly) {
      const end = Math.min(Math.max(span[1] + way * unit, span[0] + 1000), scale.whole[1]);
      this.choose([span[0], end], this.timeline);
    } else {
      const length = span[1] - span[0];
      this.choose(scale.fit(span[0] + way * length, length), this.timeline);
    }
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      "ArrowLeft": () => this.step(-1, event.shiftKey),
      "ArrowRight": () => this.step(1, event.shiftKey),
      "+": () => this.zoomIn(),
      "=": () => this.zoomIn(),
      "Enter": () => this.zoomIn(),
      "-": () => this.zoomOut(),
      "b": () => this.chooseBusiest(),
      "Escape": () => (this.side.span ? this.choose(null) : this.show(null)),
    };
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }
}
