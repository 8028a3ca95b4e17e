// Makes a brief system call every 60 µs or so, and writes their share of its time, by its own
// clock, to the file "share".
"use strict";
const fs = require("fs");
const SECONDS = 6;

const random = fs.openSync("/dev/urandom");
const bytes = Buffer.alloc(2048);

function compute() {
  let x = 0;
  for (let i = 0; i < 50000; i++) x = (x * 3 + i) & 0xffff;
  return x;
}

function run() {
  const end = performance.now() + SECONDS * 1000;
  let inCalls = 0;
  while (performance.now() < end) {
    bytes[0] = compute();
    const before = performance.now();
    fs.readSync(random, bytes);
    inCalls += performance.now() - before;
  }
  return inCalls / 1000 / SECONDS;
}

fs.writeFileSync("share", String(run()));
