// Node's documented timer API, case by case. It prints the same in Node and in `timerscope sim`.
'use strict';
const { AsyncLocalStorage, createHook } = require('node:async_hooks');
const { getEventListeners, once } = require('node:events');
const net = require('node:net');
const timers = require('node:timers');
const promises = require('node:timers/promises');
const { promisify } = require('node:util');

const { log } = console;
const sleep = promises.setTimeout;
const never = () => log('this must not run');

function spin(ms) {
  const end = Date.now() + ms;
  while (Date.now() < end);
}

const cases = {
  shape() {
    log(Object.keys(globalThis).join(), process.execArgv, Object.keys(timers).join());
    for (const f of [setTimeout, setInterval, setImmediate, clearTimeout, sleep, Date, Date.now]) log(f.name, f.length);
    log(setTimeout === timers.setTimeout, promisify(setTimeout) === sleep, timers.promises === promises);
    class Later extends Date {}
    log(new Later(0) instanceof Later, new Date().constructor === Date, typeof Date(), new Date(2020, 1).getMonth());
    for (const start of [setTimeout, setInterval, setImmediate]) {
      try {
        start('code');
      } catch (error) {
        log(error.code, error.message);
      }
    }
    for (const junk of [undefined, null, {}, 12345, 'x']) [clearTimeout, clearInterval].forEach((clear) => clear(junk));
  },
  argumentsAndThis() {
    const immediate = setImmediate(function (...args) {
      log(this === immediate, args, this.hasRef());
      const timeout = setTimeout(function (...more) { log(this === timeout, more); }, 1, 1, 2, 3, 4);
    }, 'a');
  },
  delays() {
    process.once('warning', (warning) => log(warning.name, warning.message));
    for (const delay of [undefined, null, NaN, -5, 0, 0.5, '1', true, [], { valueOf: () => 1 }, 2 ** 31]) {
      setTimeout((i) => log('ran', i), delay, String(delay));
    }
  },
  objects() {
    const timeout = setTimeout(never, 5);
    log(timeout.hasRef(), timeout.unref() === timeout, timeout.hasRef(), timeout.ref().hasRef(), timeout.close() === timeout);
    timeout.refresh();
    clearTimeout(+setTimeout(never, 1));
    clearInterval(`${setTimeout(never, 1)}`);
    clearTimeout(setInterval(never, 1));
    setTimeout(never, 1)[Symbol.dispose]();
    setImmediate(never)[Symbol.dispose]();
    log(process.getActiveResourcesInfo().filter((kind) => /Timeout|Immediate/.test(kind)));
    let runs = 0;
    const again = setTimeout(() => (++runs < 3 ? again.refresh() : log(runs)), 1);
  },
  async refreshAfterRunning() {
    const timeout = setTimeout(log, 1, 'ran');
    await sleep(20);
    timeout.refresh();
  },
  ticksBetweenCallbacks() {
    for (const start of [setTimeout, setImmediate]) {
      start(() => {
        Promise.resolve().then(() => log('promise'));
        process.nextTick(() => log('tick', cleared[Symbol.dispose]()));
      });
      const cleared = start(never);
      start(() => log('next', start.name));
    }
    spin(10);
  },
  async exceptions() {
    const handler = (error, origin) => log('caught', error.message, origin);
    process.on('uncaughtException', handler);
    let runs = 0;
    const interval = setInterval(() => {
      if (++runs === 2) clearInterval(interval);
      throw new Error(`run ${runs}`);
    }, 1);
    await sleep(60);
    setImmediate(() => {
      process.nextTick(log, 'tick after the next');
      throw new Error('immediate');
    });
    setImmediate(log, 'next');
    setImmediate(() => process.nextTick(() => { throw new Error('tick'); }));
    await sleep(60);
    process.off('uncaughtException', handler);
  },
  async contexts() {
    const storage = new AsyncLocalStorage();
    await storage.run(1, () => new Promise((done) => setTimeout(() => done(log(storage.getStore())), 1)));
    await storage.run(2, async () => log(await sleep(1, 'value'), storage.getStore()));
    const types = [];
    const hook = createHook({ init: (_id, type) => types.push(type) }).enable();
    clearTimeout(setTimeout(never));
    clearImmediate(setImmediate(never));
    hook.disable();
    log(types);
  },
  async promised() {
    const failure = (error) => log(error.name, error.code, error.message, error.cause?.name ?? error.cause);
    for (const options of [null, 1, { ref: 1 }, { signal: {} }, { signal: AbortSignal.abort('why') }]) {
      await sleep(1, 0, options).catch(failure);
      await promises.setImmediate(0, options).catch(failure);
      await promises.setInterval(1, 0, options).next().catch(failure);
    }
    await sleep(1e6, 0, { signal: AbortSignal.timeout(5) }).catch(failure);
    const { signal } = new AbortController();
    log(await promises.setImmediate('soon', { signal }), getEventListeners(signal, 'abort').length);
    log(await promises.scheduler.wait(1), await promises.scheduler.yield());
    const controller = new AbortController();
    let runs = 0;
    try {
      for await (const value of promises.setInterval(30, 'step', controller)) if (++runs === 3) controller.abort(value);
    } catch (error) {
      failure(error);
    }
  },
  async socketTimeouts() {
    const server = net.createServer((socket) => {
      socket.setTimeout(100, () => socket.write('server timed out'));
      socket.on('end', () => server.close()).resume();
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const client = net.connect(server.address().port, '127.0.0.1').setTimeout(400, never);
    log(`${await once(client, 'data')}`);
    client.end();
    await once(server, 'close');
  },
  async filesAndChildren() {
    const guard = setTimeout(never, 30000);
    log((await require('node:fs/promises').readFile(__filename)).length > 0);
    log((await promisify(require('node:child_process').exec)('sleep 0.1; echo child')).stdout);
    clearTimeout(guard);
  },
  domains() {
    require('node:domain').create()
      .on('error', (error) => log('domain', error.message))
      .run(() => setTimeout(() => { throw new Error('inside'); }, 1));
  },
};

// Each case starts when the last has left the loop empty.
const left = Object.entries(cases);
process.on('beforeExit', () => {
  const [name, run] = left.shift() ?? [];
  if (!run) return;
  log(`--- ${name}`);
  setImmediate(run);
});
process.on('exit', (code) => log('exit', code, left.length));
process.exitCode = 4;
setTimeout(never, 1e6).unref();
