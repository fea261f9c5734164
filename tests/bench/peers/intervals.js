// Starts some intervals. Given seconds too, it runs them for that long on @sinonjs/fake-timers.
'use strict';
const [count, seconds] = process.argv.slice(2).map(Number);
const clock = seconds ? require('@sinonjs/fake-timers').install({ toFake: ['setInterval', 'Date'] }) : null;

let firings = 0;
for (let i = 0; i < count; i++) setInterval(() => firings++, count === 1 ? 1 : 100 + ((i * 7) % 900));
clock?.tickAsync(seconds * 1000);
process.on('exit', () => console.log(firings));
