// Each run of an interval counts from when the last one started, so every delay is kept for good. Aiming at the
// next slot does not drift. Run it: timerscope sim drift.js --with noisy-machine.ini
'use strict';

const PERIOD = 100;
const RUNS = 600;
const start = Date.now();

let ticks = 0;
const interval = setInterval(function tick() {
  if (++ticks < RUNS) return;
  clearInterval(interval);
  console.log(`setInterval is ${Date.now() - start - RUNS * PERIOD} ms behind`);
}, PERIOD);

/** @param {number} slot */
function aim(slot) {
  if (slot < RUNS) setTimeout(aim, start + (slot + 1) * PERIOD - Date.now(), slot + 1);
  else console.log(`aiming is ${Date.now() - start - RUNS * PERIOD} ms behind`);
}
aim(0);
