// Spends 70% of its time in total, under checkout, and 30% in tax, under invoice. The two chains
// alternate every few microseconds. It says when it has warmed up.
"use strict";

function total(rounds, x) {
  for (let i = 0; i < rounds; i++) x = (x * 31 + i) % 65521; // total
  return x;
}

function tax(rounds, x) {
  for (let i = 0; i < rounds; i++) x = (x * 31 + i) % 65521; // tax
  return x;
}

function checkout(x) {
  return total(700, x); // checkout
}

function invoice(x) {
  return tax(300, x); // invoice
}

function serve(milliseconds) {
  let x = 1;
  for (const end = Date.now() + milliseconds; Date.now() < end; )
    for (let i = 0; i < 100; i++) x = invoice(checkout(x));
  return x;
}

serve(150);
console.log("ready");
serve(1000 * (process.argv[2] ?? 600));
