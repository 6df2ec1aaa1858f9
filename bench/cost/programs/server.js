// Does the sort of work that a web service does, for ever.
"use strict";

/** @param {number} round */
function serve(round) {
  const rows = [];
  for (let i = 0; i < 2000; i++) {
    rows.push({ id: (i * 7919 + round) % 2003, name: `user-${i.toString(36)}` });
  }
  rows.sort((left, right) => left.id - right.id);
  const reply = JSON.stringify(rows.filter((row) => /[aeiou]\d/.test(row.name)));
  const names = new Map(rows.map((row) => [row.name.toUpperCase(), row]));
  setTimeout(serve, 0, round + JSON.parse(reply).length + names.size);
}

for (let client = 0; client < 8; client++) {
  serve(client);
}
