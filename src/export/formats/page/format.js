// Numbers and times, for people.
/* exported formatCount, formatPercent, formatShort, formatSeconds, formatClock, formatSpan */
/* exported formatBytes */
"use strict";

/** @param {number} count */
function formatCount(count) {
  return Math.round(count).toLocaleString("en-US");
}

/** @param {number} part @param {number} whole */
function formatPercent(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/**
 * Three digits, and a letter for the thousands.
 * @param {number} value
 */
function formatShort(value) {
  let thousands = 0;
  for (; value >= 999.5 && thousands < 4; thousands++) value /= 1000;
  return Number(value.toPrecision(3)) + ["", " k", " M", " G", " T"][thousands];
}

/**
 * As the verbs print a size.
 * @param {number} bytes
 */
function formatBytes(bytes) {
  let unit = 0;
  for (; bytes >= 1024 && unit < 4; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit > 0 && bytes < 100 ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB"][unit]}`;
}

/** @param {number} seconds */
function formatSeconds(seconds) {
  if (seconds >= 30 * 86400) return `${formatShort(seconds / 86400)} days`;
  if (seconds >= 7200) return `${formatShort(seconds / 3600)} h`;
  if (seconds >= 300) return `${formatShort(seconds / 60)} min`;
  if (seconds >= 0.9995 || seconds === 0) return `${formatShort(seconds)} s`;
  if (seconds >= 0.001) return `${formatShort(seconds * 1e3)} ms`;
  return `${formatShort(seconds * 1e6)} µs`;
}

/**
 * The local date and time of day: `["2026-12-25", "03:12:00"]`.
 * @param {number} ms
 */
function formatClock(ms) {
  const local = new Date(ms - new Date(ms).getTimezoneOffset() * 60000);
  return local.toISOString().slice(0, 19).split("T");
}

/** @param {number} ms */
function formatZone(ms) {
  return new Date(ms).toLocaleTimeString("en-US", { timeZoneName: "short" }).split(/\s/).pop();
}

/**
 * The date and the zone are repeated only if they change.
 * @param {number} startMs
 * @param {number} endMs
 */
function formatSpan(startMs, endMs) {
  const [startDay, startTime] = formatClock(startMs);
  const [endDay, endTime] = formatClock(endMs);
  const [startZone, endZone] = [startMs, endMs].map(formatZone);
  const start = startZone === endZone ? startTime : `${startTime} ${startZone}`;
  const end = endDay === startDay ? endTime : `${endDay} ${endTime}`;
  return `${startDay} ${start} – ${end} ${endZone}`;
}
