// What `top` and `serve` cost.
'use strict';
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { numbers, median, round, show, heading } = require('../measure.js');
const { startOnTerminal } = require('../processes.js');

exports.needsProbes = true;
exports.run = async () => {
  heading('Live');
  const top = startOnTerminal('top', 'top -- waiter nanosleep 1000000 930 quiet');
  await sleep(31000);
  const before = top.usage();
  await sleep(10000);
  const after = top.usage();
  await top.stop();
  const note = `with the recorder, once its 30 s are full; ${round(after.megabytes)} MB`;
  show('top at 1,000 firings a second, of a core', (after.seconds - before.seconds) * 10, '%', { most: 2, note });

  const timers = Array.from({ length: 1000 }, (_, i) => `[timer handler${i} service.js:${i}]\nevery = 100\nwork = 0..9us\n`);
  fs.writeFileSync('thousand.ini', timers.join(''));
  const server = startOnTerminal('serve', 'serve --listen :0 thousand.ini');
  await sleep(2000);
  const scrape = "curl --noproxy '*' -sf -o /dev/null -w '%{time_total}' $(grep -o 'http.*' serve.log)";
  show('a scrape of 1,000 series', median(Array.from({ length: 21 }, () => numbers(scrape)[0])) * 1000, 'ms', { most: 20 });
  await server.stop();
};
