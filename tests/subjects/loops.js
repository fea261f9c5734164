// Programs to record and replay.
//
//     node loops.js intervals|chains|server|blocked|blocked-on-grid|steady [MS]
'use strict';
const { setTimeout: sleep } = require('node:timers/promises');

/** @param {number} ms */
function spin(ms) {
  const end = performance.now() + ms;
  while (performance.now() < end);
}

function intervals() {
  let beats = 0;
  setInterval(function beat() {
    spin(++beats % 10 ? 0.2 : 15);
    if (beats === 150) process.exit();
  }, 10);
  setInterval(() => spin(1), 3);
  setInterval(() => spin(40), 400);
}

async function chains() {
  let steps = 0;
  (function step() {
    spin(Math.random() * 3);
    if (++steps < 300) setTimeout(step, 1 + (steps % 7));
  })();
  setTimeout(() => require('node:fs').readFile(__filename, () => spin(80)), 500);
  for (let i = 0; i < 200; i++) await sleep(i % 13);
}

function server() {
  const http = require('node:http').createServer((_request, response) => {
    const guard = setTimeout(() => response.destroy(), 5000);
    setTimeout(
      function reply() {
        clearTimeout(guard);
        response.end('hello');
      },
      1 + Math.floor(Math.random() * 10),
    );
  });
  http.listen(0, '127.0.0.1', () => {
    const { port } = /** @type {import('node:net').AddressInfo} */ (http.address());
    const load = require('node:child_process').spawn('wrk', ['-t1', '-c16', '-d2', `http://127.0.0.1:${port}/`]);
    load.on('exit', () => process.exit());
  });
  setInterval(function beat() {}, 20);
}

/**
 * Prints how far the last beat is from its place: the n-th period for an interval, and its slot on a grid.
 * @param {boolean} onGrid
 */
function blocked(onGrid) {
  const start = performance.now();
  let slot = 1;
  function beat() {
    const elapsed = performance.now() - start;
    if (elapsed > 1400) {
      console.log(elapsed - slot * 50);
      process.exit();
    }
    slot = onGrid ? Math.max(slot + 1, Math.floor(elapsed / 50) + 1) : slot + 1;
    if (onGrid) setTimeout(beat, slot * 50 - elapsed);
  }
  (onGrid ? setTimeout : setInterval)(beat, 50);
  setTimeout(() => spin(320), 410);
}

// Each beat comes due just as some work starts, which is where a regression is planted.
function steady() {
  let beats = 0;
  (function round() {
    if (++beats > 20) return;
    setTimeout(function beat() {
      setTimeout(round, 1);
    }, 1);
    spin(1 + Number(process.argv[3] ?? 0));
  })();
}

const programs = { intervals, chains, server, steady, blocked: () => blocked(false), 'blocked-on-grid': () => blocked(true) };
programs[/** @type {keyof typeof programs} */ (process.argv[2])]();
