// Answers after the milliseconds that the file "delay" holds. Usage: node rates.js HOST PORT
// node's modules come without types.
// @ts-nocheck
"use strict";

const fs = require("fs");
const http = require("http");

http.createServer((request, response) => {
    setTimeout(() => response.end("1.08"), Number(fs.readFileSync("delay", "utf8")));
}).listen(Number(process.argv[3]), process.argv[2]);
