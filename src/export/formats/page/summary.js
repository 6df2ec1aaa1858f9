// The heading: what the page covers, what its figures rest on, and what they lack.
/* global Kind, formatClock, formatCount, formatPercent, formatSeconds, formatSpan */
/* exported hostsOf, subjectOf, summaryOf */
"use strict";

/** @param {View} view */
function hostsOf(view) {
  const hosts = view.sides.flatMap((side) => side.data.sources.map(({ host }) => host));
  return [...new Set(hosts)].filter(Boolean);
}

/**
 * What a side lacks because it is thinned or coarse.
 * @param {Side} side
 */
function describeThinning(side) {
  const [start, end] = side.boundsOf(side.span);
  const stepSeconds = side.data.sources
    .filter(({ startMs, endMs }) => startMs < end && endMs > start)
    .reduce((most, source) => Math.max(most, source.stepSeconds || 0), 0);
  const thinned = side.totalOf(Uint8Array.from(side.tree.kinds, (k) => Number(k === Kind.thinned)));
  return [
    side.data.thinned && "thinned to fit the page",
    side.data.lacksFunctions && "the rarest functions count as [thinned]",
    stepSeconds > 0 && !side.data.lacks.sample_times &&
      `in steps of up to ${formatSeconds(stepSeconds)}`,
    side.apportioned && "estimated where the span cuts a step",
    thinned > 0 &&
      `${formatPercent(thinned, side.total)} lack middle frames, so Total is a lower bound`,
  ];
}

/**
 * What a side's figures rest on, and what they lack.
 * @param {Side} side
 */
function describeSamples(side) {
  const [start, end] = side.boundsOf(side.span);
  const gapSeconds = (end - start) / 1000 - side.secondsIn(side.span);
  const unnamed = side.functionOwn.reduce(
    (sum, own, fn) => (side.tree.kinds[fn] === Kind.unnamed ? sum + own : sum), 0);
  const { lacks } = side.data;
  return [
    !lacks.samples && `${formatCount(side.samples)} samples`,
    unnamed > 0 && `${formatPercent(unnamed, side.total)} without names`,
    side.lost > 0 && `${formatCount(side.lost)} lost`,
    side.stalledSeconds > 0 &&
      `what ran in ${formatSeconds(side.stalledSeconds)} that lost most samples is not known`,
    side.estimated && "scaled up by an estimate of what was missed",
    side.untimed > 0 && !lacks.sample_times && `${formatCount(side.untimed)} not on the timeline`,
    gapSeconds >= 1 && !lacks.duration && `${formatSeconds(gapSeconds)} not sampled`,
    ...new Set(side.data.sources.map(
      ({ host, cpusWithoutCounter: cpus }) => cpus && `CPU ${cpus} of ${host} had no counter`)),
    side.data.sources.some((source) => source.reduced) && "detail was cut at the memory cap",
    ...new Set(side.data.sources.map(
      ({ overBudget }) => overBudget && `the daemon's CPU budget cost some ${overBudget}`)),
    ...describeThinning(side),
    lacks.sample_times && `the file has no ${Object.values(lacks).join(", ")}`,
  ].filter(Boolean).join(", ");
}

/**
 * The share of each kind of wait, the greatest first.
 * @param {Side} side
 */
function describeWaits({ tree, functionTotal, total }) {
  return [...functionTotal.keys()]
    .filter((fn) => tree.kinds[fn] === Kind.wait && functionTotal[fn] > 0)
    .sort((a, b) => functionTotal[b] - functionTotal[a])
    .map((fn) => {
      const kind = tree.names[fn].slice("[wait: ".length, -1);
      return `${kind} ${formatPercent(functionTotal[fn], total)}`;
    })
    .join(", ");
}

/** @param {View} view */
function summaryOf(view) {
  const [side] = view.sides;
  const { name, clock, waiting } = view.event;
  const what = waiting ? "Waiting" : clock ? `On-CPU time (${name})` : name;
  if (view.isDifference) {
    const per = view.per === "second" ? "" : ` per ${view.per}`;
    const [before, after] = view.sides.map(describeSamples);
    const change = view.describe(view.sides.map(({ total }) => total));
    return `${what}${per}: ${change} · before: ${before} · after: ${after}`;
  }
  const seconds = side.secondsIn(side.span);
  const amount = `${view.formatValue(side.total)} in ${formatSeconds(seconds)}`;
  const rate = view.formatRate(side.total / (seconds || Infinity));
  const total = view.lacks.duration ? view.formatValue(side.total) : `${amount}, or ${rate}`;
  return side.data.events.length === 0 ? "No event was sampled" :
    [`${what}: ${total}`, describeWaits(side), describeSamples(side)]
      .filter(Boolean).join(" · ");
}

/** @param {Side} side */
function timeOfSide(side) {
  const [start, end] = side.boundsOf(side.span);
  return start === end && side.data.lacks.duration ?
    formatClock(start).join(" ") : formatSpan(start, end);
}

/** @param {View} view */
function subjectOf(view) {
  const hosts = hostsOf(view);
  const spans = view.lacks.start ? [] : view.sides.map(timeOfSide);
  const where = hosts.length > 3 ? `${hosts.length} hosts` : hosts.join(", ");
  return [where, spans.join(" → ")].filter(Boolean).join(" · ");
}
