// Each command that reads a trace, on traces that differ tenfold, and every command's start-up.
'use strict';
const fs = require('node:fs');
const { root, sh, timed, round, show, heading } = require('../measure.js');

const COMMANDS = {
  replay: 'replay T',
  check: "check T --budget 'p99<1h' --budget 'gap<1h' --budget 'lost<1000'",
  diff: 'diff T T',
  'export as CSV': 'export T',
};

/**
 * @param {string} what
 * @param {string} command with T for the trace
 * @param {string} kind
 * @param {number | undefined} least
 */
function measure(what, command, kind, least) {
  const [small, large] = [1, 10].map((size) => timed(`timerscope ${command.replace(/\bT\b/g, `${kind}${size}.tms`)}`));
  const { firings } = JSON.parse(sh(`timerscope report ${kind}10.tms --json`));
  const note = `${round(large.megabytes)} MB; at a tenth, ${round(small.seconds)} s and ${round(small.megabytes)} MB`;
  show(what, firings / large.seconds / 1e6, 'M/s', { least, note });
}

function startUp() {
  heading('Start-up: a whole process on a small input');
  const example = `${root}/examples/blocked-loop.ini`;
  sh(`timerscope sim ${example} -o small.tms`);
  const commands = [`sim ${example}`, 'report small.tms', 'view small.tms', 'replay small.tms', 'diff small.tms small.tms',
    'cron @daily --zone Europe/Berlin', `sim ${root}/examples/ordering.js`, 'view small.tms --png small.png', 'record -o t.tms -- true'];
  for (const command of commands) {
    show(command.replace(`${root}/examples/`, ''), timed(`timerscope ${command}`, 9).seconds * 1000, 'ms');
  }
}

exports.needsProbes = true;
exports.run = () => {
  sh('timerscope record -o wakes.tms -- waiter epoll 1500 1000 threads=4 quiet');
  fs.writeFileSync('noisy.ini', '[timer t]\nevery = 100\ncount = 200\nspread = 100\nwork = 0..40us\n[noise]\nirq = 0..90us\n');
  for (const size of [1, 10]) {
    sh(`bench-make-trace wakes.tms recorded${size}.tms ${size * 1e6} 20`);
    sh(`timerscope sim noisy.ini --for ${size * 500}s -o simulated${size}.tms`);
  }
  for (const kind of ['recorded', 'simulated']) {
    heading(`Commands on 10M ${kind} firings`);
    for (const [what, command] of Object.entries(COMMANDS)) measure(what, command, kind, 5);
    measure('export for Perfetto', 'export T --format perfetto', kind, undefined);
  }
  startUp();
};
