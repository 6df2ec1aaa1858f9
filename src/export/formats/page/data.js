// The data that html.c writes into the page, and the call tree that it holds.
/* exported Kind, Reading, CallTree, isCode, isListed, readFunctions, joinLines */
"use strict";

/**
 * @typedef {object} PageData
 * @property {SideData[]} sides One profile, or the two of a difference.
 * @property {string[]} texts Others refer to them by position, counting from 1. 0 is the empty one.
 * @property {[number, number, number, number, number][]} functions Name, Kind, module, build ID and
 *   script. All but the Kind are texts.
 * @property {number[]} lineFunctions A line is where a function ran, or from where it called.
 * @property {number[]} lineFiles Texts.
 * @property {number[]} lineNumbers Or 0.
 * @property {boolean} lacksLines Whether their numbers were given up to fit the page.
 * @property {number[]} nodeLines A node is a path of lines, and comes after its parent.
 * @property {number[]} parentGaps How far after. The outermost nodes have the parent -1.
 * @property {string} event The one to show first, or empty.
 * @property {string} per In a difference, what the sides' factors divide by.
 * @property {CgroupData[]} cgroups Machines first, then those that met a limit, then the busiest.
 * @property {FindingData[]} findings Those of `explain`, the most important first.
 * @property {VerdictData} [verdicts] In a difference by function.
 */

/**
 * @typedef {object} CgroupData
 * @property {string} host
 * @property {string} name
 * @property {boolean} heldBack By its quota or its memory limit.
 * @property {number[][]} intervals Oldest first, each indexed by Reading. -1 is unknown or none.
 */

/**
 * `name` is that of its function, or empty.
 * @typedef {{occurrences: TimeRange[], sentence: string, name: string, waiting: boolean}}
 *   FindingData
 */

/**
 * What `diff` concluded from all of both sides.
 * @typedef {object} VerdictData
 * @property {number[]} ranks By function: its place in `diff`'s table from 1, or 0 if it has none.
 * @property {number[]} real By function: 1 if its own change is real, plus 2 if its total's is.
 * @property {boolean} totalIsReal
 */

/**
 * A row counts the samples of one event, process and call path. Marks say when they fell. The
 * seconds count from the whole second of `startMs`.
 * @typedef {object} SideData
 * @property {number} startMs
 * @property {number} endMs
 * @property {number} factor
 * @property {boolean} thinned Whether it gave up detail to fit the page.
 * @property {boolean} lacksFunctions Whether its rarest innermost functions were given up too.
 * @property {Record<string, string>} lacks What another program's profile does not say: the keys
 *   and words of lack_names.
 * @property {SourceData[]} sources
 * @property {EventData[]} events
 * @property {[string, number, number][]} processes Program, pid and source. The pid is -1 where
 *   several were merged.
 * @property {number[]} rowNodes
 * @property {number[]} rowEvents
 * @property {number[]} rowProcesses
 * @property {number[]} rowSamples
 * @property {number[]} rowWeights
 * @property {number[]} rowMissed The weight that sampling missed. Zeros at the end are left out.
 * @property {number[][]} losses Event, source, second or -1, lost samples and stalled milliseconds.
 * @property {Marks} timed Each position is a second.
 * @property {Marks} peak Each position is a coarse source, in whose busiest second they fell.
 * @property {Marks} even Each position is a coarse source, over whose other time they are spread.
 */

/**
 * A mark says that some of a row's samples fell at one position.
 * @typedef {object} Marks
 * @property {number} count
 * @property {number[]} rowGaps Each mark's row, less that of the one before.
 * @property {number[]} positions
 * @property {number[]} samples
 * @property {number[]} estimated The numbers of the marks that have missed weight, in order.
 * @property {number[]} extras Each mark's sampled and missed weight, less its even share of the
 *   row's sampled weight. Zeros at the end are left out.
 */

/**
 * @typedef {object} EventData
 * @property {string} name
 * @property {boolean} clock
 * @property {string} [unit] Of an event that is not of the CPU.
 * @property {boolean} [waiting] Then every path has a node of Kind.wait after its own function.
 * @property {number} lost
 * @property {number} stalledMs
 */

/**
 * @typedef {object} SourceData
 * @property {string} host
 * @property {number} startMs
 * @property {number} endMs
 * @property {boolean} reduced
 * @property {string} [overBudget] what the daemon gave up for its CPU budget
 * @property {number} [stepSeconds] Only in a coarse source.
 * @property {number} [peakMs] The start of a coarse source's busiest second, or 0.
 * @property {string} cpusWithoutCounter
 * @property {number[]} events Those that it sampled.
 */

/** FunctionKind in call-tree.h. */
const Kind = {
  user: 0, inlined: 1, kernel: 2, jit: 3, unnamed: 4, program: 5, truncated: 6, thinned: 7,
  wait: 8, target: 9,
};

/** The times of an interval, and then Reading in page-notes.h. */
const Reading = {
  startMs: 0, endMs: 1, seconds: 2, cores: 3, cpuLimit: 4, periods: 5, throttled: 6, cpuPressure: 7,
  memoryPressure: 8, ioPressure: 9, memoryPeak: 10, memoryLimit: 11, oomKills: 12,
};

/**
 * Whether the legend has a Kind, and the table its functions even without time of their own.
 * @param {number} kind
 */
function isListed(kind) {
  return kind < Kind.program || kind >= Kind.wait;
}

/** @param {number} kind */
function isCode(kind) {
  return kind < Kind.program;
}

/** @typedef {{names: string[], modules: string[], kinds: number[]}} Functions */

/**
 * A module or script is called as in `report`: by its file's name, and where another has that too,
 * with the start of its build ID or by its whole path.
 * @param {PageData} data
 * @returns {Functions}
 */
function readFunctions({ texts, functions }) {
  /** @param {number} text */
  const textAt = (text) => texts[text - 1] || "";
  const places = functions.map(([, , module, build, script]) => {
    const path = textAt(script || module);
    return { path, name: path.slice(path.lastIndexOf("/") + 1), id: script ? "" : textAt(build) };
  });
  /** @type {Map<string, string>} */
  const holders = new Map(places.map(({ path, name, id }) => [name, id || path]));
  const shared = new Set(
    places.filter(({ path, name, id }) => holders.get(name) !== (id || path)).map((p) => p.name));
  const modules = places.map(({ path, name, id }) => {
    return !shared.has(name) ? name : id ? `${name}@${id.slice(0, 6)}` : path;
  });
  const names = functions.map(([name]) => textAt(name));
  return { names, modules, kinds: functions.map(([, kind]) => kind) };
}

/**
 * Makes paths of functions from those of lines. `joined` gives each old node's new one.
 * @param {PageData} data
 */
function joinLines({ lineFunctions, nodeLines, parentGaps }) {
  const [joined, functions, gaps] = [0, 1, 2].map(() => new Int32Array(nodeLines.length));
  // A hash table of the new nodes, each plus one. A Map of a million would take a second.
  const slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * nodeLines.length + 1)));
  let count = 0;
  for (let node = 0; node < nodeLines.length; node++) {
    const parent = parentGaps[node] > node ? -1 : joined[node - parentGaps[node]];
    const fn = lineFunctions[nodeLines[node]];
    let slot = (parent + Math.imul(fn, 0x9e3779b1)) & (slots.length - 1);
    for (let known; (known = slots[slot] - 1) >= 0; slot = (slot + 1) & (slots.length - 1)) {
      if (functions[known] === fn && known - gaps[known] === parent) break;
    }
    if (slots[slot] === 0) {
      functions[count] = fn;
      gaps[count] = count - parent;
      slots[slot] = ++count;
    }
    joined[node] = slots[slot] - 1;
  }
  return { joined, nodeFunctions: functions.subarray(0, count), parentGaps: gaps };
}

/** The call paths of all sides. Node 0 is a root above those of the data, and has no function. */
class CallTree {
  /**
   * @param {Functions} functions
   * @param {ArrayLike<number>} nodeFunctions
   * @param {ArrayLike<number>} parentGaps
   */
  constructor({ names, modules, kinds }, nodeFunctions, parentGaps) {
    this.names = names;
    this.modules = modules;
    this.kinds = kinds;
    this.size = nodeFunctions.length + 1;
    this.functions = new Int32Array(this.size).fill(-1);
    this.functions.set(nodeFunctions, 1);
    this.parents = new Int32Array(this.size);
    this.firstChildren = new Int32Array(this.size);
    this.nextSiblings = new Int32Array(this.size);
    /** Where a path ends for the inverted graph: at its wait, if it has one, or else at itself. */
    this.ends = new Int32Array(this.size);
    for (let node = 1; node < this.size; node++) {
      const parent = node - parentGaps[node - 1];
      this.parents[node] = parent;
      this.nextSiblings[node] = this.firstChildren[parent];
      this.firstChildren[parent] = node;
      this.ends[node] = this.isWait(this.ends[parent]) ? this.ends[parent] : node;
    }
    this.recursive = this.findRecursion();
  }

  /** @param {number} node */
  isWait(node) {
    return node > 0 && this.kinds[this.functions[node]] === Kind.wait;
  }

  /**
   * The function whose own time a path is. That of a wait is the one that asked for it.
   * @param {number} node
   */
  ownFunction(node) {
    const end = this.ends[node];
    return this.functions[this.isWait(end) ? this.parents[end] : end];
  }

  /** Marks the nodes whose function is also above them, so that totals count a stack once. */
  findRecursion() {
    const recursive = new Uint8Array(this.size);
    const open = new Int32Array(this.names.length);
    let node = this.firstChildren[0];
    while (node !== 0) {
      recursive[node] = open[this.functions[node]]++ > 0 ? 1 : 0;
      let next = this.firstChildren[node];
      for (; next === 0 && node !== 0; node = this.parents[node]) {
        open[this.functions[node]]--;
        next = this.nextSiblings[node];
      }
      node = next;
    }
    return recursive;
  }

  /**
   * Marks the functions whose names hold `query`, in any case, or match it if it is `/regex/`.
   * @param {string} query
   * @returns {{found: Uint8Array | null, mistake: string}}
   */
  search(query) {
    const isRegex = /^\/.+\/$/.test(query);
    const source = isRegex ? query.slice(1, -1) : query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    try {
      const pattern = new RegExp(source, "i");
      const found = query ? Uint8Array.from(this.names, (name) => +pattern.test(name)) : null;
      return { found, mistake: "" };
    } catch (error) {
      // Browsers give the reason last, after the pattern.
      return { found: null, mistake: String(error).replace(/^.*: /, "").toLowerCase() };
    }
  }

  /** @param {number} fn */
  markOnly(fn) {
    return new Uint8Array(this.names.length).fill(1, fn, fn + 1);
  }
}
