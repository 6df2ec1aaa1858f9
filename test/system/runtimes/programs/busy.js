// Spins in optimized code and in an addon, while a worker waits.
/* global Atomics, SharedArrayBuffer */
"use strict";
const {Worker, isMainThread} = require("worker_threads");

function mix(sum, number) {
    return (sum * 31 + number) % 1000003 % 999983 % 999979;
}

function hot() {
    let sum = 0;
    for (let number = 0; number < 300000; number++)
        sum = mix(sum, number);
    return sum;
}

function rests() {
    for (;;)
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
}

function serves(addon) {
    for (;;)
        addon.callsBack(function calledBack() {
            hot();
            addon.spins();
        });
}

if (isMainThread) {
    new Worker(__filename);
    serves(require(process.argv[2]));
} else {
    rests();
}
