// The programs and processes that the list offers, with their shares of the chosen span.
/* global Side, formatPercent, hostsOf */
/* exported ProcessList */
"use strict";

/** The list offers this many of a program's processes, the busiest ones. */
const LISTED_PROCESSES = 12;

/** @typedef {{choice: ProcessChoice, weight: number}} ProcessShare */

/**
 * The busiest first.
 * @param {ProcessShare[]} shares
 */
function joinShares(shares) {
  /** @type {Map<string, ProcessShare>} */
  const joined = new Map();
  for (const { choice, weight } of shares) {
    const known = joined.get(JSON.stringify(choice));
    if (known) known.weight += weight;
    else joined.set(JSON.stringify(choice), { choice, weight });
  }
  return [...joined.values()].sort((a, b) => b.weight - a.weight);
}

class ProcessList {
  /** @param {View} view @param {HTMLSelectElement} box */
  constructor(view, box) {
    this.view = view;
    this.box = box;
    box.hidden = Boolean(view.lacks.programs && view.lacks.pids);
    this.namesHosts = hostsOf(view).length > 1;
    /** The sides as they would be if no process were chosen. */
    this.unfiltered = view.sides.map(({ data, tree }) => new Side(data, tree));
    box.addEventListener("change", () => view.change({ process: JSON.parse(box.value) }));
  }

  /** @param {string} event @returns {ProcessShare[]} */
  sharesOf(event) {
    const { sides, state } = this.view;
    return joinShares(sides.flatMap((side, i) => {
      const all = state.process || event !== state.event ? this.unfiltered[i] : side;
      if (all !== side) {
        all.choose(event, null);
        all.span = side.span;
        all.measure(this.view.isDifference);
      }
      const { processes, sources } = side.data;
      return processes.map(([program, pid, source], process) => {
        const choice = { program, pid, host: sources[source].host };
        return { choice, weight: all.processTotal[process] };
      }).filter(({ weight }) => weight > 0);
    }));
  }

  /**
   * The chosen process if it has samples of another event too, or else null.
   * @param {string} event
   */
  choiceFor(event) {
    const { process } = this.view.state;
    return process && this.sharesOf(event).some((share) => this.isChosen(share)) ? process : null;
  }

  /** @param {ProcessShare} share */
  isChosen({ choice }) {
    const { process } = this.view.state;
    if (!process || process.program !== choice.program) return false;
    if (process.pid === undefined) return true;
    return process.pid === choice.pid && process.host === choice.host;
  }

  /** @param {ProcessChoice} choice */
  nameOf({ program, pid, host }) {
    if (pid === undefined || (pid < 0 && this.view.lacks.pids)) return program;
    const where = this.namesHosts && host ? ` on ${host}` : "";
    return `${program} ${pid < 0 ? "[merged]" : pid}${where}`;
  }

  /** Lists each program, followed by its processes if it has several, the busiest first. */
  update() {
    const { state } = this.view;
    const shares = this.sharesOf(state.event);
    const whole = shares.reduce((sum, { weight }) => sum + weight, 0);
    /** @param {string} name @param {ProcessShare} share */
    const add = (name, { choice, weight }) => {
      this.box.add(new Option(`${name} (${formatPercent(weight, whole)})`, JSON.stringify(choice)));
    };
    /** @type {Map<string, ProcessShare[]>} */
    const members = new Map(shares.map(({ choice }) => [choice.program, []]));
    for (const share of shares) (members.get(share.choice.program) || []).push(share);
    const programs = joinShares(
      shares.map(({ choice: { program }, weight }) => ({ choice: { program }, weight })));

    this.box.replaceChildren(new Option("All processes", "null"));
    for (const share of programs) {
      const { program } = share.choice;
      const own = members.get(program) || [];
      const many = own.length > 1;
      add(many ? `${program}, ${own.length} processes` : this.nameOf(own[0].choice), share);
      const pidIsChosen = state.process !== null && state.process.pid !== undefined;
      own.forEach((each, rank) => {
        const isOffered = many && rank < LISTED_PROCESSES;
        if (isOffered || (pidIsChosen && this.isChosen(each))) {
          add(`\u2003${this.nameOf(each.choice)}`, each);
        }
      });
    }
    if (state.process && !shares.some((share) => this.isChosen(share))) {
      add(this.nameOf(state.process), { choice: state.process, weight: 0 });
    }
    this.box.value = JSON.stringify(state.process);
  }
}
