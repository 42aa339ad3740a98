// Keeps so many thousands of objects alive, and replaces them at random.
const kept = Array.from({ length: Number(process.argv[2]) * 1000 }, makeOrder);

function makeOrder(_, seed) {
  for (let i = 0; i < 100; i++) seed = (Math.imul(seed, 1103515245) + 12345) >>> 2;
  return { seed, lines: [{ seed }, { seed }] };
}

console.log("ready");
for (let i = 0; ; i = (i + 7919) % kept.length) kept[i] = makeOrder(null, i);
