// The switch between time on a CPU and waiting, and the list of the events on a CPU.
/* global element, textElement */
/* exported EventSwitch */
"use strict";

class EventSwitch {
  /** @param {View} view @param {(event: string) => void} onChoice */
  constructor(view, onChoice) {
    this.view = view;
    const onCpu = view.events.filter(({ waiting }) => !waiting);
    const waits = view.events.find(({ waiting }) => waiting);
    this.box = element("#event", HTMLSelectElement);
    this.box.append(...onCpu.map(({ name }) => new Option(name, name)));
    this.box.addEventListener("change", () => onChoice(this.box.value));

    this.cpuButton = textElement("button", "CPU");
    this.waitingButton = textElement("button", "Waiting");
    const group = element("#kinds", HTMLElement);
    group.hidden = !waits || onCpu.length === 0;
    if (!waits) return;
    this.cpuButton.addEventListener("click", () => onChoice(this.box.value));
    this.waitingButton.addEventListener("click", () => onChoice(waits.name));
    group.append(this.cpuButton, this.waitingButton);
  }

  showState() {
    const { name, waiting = false } = this.view.event;
    if (!waiting) this.box.value = name;
    this.box.hidden = waiting || this.box.length < 2;
    this.cpuButton.setAttribute("aria-pressed", String(!waiting));
    this.waitingButton.setAttribute("aria-pressed", String(waiting));
  }
}
