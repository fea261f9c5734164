// Next occurrences beside croner, and a year of jobs.
'use strict';
const fs = require('node:fs');
const { Cron } = require('croner');
const { numbers, timed, round, show, heading } = require('../measure.js');

const EXPRESSIONS = [
  '* * * * * *',
  '*/5 * * * *',
  '0 * * * *',
  '30 2 * * *',
  '*/15 9-17 * * 1-5',
  '0 0 * * 0',
  '0 0 1 * *',
  '0 12 L * *',
  '0 0 1 1 *',
  '0 0 29 2 *',
];

/** @param {number[]} values */
const geometricMean = (values) => Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

/**
 * @param {string} expression
 * @param {string} zone
 */
function cronerRate(expression, zone) {
  // Its fast way to UTC is an offset.
  const cron = new Cron(expression, zone === 'UTC' ? { utcOffset: 0 } : { timezone: zone });
  const start = performance.now();
  let count = 0;
  for (; performance.now() - start < 400; count++) cron.nextRun(new Date(1735689600e3 + Math.random() * 31536e7));
  return (count * 1000) / (performance.now() - start);
}

exports.run = () => {
  heading('Cron: geometric mean of ten expressions');
  for (const [zone, least] of Object.entries({ UTC: 5, 'America/New_York': 3 })) {
    const ours = geometricMean(numbers(`bench-cron ${zone} '${EXPRESSIONS.join("' '")}'`));
    const peer = geometricMean(EXPRESSIONS.map((expression) => cronerRate(expression, zone)));
    show(`next occurrence in ${zone}`, ours / 1e6, 'M/s', { least });
    show('against croner', ours / peer, 'x', { least: 10, note: `croner ${round(peer)}/s` });
  }
  const jobs = Array.from({ length: 1000 }, (_, i) => `[timer j${i}]\ncron = ${i % 60} ${i % 2 ? '*' : i % 24} * * *\n`);
  fs.writeFileSync('jobs.ini', jobs.join(''));
  const year = timed('timerscope sim jobs.ini --for 365d --zone America/New_York');
  show('a year of 1,000 hourly and daily jobs', year.seconds, 's', { most: 1 });
};
