// A service whose heartbeat suffers when it builds an index. docs/regressions.md follows this bug through.
// With the argument `fixed`, it builds the index in slices, and its heartbeat aims at a grid.
'use strict';

const fixed = process.argv[2] === 'fixed';
const PERIOD = 50;
const RUNS = 40;

/** @param {number} ms */
function compute(ms) {
  const end = Date.now() + ms;
  while (Date.now() < end);
}

let beats = 0;
const start = performance.now();
/** @type {NodeJS.Timeout} */
let heartbeat;

function beat() {
  if (++beats === RUNS) clearInterval(heartbeat);
  else if (fixed) aim();
}

function aim() {
  const slot = Math.floor((performance.now() - start + 1) / PERIOD) + 1;
  heartbeat = setTimeout(beat, start + slot * PERIOD - performance.now());
}

function buildIndex(left = 300) {
  const slice = fixed ? 2 : left;
  compute(slice);
  if (left > slice) setImmediate(buildIndex, left - slice);
}

if (fixed) aim();
else heartbeat = setInterval(beat, PERIOD);
setTimeout(buildIndex, 520);
