// What all parts need of the document: its elements, its colours, canvases and the tooltip.
/* exported element, textElement, themeColour, prepareCanvas, showTip, hideTip */
"use strict";

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
function element(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/** @param {string} tag @param {string} text */
function textElement(tag, text) {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

/** @param {string} name One of the style sheet's variables. */
function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * Clears a canvas, and makes it sharp on this screen.
 * @param {HTMLCanvasElement} canvas
 */
function prepareCanvas(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** @param {{clientX: number, clientY: number}} event @param {string[]} lines */
function showTip(event, lines) {
  const tip = element("#tip", HTMLElement);
  tip.replaceChildren(...lines.map((line) => textElement("div", line)));
  tip.hidden = false;
  const x = Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8));
  const y = Math.min(event.clientY + 18, innerHeight - tip.offsetHeight - 8);
  tip.style.transform = `translate(${x}px, ${y}px)`;
}

function hideTip() {
  element("#tip", HTMLElement).hidden = true;
}
