// For each line of input, spins in a function of the script.
"use strict";

function hotInScript() {
  let sum = 0;
  for (let i = 1; i < 30000000; i++) {
    sum = (sum + i) % 1000003;
  }
  return sum;
}

console.log("ready");
process.stdin.on("data", () => console.log("done", hotInScript()));
