// What the benchmarks share: running programs, timing them, and printing a figure beside its target.
'use strict';
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const build = path.resolve(process.argv[2] ?? 'build/bench');
const root = path.resolve(__dirname, '../..');
const scratch = fs.mkdtempSync(path.join(build, 'scratch-'));
process.on('exit', () => fs.rmSync(scratch, { recursive: true }));
process.chdir(scratch);
process.env.PATH = `${build}:${build}/tests:${build}/tests/bench:${process.env.PATH}`;
process.env.NODE_PATH = `${root}/node_modules`;

/**
 * Runs a shell command, which has to succeed, and returns what it printed.
 * @param {string} command
 */
function sh(command) {
  const result = spawnSync('bash', ['-c', command], { encoding: 'utf8', maxBuffer: 1 << 28 });
  if (result.status !== 0) throw new Error(`${command}\n${result.stderr}`);
  return result.stdout;
}

/** @param {string} command */
const numbers = (command) => sh(command).trim().split(/\s+/).map(Number);

/** @param {number[]} values */
const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

/**
 * Times a whole process, with its children. Each figure is the median of the runs.
 * @param {string} command
 * @returns {{seconds: number, cpu: number, megabytes: number}}
 */
function timed(command, runs = 3) {
  const all = Array.from({ length: runs }, () =>
    numbers(`TIMEFORMAT='%3R %3U %3S'; { time /usr/bin/time -f %M -o rss ${command} >/dev/null 2>errors; } 2>&1 ||
      { cat errors >&2; exit 1; }; cat rss`),
  );
  return {
    seconds: median(all.map((run) => run[0])),
    cpu: median(all.map((run) => run[1] + run[2])),
    megabytes: median(all.map((run) => run[3])) / 1024,
  };
}

/** @param {number} value */
const round = (value) => (Math.abs(value) >= 100 ? value.toFixed(0) : String(Number(value.toPrecision(3))));

/**
 * Prints one figure.
 * @param {string} what
 * @param {number} value
 * @param {string} unit
 * @param {{least?: number, most?: number, note?: string}} [about] its target, and how it came about
 */
function show(what, value, unit, { least, most, note = '' } = {}) {
  const target = least !== undefined ? `>= ${least}` : most !== undefined ? `<= ${most}` : '';
  const verdict = !target ? '' : value >= (least ?? -Infinity) && value <= (most ?? Infinity) ? 'ok' : 'SHORT';
  const figure = `${round(value).padStart(7)} ${unit.padEnd(5)}`;
  console.log(`  ${what.padEnd(46)} ${figure} ${target.padEnd(7)} ${verdict.padEnd(5)} ${note}`.trimEnd());
}

/** @param {string} title */
const heading = (title) => console.log(`\n${title}`);

const canProbe = () => /^ok +record/m.test(sh('timerscope doctor'));

module.exports = { build, root, sh, numbers, median, timed, round, show, heading, canProbe };
