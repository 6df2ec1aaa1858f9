// Compiles, runs and drops functions, while the collector moves them. It needs --expose-gc.
// Function N is on line N, and only through[N % 3] calls it.
"use strict";
const vm = require("vm");

const through = [
    function through0(target) { target(); },
    function through1(target) { target(); },
    function through2(target) { target(); },
];

const kept = [];
for (let number = 1; ; number++) {
    const source = `(function f${number}() { for (let i = 0; i < 1e6; i++); })`;
    const target = vm.runInThisContext(source, {filename: `${number}.js`, lineOffset: number - 1});
    through[number % 3](target);
    if (number % 5 === 0)
        kept[number % 1000] = target;
    if (number % 50 === 0)
        global.gc();
}
