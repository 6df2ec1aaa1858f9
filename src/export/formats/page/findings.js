// What `explain` found, as numbered marks above the timeline. A click on one chooses its span and
// picks its function. The sentences of the chosen span stand below the timeline.
/* global formatClock, hideTip, showTip, textElement */
/* exported FindingMarks */
"use strict";

/** A mark's number takes this much, however short its span. */
const MARK_PIXELS = 22;
const MARK_ROW_PIXELS = 20;

/**
 * One of the times at which a finding occurred.
 * @typedef {Omit<FindingData, "occurrences"> & {number: number, span: TimeRange}} Occurrence
 */

class FindingMarks {
  /** @param {Timeline} timeline @param {FindingData[]} findings */
  constructor(timeline, findings) {
    this.timeline = timeline;
    this.occurrences = findings.flatMap(({ occurrences, ...finding }, i) => {
      return occurrences.map((span) => ({ ...finding, number: i + 1, span }));
    });
    this.marks = this.occurrences.map((occurrence) => this.makeMark(occurrence));
    this.strip = textElement("div", "");
    this.strip.id = "marks";
    this.strip.append(...this.marks);
    this.sentences = textElement("div", "");
    this.sentences.id = "findings";
    this.sentences.setAttribute("role", "status");
    timeline.canvas.before(this.strip);
    timeline.canvas.after(this.sentences);
  }

  /**
   * Its time and its sentence. The time has a date if the page has several.
   * @param {Occurrence} occurrence
   */
  describe({ span, sentence }) {
    const [firstDay, lastDay] = this.timeline.scale.whole.map((ms) => formatClock(ms)[0]);
    const [[startDay, start], [endDay, end]] = span.map((ms) => formatClock(ms));
    const from = firstDay === lastDay ? start : `${startDay} ${start}`;
    const to = startDay === endDay ? end : `${endDay} ${end}`;
    return [`${from} to ${to}`, sentence];
  }

  /** @param {Occurrence} occurrence */
  makeMark(occurrence) {
    const { number } = occurrence;
    const mark = textElement("button", String(number));
    mark.setAttribute("aria-label", `Finding ${number}, ${this.describe(occurrence).join(": ")}`);
    mark.addEventListener("click", () => this.toggle(occurrence));
    mark.addEventListener("pointermove", (event) => showTip(event, this.describe(occurrence)));
    mark.addEventListener("pointerleave", hideTip);
    return mark;
  }

  /** @param {Occurrence} occurrence */
  isChosen({ span, waiting }) {
    const { side, view } = this.timeline;
    return String(side.span) === String(span) && this.eventOf(waiting) === view.state.event;
  }

  /**
   * The event that shows waiting, or else CPU time. The present one if it does, or none does.
   * @param {boolean} waiting
   */
  eventOf(waiting) {
    const { event, events } = this.timeline.view;
    return ([event, ...events].find((each) => Boolean(each.waiting) === waiting) || event).name;
  }

  /** @param {Occurrence} occurrence */
  toggle(occurrence) {
    const { view } = this.timeline;
    const event = this.eventOf(occurrence.waiting);
    const picked = occurrence.name ? view.tree.names.indexOf(occurrence.name) : -1;
    const sought = picked < 0 ? { picked } : { picked, seeking: true, zoom: [], invertedZoom: [] };
    hideTip();
    if (this.isChosen(occurrence)) view.change({ spans: [null], picked: -1 });
    else view.change({ spans: [occurrence.span], event, process: null, ...sought });
  }

  /** Marks that would cover each other go into further rows. */
  placeMarks() {
    const { scale } = this.timeline;
    /** @type {[number, number][][]} */
    const rows = [[]];
    this.occurrences.forEach((occurrence, i) => {
      const [start, end] = occurrence.span.map((ms) => scale.xAt(ms));
      const mark = this.marks[i];
      mark.hidden = end <= 0 || start >= scale.width;
      if (mark.hidden) return;
      const [from, to] = [Math.max(start, 0), Math.min(end, scale.width)];
      const width = Math.max(to - from, MARK_PIXELS);
      const left = Math.max(0, Math.min((from + to - width) / 2, scale.width - width));
      let row = rows.findIndex((taken) => taken.every(([a, b]) => b <= left || a >= left + width));
      if (row < 0) row = rows.push([]) - 1;
      rows[row].push([left, left + width]);
      Object.assign(mark.style,
        { left: `${left}px`, width: `${width}px`, bottom: `${row * MARK_ROW_PIXELS}px` });
      mark.setAttribute("aria-pressed", String(this.isChosen(occurrence)));
    });
    this.strip.style.height = `${rows.length * MARK_ROW_PIXELS}px`;
  }

  /** While no span is chosen, the first finding is the place to start. */
  draw() {
    this.placeMarks();
    const shown = this.occurrences.filter(
      (occurrence, i) => (this.timeline.side.span ? this.isChosen(occurrence) : i === 0));
    const lines = shown.map((occurrence) => {
      const [time, sentence] = this.describe(occurrence);
      const line = textElement("p", ` ${sentence}`);
      line.prepend(textElement("b", `${occurrence.number}. ${time}`));
      return line;
    });
    const text = lines.map((line) => line.textContent).join("");
    if (text !== this.sentences.textContent) this.sentences.replaceChildren(...lines);
  }
}
