// busy.js work | gaps: see tests/bench/runtimes.py.
const fs = require("fs");
const querystring = require("querystring");
const util = require("util");

const DEPTH = 30, SHORTEST_GAP = 0.002, LONGEST_GAP = 0.3;

function work() {
  const items = Array.from({ length: 100 }, (_, i) => querystring.parse(`id=${i}&name=a%20${i * 31}`));
  items.sort((a, b) => a.name.localeCompare(b.name));
  return util.inspect(JSON.parse(JSON.stringify(items)));
}

function gaps(depth, milliseconds) {
  if (depth) return gaps(depth - 1, milliseconds);
  const start = performance.now();
  let last = start, lost = 0, away = 0;
  while (last - start - away < milliseconds) {
    const now = performance.now();
    if (now - last > LONGEST_GAP) away += now - last;
    else if (now - last > SHORTEST_GAP) lost += now - last;
    last = now;
  }
  return (100 * lost) / (last - start - away);
}

if (process.argv[2] === "gaps") {
  process.stdin.on("data", (seconds) => console.log(gaps(DEPTH, 1000 * Number(seconds))));
} else {
  for (let round = 0; ; round++) {
    work();
    if (round === 300) fs.writeSync(1, "ready\n");
  }
}
