// Announces a Node process's timers to `timerscope record`, which loads this through NODE_OPTIONS.
//
// Only the public functions that start timers are wrapped, so Node's own timers, such as those of sockets,
// cost nothing. The messages are those of timerscope/announce.h.
'use strict';

const fs = require('node:fs');
const timers = require('node:timers');
const promises = require('node:timers/promises');
const { syncBuiltinESMExports } = require('node:module');
const { nodeTiming } = require('node:perf_hooks').performance;
const { captureSite, disguise, nameOf } = require('./call-site.cjs');

// Taken now, in case the program puts fakes in their place.
const { writeSync } = fs;
const { hrtime } = process;
const { apply } = Reflect;
const { queueMicrotask } = globalThis;
const { setTimeout: plainSetTimeout, clearTimeout: plainClearTimeout } = timers;

const MAGIC = 0x314d53a7;
const RUNTIME = 1;
const BEGIN = 2;
const END = 3;
const CLAMPED = 1;
const STALE_CLOCK = 2;
const SHORT_SIZE = 32;
const FULL_SIZE = 96;
const NAME_MAX = 255;
const DELAY_MAX = 2 ** 31 - 1;

/**
 * What is known of one timer. Times are nanoseconds since `epoch`, which a double holds exactly for months.
 * @typedef {object} Watch
 * @property {import('./call-site.cjs').Site} site
 * @property {Buffer | null} message its beginning, with the name filled in; made when it first runs
 * @property {Function | null} callback null for a promise, which has no name of its own
 * @property {number} delay
 * @property {boolean} repeats
 * @property {boolean} clamped
 * @property {number} id
 * @property {number} due
 * @property {number} firstDue
 * @property {number} lastRun 0 if it has not run since it was started
 * @property {number} runs
 */

/**
 * The private parts of Node's Timeout that are used here.
 * @typedef {{_onTimeout: Wrapped | null, _idleNext: Timeout, _idleStart: number, _idleTimeout: number}} Private
 * @typedef {NodeJS.Timeout & Private} Timeout
 * @typedef {((...args: unknown[]) => unknown) & {[WATCH]?: Watch}} Wrapped
 */

const WATCH = Symbol('timerscope');
const [epoch] = hrtime();
const short = Buffer.alloc(SHORT_SIZE);
/** @type {Map<string, Buffer>} */
const messages = new Map();
let channel = -1;
let dropped = 0;
let nextId = 0;
// The millisecond from which Node counts. Its clock is read before this file's, so the least difference is right.
let nodeEpoch = Infinity;

function now() {
  const [seconds, nanoseconds] = hrtime();
  return (seconds - epoch) * 1e9 + nanoseconds;
}

/**
 * Writes `value + seconds * 1e9` as 64 bits. The seconds are split so that every step is exact.
 * @param {Buffer} message
 * @param {number} offset
 * @param {number} value
 * @param {number} seconds
 */
function putTime(message, offset, value, seconds = 0) {
  const coarse = seconds * 1953125; // 1e9 is this times 2^9
  const low = Math.round(value) + (coarse % 2 ** 23) * 2 ** 9;
  message.writeUInt32LE(low >>> 0, offset);
  message.writeInt32LE((Math.floor(coarse / 2 ** 23) + Math.floor(low / 2 ** 32)) | 0, offset + 4);
}

/**
 * @param {Buffer} message
 * @param {number} kind
 * @param {number} time
 */
function send(message, kind, time) {
  if (channel < 0) return;
  message[4] = kind;
  message.writeUInt32LE(dropped, 16);
  putTime(message, 24, time, epoch);
  try {
    writeSync(channel, message);
    dropped = 0;
  } catch (error) {
    // A full channel drops the message. Anything else means that the recording is over.
    dropped = Math.min(dropped + 1, 2 ** 32 - 1);
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'EAGAIN') channel = -1;
  }
}

/** @param {Watch} watch */
function messageFor(watch) {
  const name = nameOf(watch.site, watch.callback);
  let message = messages.get(name);
  if (!message) {
    const bytes = Buffer.from(name).subarray(-NAME_MAX);
    message = Buffer.concat([short, Buffer.alloc(FULL_SIZE - SHORT_SIZE), bytes]);
    message[7] = bytes.length;
    if (messages.size < 10000) messages.set(name, message);
  }
  return message;
}

/**
 * @param {Watch} watch
 * @param {Timeout} timer
 */
function begin(watch, timer) {
  const time = now();
  const message = (watch.message ??= messageFor(watch));
  const staleMs = Math.floor((watch.due - watch.delay) / 1e6) - nodeEpoch - timer._idleStart;
  // More than one means that the thread lost the CPU between the two readings.
  if (staleMs > 1) watch.due -= (staleMs - 1) * 1e6;
  message[6] = (watch.clamped ? CLAMPED : 0) | (staleMs > 0 ? STALE_CLOCK : 0);
  message.writeUInt32LE(((nodeTiming.uvMetricsInfo?.loopCount ?? -1) + 1) >>> 0, 20);
  putTime(message, 32, watch.due, epoch);
  putTime(message, 40, watch.repeats ? 0 : watch.delay);
  putTime(message, 48, watch.repeats ? watch.delay : 0);
  putTime(message, 56, watch.firstDue, epoch);
  putTime(message, 64, watch.lastRun, watch.lastRun ? epoch : 0);
  putTime(message, 72, nodeTiming.idleTime * 1e6);
  putTime(message, 80, watch.runs++);
  putTime(message, 88, watch.id);
  watch.lastRun = time;
  watch.due = watch.lastRun + watch.delay;
  watch.clamped = false;
  send(message, BEGIN, watch.lastRun);
}

function end() {
  send(short, END, now());
}

/** @param {Watch} watch */
function restart(watch) {
  watch.due = watch.firstDue = now() + watch.delay;
  watch.lastRun = watch.runs = 0;
}

/**
 * Makes a timer that has just been started announce its runs.
 * @param {Timeout} timer
 * @param {import('./call-site.cjs').Site} site
 * @param {unknown} asked its delay, as the program gave it
 * @param {boolean} repeats
 * @param {boolean} isPromise
 */
function follow(timer, site, asked, repeats, isPromise) {
  const callback = timer._onTimeout;
  if (typeof callback !== 'function' || callback[WATCH]) return;
  // What was asked for is the deadline, even where Node waits a whole millisecond.
  const asIs = !repeats && (asked === undefined || (typeof asked === 'number' && asked >= 0 && asked < 1));
  /** @type {Watch} */
  const watch = {
    site,
    message: null,
    callback: isPromise ? null : callback,
    delay: Math.round((asIs ? (asked ?? 0) : timer._idleTimeout) * 1e6),
    repeats,
    clamped: typeof asked === 'number' && asked > DELAY_MAX,
    id: ++nextId,
    due: 0,
    firstDue: 0,
    lastRun: 0,
    runs: 0,
  };
  restart(watch);
  nodeEpoch = Math.min(nodeEpoch, Math.floor((watch.due - watch.delay) / 1e6) - timer._idleStart);
  /**
   * @this {Timeout}
   * @type {Wrapped}
   */
  const announced = function (/** @type {unknown[]} */ ...args) {
    begin(watch, timer);
    let threw = true;
    try {
      const result = apply(callback, this, args);
      threw = false;
      return result;
    } finally {
      // The code that awaits a promise is its callback, and that runs as a microtask.
      if (isPromise && !threw) queueMicrotask(end);
      else end();
    }
  };
  announced[WATCH] = watch;
  timer._onTimeout = announced;
}

/**
 * @template {Function} F
 * @param {F} original setTimeout or setInterval
 * @param {boolean} repeats
 */
function wrapStarter(original, repeats) {
  /** @this {unknown} */
  function start(/** @type {unknown[]} */ ...args) {
    const site = captureSite(start);
    const timer = apply(original, this, args);
    if (channel >= 0) follow(timer, site, args[1], repeats, false);
    return timer;
  }
  return disguise(start, original);
}

/**
 * Runs `action`, and follows the timer that it starts without returning. That one is found beside a second
 * timer of the same delay, since the two share a list.
 * @template T
 * @param {() => T} action
 * @param {import('./call-site.cjs').Site} site
 * @param {unknown} asked
 * @param {boolean} repeats
 */
function followHidden(action, site, asked, repeats) {
  if (channel < 0 || (asked !== undefined && typeof asked !== 'number')) return action();
  const delay = asked !== undefined && asked <= DELAY_MAX ? asked : 1;
  const newest = () => {
    const probe = /** @type {Timeout} */ (plainSetTimeout(end, delay));
    const timer = probe._idleNext;
    plainClearTimeout(probe);
    return timer;
  };
  const before = newest();
  const result = action();
  const timer = newest();
  if (timer !== before) follow(timer, site, asked, repeats, true);
  return result;
}

/**
 * @template {Function} F
 * @param {F} original a function whose first argument is a delay
 */
function wrapHidden(original) {
  /** @this {unknown} */
  function start(/** @type {unknown[]} */ ...args) {
    return followHidden(() => apply(original, this, args), captureSite(start), args[0], false);
  }
  return disguise(start, original);
}

/** @param {typeof promises.setInterval} original */
function wrapIterator(original) {
  /** @this {unknown} */
  function start(/** @type {unknown[]} */ ...args) {
    const site = captureSite(start);
    const iterator = /** @type {AsyncGenerator} */ (apply(original, this, args));
    const { next } = iterator;
    // The timer starts with the first step.
    /** @type {(values: [] | [unknown]) => Promise<IteratorResult<unknown>>} */
    let step = (values) => {
      step = (later) => next.apply(iterator, later);
      return followHidden(() => step(values), site, args[0], true);
    };
    const value = (/** @type {[] | [unknown]} */ ...values) => step(values);
    return Object.defineProperty(iterator, 'next', { value, writable: true, configurable: true });
  }
  return disguise(start, original);
}

function wrapRefresh() {
  const sample = plainSetTimeout(end, DELAY_MAX);
  nodeEpoch = Math.floor(now() / 1e6) - /** @type {Timeout} */ (sample)._idleStart;
  plainClearTimeout(sample);
  const prototype = Object.getPrototypeOf(sample);
  const original = prototype.refresh;
  prototype.refresh = disguise(
    /** @this {Timeout} */
    function () {
      const watch = this._onTimeout?.[WATCH];
      // Inside its own callback, where it is in no list, an interval still counts from its start.
      const restarts = watch && (!watch.repeats || this._idleNext);
      const result = apply(original, this, []);
      if (restarts) restart(watch);
      return result;
    },
    original,
  );
}

/** @param {string} path */
function connect(path) {
  if (!fs.statSync(path).isFIFO()) return;
  const tid = Number(fs.readlinkSync('/proc/thread-self').split('/').pop());
  short.writeUInt32LE(MAGIC, 0);
  short.writeUInt32LE(process.pid, 8);
  short.writeUInt32LE(tid, 12);
  channel = fs.openSync(path, fs.constants.O_WRONLY | fs.constants.O_NONBLOCK);
}

try {
  connect(process.env.TIMERSCOPE_CHANNEL ?? '');
} catch {
  // There is no recording to report to, and the program runs as if this file were not here.
}

if (channel >= 0) {
  send(short, RUNTIME, now());
  wrapRefresh();
  const starters = {
    setTimeout: wrapStarter(timers.setTimeout, false),
    setInterval: wrapStarter(timers.setInterval, true),
  };
  Object.assign(timers, starters);
  Object.assign(globalThis, starters);
  Object.assign(promises, {
    setTimeout: wrapHidden(promises.setTimeout),
    setInterval: wrapIterator(promises.setInterval),
  });
  const scheduler = Object.getPrototypeOf(promises.scheduler);
  scheduler.wait = wrapHidden(scheduler.wait);
  AbortSignal.timeout = wrapHidden(AbortSignal.timeout);
  syncBuiltinESMExports();
}
