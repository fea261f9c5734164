// Runs intervals with the periods in a JSON file on node:test's mock timers, for some seconds.
'use strict';
const { mock } = require('node:test');

mock.timers.enable({ apis: ['setInterval'] });
let firings = 0;
for (const period of require(process.argv[2])) setInterval(() => firings++, period);
mock.timers.tick(Number(process.argv[3]) * 1000);
console.log(firings);
