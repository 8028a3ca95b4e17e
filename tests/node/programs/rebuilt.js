// Optimised code is given up inside the functions that it has inlined, so V8 writes a frame for
// each. The innermost then stays in a loop, and is compiled again. The arguments pick its caller,
// and how many calls deeper it loops instead.
"use strict";
const settings = new Int8Array(1); // a variable would have the code given up as it is set
function descend(depth) {
  if (depth) descend(depth - 1);
  for (;;);
}
function inner() {
  if (settings[0]) {
    require("fs").writeSync(1, "begun\n");
    if (process.argv[3]) descend(Number(process.argv[3]));
    for (;;);
  }
}
const middle = {
  function: function middle() {
    inner();
  },
  builtin: function middle() {
    [1, 2].forEach(inner);
  },
}[process.argv[2]];
function outer() {
  middle();
}

for (const each of [inner, middle, outer]) %PrepareFunctionForOptimization(each);
for (let i = 0; i < 10; i++) outer();
%OptimizeFunctionOnNextCall(outer);
outer();
settings[0] = 1;
outer();
