// Plays a script of timer calls and prints each callback with its time. tests/unit/oracle.c writes the script,
// and plays it on libtimerscope too. Line 0 is the main program and line n the n-th callback to run; each is a
// list of calls such as `t3:10` (timer 3 becomes a timeout of 10 ms).
'use strict';

const lines = require('node:fs').readFileSync(process.argv[2] ?? '', 'utf8').split('\n');
/** @type {Map<number, NodeJS.Timeout>} */
const timers = new Map();
/** @type {string[]} */
const log = [];
let next = 0;

/** @param {string} name */
function callback(name) {
  log.push(`${Date.now()} ${name}`);
  if (next < lines.length) play();
  else for (const timer of timers.values()) clearTimeout(timer);
}

/** @type {Record<string, (id: number, value: number) => unknown>} */
const calls = {
  t: (id, delay) => timers.set(id, setTimeout(() => callback(`t${id}`), delay)),
  i: (id, period) => timers.set(id, setInterval(() => callback(`i${id}`), period)),
  m: (id) => setImmediate(() => callback(`m${id}`)),
  c: (id) => { clearTimeout(timers.get(id)); timers.delete(id); },
  r: (id) => timers.get(id)?.refresh(),
  u: (id, referenced) => timers.get(id)?.[referenced ? 'ref' : 'unref'](),
  w: (_, span) => { for (const end = Date.now() + span; Date.now() < end; ); },
};

function play() {
  for (const [, call, id, value] of (lines[next++] ?? '').matchAll(/(\w)(\d+):(\d+)/g)) {
    calls[call ?? '']?.(Number(id), Number(value));
  }
}

process.on('exit', () => console.log(log.join('\n')));
play();
