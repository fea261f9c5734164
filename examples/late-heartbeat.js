// A heartbeat, and an index that is built without a pause. Record it: timerscope record -- node late-heartbeat.js
'use strict';

let beats = 0;
const heartbeat = setInterval(function beat() {
  if (++beats === 30) clearInterval(heartbeat);
}, 100);

setTimeout(function buildIndex() {
  const end = Date.now() + 350;
  while (Date.now() < end);
}, 1050);
