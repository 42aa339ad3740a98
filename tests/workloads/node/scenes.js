// Each scene runs until it is killed, and says when it has warmed up.
"use strict";
const vm = require("vm");
const { Worker } = require("worker_threads");

function repeat(step, warmUp = 200) {
  for (const end = Date.now() + warmUp; Date.now() < end; ) step();
  console.log("ready");
  for (;;) step();
}

const scenes = {
  // Calls so short that most samples fall in prologues, epilogues and stubs.
  brief() {
    const leftLeaf = (a, b) => a + (b ?? 1);
    const rightLeaf = (a) => ({ a }).a & 255;
    const left = (x) => leftLeaf(x) + leftLeaf.call(null, x, 2, 3);
    const right = (x) => rightLeaf(x, x) + rightLeaf(...[x]);
    let x = 0;
    repeat(function both() {
      for (let i = 0; i < 1000; i++) x = right(left(x));
    });
  },

  // outer7 in script7.js only ever calls the closure inner7. Each script is soon garbage.
  churn() {
    const live = [];
    let count = 0;
    repeat(function step() {
      const n = count++;
      const source = `${"\n".repeat(n % 7)}(function outer${n}(rounds) {
        const inner${n} = (x) => { for (let i = 0; i < 50; i++) x = [x * 31 + i][0] % 65521; return x; };
        let x = ${n};
        while (rounds--) x = inner${n}(x);
        return x;
      })`;
      live[n % 16] = vm.runInThisContext(source, { filename: `script${n}.js` });
      for (const outer of live) outer(500);
      if (n % 4 == 0) gc();
    });
  },

  library() {
    const items = Array.from({ length: 300 }, (_, i) => ({ id: (i * 7919) % 1000, name: `n${i}` }));
    const text = "ab".repeat(2000);
    const byId = (a, b) => a.id - b.id;
    const sorting = () => items.slice().sort(byId);
    const encoding = () => JSON.stringify(items);
    const matching = () => /^(a|b)*c/.test(text);
    repeat(() => (sorting(), encoding(), matching()));
  },

  // The two waits have the same native stack.
  waits() {
    const cell = new Int32Array(new SharedArrayBuffer(4));
    const longNap = () => Atomics.wait(cell, 0, 0, 14);
    const shortNap = () => Atomics.wait(cell, 0, 0, 6);
    repeat(() => [longNap, shortNap].forEach((nap) => nap()), 0);
  },

  asleep() {
    const hibernate = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    repeat(hibernate, 0);
  },

  // Both isolates give their scripts and functions the same numbers.
  workers() {
    const spin = (name) => `(function ${name}() { for (let x = 1; ; ) x = (x * 31) % 65521; })()`;
    let online = 0;
    for (const name of ["first", "second"])
      new Worker(spin(name), { eval: true }).on("online", () => ++online == 2 && console.log("ready"));
  },

  deep() {
    const descend = (depth) => (depth ? descend(depth - 1) + 1 : bottom());
    function bottom() {
      let x = 1;
      for (let i = 0; i < 1e5; i++) x = (x * 31 + i) % 65521;
      return x;
    }
    repeat(() => descend(1500));
  },
};

scenes[process.argv[2]]();
