// JSON-RPC with `turnback serve`, for one session.

import { spawn, spawnSync } from 'node:child_process';

const TIMEOUT_MS = 120_000;
const BLOCKING_TIMEOUT_MS = 30_000;
const IDLE_MS = 30 * 60_000;

/** A request has failed. */
export class TurnbackError extends Error {
  /** @param {import('./protocol.mjs').ErrorKind | 'unavailable'} kind @param {string} message */
  constructor(kind, message) {
    super(message);
    this.name = 'TurnbackError';
    /** It is `unavailable` if turnback did not start or answer. */
    this.kind = kind;
  }
}

/** @param {string | undefined} why */
const unavailable = (why) => new TurnbackError('unavailable', why?.trim() || 'turnback ended without an answer');

/** @param {string} method @param {object} params */
function requestLine(method, params) {
  try {
    return `${JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })}\n`;
  } catch (error) {
    throw new TurnbackError('invalidInput', `bad params for ${method}: ${error}`);
  }
}

/** @param {string} line */
function resultOf(line) {
  const reply = JSON.parse(line);
  if (reply.error) throw new TurnbackError(reply.error.data?.kind, reply.error.message);
  return reply.result;
}

/**
 * @typedef {{resolve: (line: string) => void, reject: (error: Error) => void}} Waiter
 * @typedef {{binary: string, folder: string, session: string, host?: string}} Address `host` is for turnback's own plugins.
 */

export class Client {
  /** @type {{child: import('node:child_process').ChildProcessWithoutNullStreams, waiting: Waiter[], ended: Promise<unknown>} | undefined} */
  #server;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #isPatient;

  /** Unless it `isPatient`, it kills a server that takes two minutes. @param {Address} address */
  constructor({ binary, folder, session, host }, { isPatient = false } = {}) {
    this.#isPatient = isPatient;
    this.binary = binary;
    this.words = ['-C', folder, `--session=${session}`, 'serve', ...(host ? ['--host', host] : [])];
  }

  /** @param {string} method @param {object} [params] @returns {Promise<any>} */
  async ask(method, params = {}) {
    const line = requestLine(method, params);
    const { child, waiting } = (this.#server ??= this.#start());
    return resultOf(
      await new Promise((resolve, reject) => {
        if (waiting.push({ resolve, reject }) === 1) this.#watch();
        child.stdin.write(line);
      }),
    );
  }

  /** For the moments at which the agent cannot wait. @param {string} method @param {object} [params] */
  askNow(method, params = {}) {
    const limits = { timeout: BLOCKING_TIMEOUT_MS, maxBuffer: Infinity };
    const done = spawnSync(this.binary, this.words, { input: requestLine(method, params), encoding: 'utf8', ...limits });
    if (!done.stdout) throw unavailable(done.error?.message ?? done.stderr);
    return resultOf(done.stdout);
  }

  /** Lets the server answer what it has been asked, and end. */
  async close() {
    clearTimeout(this.#timer);
    const server = this.#server;
    this.#server = undefined;
    if (!server) return;
    server.child.stdin.end();
    // The server's own handles do not keep the program alive.
    const timer = setTimeout(() => this.#isPatient || server.child.kill('SIGKILL'), TIMEOUT_MS);
    await server.ended;
    clearTimeout(timer);
  }

  /** Kills a server that hangs, and closes one that is idle. Only a pending answer keeps the agent alive. */
  #watch() {
    clearTimeout(this.#timer);
    const server = this.#server;
    this.#timer = server?.waiting.length
      ? setTimeout(() => (this.#isPatient ? this.#watch() : server.child.kill('SIGKILL')), TIMEOUT_MS)
      : setTimeout(() => this.close(), IDLE_MS).unref();
  }

  #start() {
    // In a group of its own, so that Ctrl-C in the agent's terminal does not cut off a request.
    const child = spawn(this.binary, this.words, { detached: true, windowsHide: true });
    const ended = new Promise((resolve) => child.on('close', resolve).on('error', resolve));
    const server = { child, ended, waiting: /** @type {Waiter[]} */ ([]) };
    let complaint = '';
    /** @param {Error} error */
    const fail = (error) => {
      for (const waiter of server.waiting.splice(0)) waiter.reject(error);
      if (this.#server === server) void this.close();
    };
    child.on('error', (error) => fail(unavailable(error.message)));
    child.on('close', () => fail(unavailable(complaint)));
    child.stdin.on('error', () => {});
    child.stderr.on('data', (bytes) => (complaint += bytes));
    let partial = '';
    // Not readline, which also ends a line at U+2028.
    child.stdout.setEncoding('utf8').on('data', (/** @type {string} */ text) => {
      const lines = text.split('\n');
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? '';
      for (const line of lines) server.waiting.shift()?.resolve(line);
      if (this.#server === server) this.#watch();
    });
    for (const handle of [child, child.stdin, child.stdout, child.stderr]) /** @type {any} */ (handle).unref?.();
    return server;
  }
}
