// `timerscope sim FILE.js` as a whole process, beside @sinonjs/fake-timers' tickAsync on the same intervals.
'use strict';
const { root, timed, round, show, heading } = require('../measure.js');

exports.run = () => {
  heading('JavaScript on the simulated clock: 3 million callbacks');
  const script = `${root}/tests/bench/peers/intervals.js`;
  for (const [count, seconds] of [[1, 3000], [10000, 120]]) {
    const ours = timed(`timerscope sim ${script} --for ${seconds}s -- ${count}`, 5);
    const peer = timed(`node ${script} ${count} ${seconds}`, 1);
    show(`${count.toLocaleString('en')} intervals, against fake-timers`, peer.seconds / ours.seconds, 'x', {
      least: 5,
      note: `${round(ours.seconds)} s; fake-timers ${round(peer.seconds)} s`,
    });
  }
};
