// Keeps the State in the part of the address after `#`, so that reloading, Back, Forward and a link
// all show the same view. What an address holds that this page has no use for is ignored.
/* exported Address */
"use strict";

/**
 * A short key for each function. It is a hash of the name and the module, and not the function's
 * number, so that an address still means the same after the page has been exported anew.
 * @param {CallTree} tree
 */
function functionKeys({ names, modules }) {
  const taken = new Set();
  return names.map((name, fn) => {
    const text = `${name} ${modules[fn]}`;
    let hash = 0x811c9dc5; // FNV-1a
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x1000193);
    while (taken.has(hash)) hash++;
    taken.add(hash);
    return (hash >>> 0).toString(36);
  });
}

/** @param {(TimeRange | null)[]} ranges One for each side. */
function writeRanges(ranges) {
  /** @param {number} ms */
  const write = (ms) => new Date(ms).toISOString().replace(".000", "");
  return ranges.map((range) => (range || []).map(write).join("/")).join().replace(/,$/, "");
}

/** @param {string} text @param {Side[]} sides @returns {(TimeRange | null)[]} */
function readRanges(text, sides) {
  return sides.map(({ data }, i) => {
    const [start, end] = (text.split(",")[i] || "").split("/").map(Date.parse);
    return start < end && start < data.endMs && end > data.startMs ? [start, end] : null;
  });
}

/** @param {(key: string) => string} get @returns {ProcessChoice | null} */
function readProcess(get) {
  const [program, pid, host] = ["program", "pid", "host"].map(get);
  if (!program) return null;
  return /^-?\d+$/.test(pid) ? { program, pid: Number(pid), host } : { program };
}

class Address {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.keys = functionKeys(view.tree);
    /** @type {unknown} The one that made the present entry of the history. */
    this.gesture = null;
  }

  /** @param {number[]} path */
  writePath(path) {
    return path.map((fn) => this.keys[fn]).join(".");
  }

  /**
   * A path ends before the first function that this page lacks.
   * @param {string} text
   */
  readPath(text) {
    const path = text.split(".").map((key) => this.keys.indexOf(key));
    return path.includes(-1) ? path.slice(0, path.indexOf(-1)) : path;
  }

  /** @returns {State} */
  read() {
    const { events, first, sides } = this.view;
    const query = new URLSearchParams(location.hash.slice(1));
    /** @param {string} key */
    const get = (key) => query.get(key) || "";
    return {
      event: events.some(({ name }) => name === get("event")) ? get("event") : first.event,
      process: readProcess(get),
      spans: readRanges(get("span"), sides),
      ranges: readRanges(get("range"), sides),
      cgroup: get("cgroup"),
      zoom: this.readPath(get("zoom")),
      inverted: query.has("invert"),
      invertedZoom: query.has("invert") ? this.readPath(get("callers")) : [],
      search: get("search"),
      picked: this.keys.indexOf(get("function")),
      seeking: query.has("seek"),
      sort: Number(get("sort")) || 0,
      reversed: query.has("reverse"),
    };
  }

  /** @param {State} state */
  textOf(state) {
    const { program, pid, host } = state.process || {};
    const entries = Object.entries({
      event: state.event !== this.view.first.event && state.event,
      program,
      pid: pid !== undefined && String(pid),
      host,
      span: writeRanges(state.spans),
      range: writeRanges(state.ranges),
      cgroup: state.cgroup,
      zoom: this.writePath(state.zoom),
      invert: state.inverted && "1",
      callers: this.writePath(state.invertedZoom),
      search: state.search,
      function: this.keys[state.picked],
      seek: state.seeking && "1",
      sort: state.sort,
      reverse: state.reversed && "1",
    });
    const query = new URLSearchParams();
    for (const [key, value] of entries) if (value) query.set(key, String(value));
    return String(query).replace(/%(3A|2F|2C)/g, decodeURIComponent);
  }

  /** @param {unknown} gesture As in View.change(). */
  write(gesture) {
    const text = this.textOf(this.view.state);
    const address = location.href.split("#")[0] + (text && `#${text}`);
    try {
      if (gesture && gesture === this.gesture) history.replaceState(null, "", address);
      else history.pushState(null, "", address);
    } catch (error) {
      // A sandboxed frame may not change its address, and Safari limits how often a page does.
    }
    this.gesture = gesture;
  }

  /** @param {(state: State) => void} onMove Called after Back, Forward or a typed address. */
  follow(onMove) {
    addEventListener("popstate", () => {
      this.gesture = null;
      onMove(this.read());
    });
  }
}
