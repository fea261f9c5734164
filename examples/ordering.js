// In what order do these print? Step through it: timerscope view ordering.js --keys 5
'use strict';

setTimeout(function first() {
  console.log('timeout 1');
  Promise.resolve().then(() => console.log('promise in timeout 1'));
  process.nextTick(() => console.log('tick in timeout 1'));
}, 0);
setTimeout(function second() {
  console.log('timeout 2');
}, 0);
setImmediate(function soon() {
  console.log('immediate');
});
Promise.resolve().then(() => console.log('promise'));
process.nextTick(() => console.log('tick'));
console.log('script');
