// Parks a worker in each of V8's tiers, and prints their stacks as V8 itself sees them.
// It needs --allow-natives-syntax to choose the tiers.
/* global Atomics, SharedArrayBuffer */
"use strict";
const fs = require("fs");
const vm = require("vm");
const {pathToFileURL} = require("url");
const {Worker, workerData} = require("worker_threads");

const gate = new Int32Array(new SharedArrayBuffer(4));
const native = (name, target) => new Function("target", `return %${name}(target)`)(target);
let parks = false;

function report() {
    Error.stackTraceLimit = Infinity;
    Error.prepareStackTrace = (_, sites) => sites;
    const sites = new Error().stack.slice(1).filter((at) => at.getLineNumber() && !at.isAsync());
    const stack = sites.map((at) => [at.getFunctionName(), at.getFileName(), at.getLineNumber(),
        at.getEnclosingLineNumber()]);
    fs.writeSync(1, JSON.stringify(stack) + "\n");
}

function park() {
    if (parks)
        report(), Atomics.wait(gate, 0, 0);
}

function inner(number) {
    park();
    return number + 1;
}

function middle(number) {
    const doubled = number * 100000; // which takes a wide bytecode
    return inner(doubled) + 1;
}

function outer(number) {
    number += 2;

    return middle(number) + 1;
}

function compiledBy(intrinsic) {
    for (const target of [park, inner, middle, outer])
        native("PrepareFunctionForOptimization", target);
    native("NeverOptimizeFunction", park);
    outer(1), outer(2);
    native(intrinsic, outer);
    outer(3);
    parks = true;
    outer(4);
}

// This syntax is too new for the linter.
const [Größe, makeTable] = vm.runInThisContext(`(park) => [
class Größe {
    field = this.測る();

    測る() {
        const 𠮷 = () => [2, 1].sort(function compares() { park(); });
        𠮷();
    }
},
function makeTable() { return class Table { static rows = park(); }; }]`, "classes.js")(park);

const shop = {shelves: {}};
shop.shelves.fill = function () {
    JSON.parse("1", function revives() { park(); });
};

function* generates() {
    yield park();
}

const cases = {
    interpreted() { parks = true, outer(1); },
    baseline() { compiledBy("CompileBaseline"); },
    maglev() { compiledBy("OptimizeMaglevOnNextCall"); },
    turbofan() { compiledBy("OptimizeFunctionOnNextCall"); },
    loop() {
        native("NeverOptimizeFunction", park);
        for (let turn = 0; ; turn++) {
            parks = turn === 3e6;
            inner(turn);
        }
    },
    unicode() { parks = true, new Größe(); },
    statics() { parks = true, makeTable(); },
    native() { parks = true, shop.shelves.fill(); },
    async awaits() { await 0, parks = true, [...generates()]; },
    lines() {
        const names = Array.from({length: 100}, (_, number) => `shared${number}`).join();
        const far = `(function far(park) {\nlet ${names}; () => [${names}];\npark() })`;
        const origin = {filename: pathToFileURL("/a b%.js").href, lineOffset: 7};
        parks = true;
        vm.runInThisContext("\r\n\r\u2028\n" + far, origin)(park);
    },
    async secret() {
        const url = "data:text/javascript,export function hides(park) { park() }";
        parks = true;
        (await eval("(url) => import(url)")(url)).hides(park); // eslint-disable-line no-eval
    },
};

if (workerData)
    cases[workerData]();
else
    for (const name of process.argv.slice(2))
        new Worker(__filename, {workerData: name});
