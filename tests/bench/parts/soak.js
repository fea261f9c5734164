// Ten minutes of short-lived processes under each command that runs for long.
'use strict';
const { setTimeout: sleep } = require('node:timers/promises');
const { round, show, heading } = require('../measure.js');
const { startOnTerminal } = require('../processes.js');

const TARGET = "-- sh -c 'while :; do waiter epoll 20 5000 threads=2 quiet; done'";

exports.needsProbes = true;
exports.run = async () => {
  heading('Soak: memory after ten minutes, against that after two');
  const commands = { top: 'top --keep 1m', serve: 'serve --listen :0', flight: "record --trigger 'late>50ms' --disk 1M" };
  const running = Object.entries(commands).map(([name, command]) => startOnTerminal(name, `${command} ${TARGET}`));
  await sleep(120000);
  const early = running.map((each) => each.usage().megabytes);
  await sleep(480000);
  for (const [i, name] of Object.keys(commands).entries()) {
    const late = running[i].usage().megabytes;
    show(name, late / early[i], 'x', { most: 1.05, note: `${round(early[i])} MB, then ${round(late)} MB` });
    await running[i].stop();
  }
};
