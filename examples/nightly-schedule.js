// The npm package node-schedule, unmodified, through a year with both changes of the clock. Install it, and run:
// timerscope sim nightly-schedule.js --start 2027-01-01 --zone America/New_York --for 365d
'use strict';
const schedule = require('node-schedule');

let runs = 0;
schedule.scheduleJob('30 2 * * *', function backup() {
  runs++;
  if (new Date().getHours() !== 2) console.log(`run ${runs} is at ${new Date()}`);
});
process.on('exit', () => console.log(`${runs} runs`));
