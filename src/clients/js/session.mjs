// A session, for programs that embed turnback.

import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Call } from './call.mjs';
import { Client, TurnbackError } from './client.mjs';
import { NO_PROGRAM, packagedProgram, programOnPath } from './program.mjs';

export { Call, TurnbackError };

/** @import * as Protocol from './protocol.mjs' */
/** @typedef {Omit<Protocol.Call, 'id'>} CallOptions */

/** With an id, these give the same answer a second time, and log nothing more. */
const NEED_AN_ID = ['turn.begin', 'call.begin', 'call.end'];
const REPEATABLE = [...NEED_AN_ID, 'prepare', 'turn.end', 'surface', 'outline', 'status', 'log', 'diff', 'read'];
const WRITE_FILES = ['undo', 'redo', 'revert', 'restore'];
const PATIENCE_FOR_CALLS_MS = 1000;
const MAX_TOLD = 20;

/** The program that came with this package, or else the one on the path. */
export function findBinary() {
  const found = packagedProgram() ?? programOnPath();
  if (!found) throw new TurnbackError('unavailable', NO_PROGRAM);
  return found;
}

/** What a model whose conversation is rewound must still be told as this turn begins. @param {Protocol.TurnBegun} turn */
export function noteForModel({ undoneElsewhere = [], stayed = [] }) {
  /** @param {string} lead @param {string[]} items */
  function list(lead, items) {
    const others = items.length > MAX_TOLD ? ` and ${items.length - MAX_TOLD} more` : '';
    return items.length > 0 ? [`${lead}: ${JSON.stringify(items.slice(0, MAX_TOLD))}${others}`] : [];
  }
  const notes = [
    ...list('These files are no longer as you left them, so read them again before you rely on them', undoneElsewhere),
    ...list('This part of the undone work was not taken back, and is still in effect', stayed),
  ];
  return notes.length > 0 ? ['The user has undone earlier changes with turnback.', ...notes].join(' ') : undefined;
}

/** A turn that was begun for a call without a prompt has none. @param {Protocol.Event} event */
const hasMessage = ({ data }) => data !== null && Object(data).id !== 'turnback-no-prompt';

/** @param {Protocol.Event} event */
function messageIn({ type, data }) {
  const { source, content, text } = /** @type {{source?: {kind?: string}, content?: unknown, text?: string}} */ (data);
  return type === 'user/message' && source?.kind === 'user' ? (content ?? { role: 'user', content: text }) : data;
}

/** One conversation in one workspace. */
export class Session {
  /** The calls whose tools are at work. @type {Set<Call>} */
  runningCalls = new Set();
  #client;
  #isClosed = false;

  /** Use `open`. @param {Client} client */
  constructor(client) {
    this.#client = client;
  }

  /**
   * Opens the session with this id in the workspace around `folder`, or a new one.
   * @template {Session} Opened
   * @this {new (client: Client) => Opened}
   * @param {string} folder
   * @param {string} id
   * @param {{binary?: string}} [options]
   */
  static async open(folder, id, options) {
    const binary = options?.binary ?? findBinary();
    const session = new this(new Client({ binary, folder: resolve(folder), session: id }, { isPatient: true }));
    await session.status();
    return session;
  }

  /** Ends turnback's process. What it has recorded stays. */
  async close() {
    await this.#waitForEndingCalls();
    this.#isClosed = true;
    await this.#client.close();
  }

  /** Gives a moment to the calls whose work has outlived their tool, since it may have just finished. */
  async #waitForEndingCalls() {
    const endings = [...this.runningCalls].flatMap(({ ending }) => ending ?? []);
    if (endings.length > 0) await Promise.race([Promise.all(endings), sleep(PATIENCE_FOR_CALLS_MS, undefined, { ref: false })]);
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }

  /**
   * Any method of `turnback serve`.
   * @template {keyof Protocol.Methods} Method
   * @param {Method} method
   * @param {Protocol.Methods[Method]['params']} params
   * @returns {Promise<Protocol.Methods[Method]['result']>}
   */
  async request(method, params) {
    if (this.#isClosed) throw new TurnbackError('unavailable', 'this session has been closed');
    const { force, dryRun } = /** @type {Protocol.Undo} */ (params ?? {});
    if (WRITE_FILES.includes(method) && this.runningCalls.size > 0 && !force && !dryRun) {
      await this.#waitForEndingCalls();
      if (this.runningCalls.size > 0) throw new TurnbackError('busy', 'a tool, or work that it started, is still running; wait for it, or pass force: true');
    }
    const sent = NEED_AN_ID.includes(method) ? { requestId: randomUUID(), ...params } : params;
    return this.#client.ask(method, sent).catch((error) => {
      if (error.kind !== 'unavailable' || !REPEATABLE.includes(method) || this.#isClosed) throw error;
      return this.#client.ask(method, sent);
    });
  }

  /** Takes the first snapshot now, so that the first turn need not wait for it. */
  async prepare() {
    await this.request('prepare', {});
  }

  /** `messages` gives back `content`, if that is set. @param {string} text @param {Omit<Protocol.Prompt, 'text'>} [options] */
  beginTurn(text, options) {
    return this.request('turn.begin', { text, ...options });
  }

  /** Ends the turn, and closes its open calls. The next turn would do so too. */
  endTurn() {
    return this.request('turn.end', {});
  }

  /**
   * Records what `tool` changes. It always runs, and its value or its exception comes back.
   * @template Value
   * @param {CallOptions} options
   * @param {(call: Call) => Value} tool
   * @returns {Promise<Awaited<Value>>}
   */
  async call(options, tool) {
    if (typeof tool !== 'function') throw new TypeError('give a function that starts the tool, since one that has already started cannot be recorded');
    return await (await Call.begin(this, options)).run(tool);
  }

  /**
   * A `call` that runs this command line, or this program with its arguments.
   * @template Value
   * @param {string | string[]} command
   * @param {(call: Call) => Value} tool
   * @param {CallOptions} [options]
   */
  shell(command, tool, options) {
    return this.call({ tool: 'shell', kind: 'shell', arguments: { command }, ...options }, tool);
  }

  /**
   * A `call` that changes only these files or folders.
   * @template Value
   * @param {string | string[]} paths
   * @param {(call: Call) => Value} tool
   * @param {CallOptions} [options]
   */
  edit(paths, tool, options) {
    return this.call({ tool: 'edit', kind: 'edit', paths: [paths].flat(), ...options }, tool);
  }

  /**
   * Adds a message in your own form to the conversation, and returns its seq.
   * @param {'user/message' | 'assistant/message' | 'tool/result'} type
   * @param {unknown} message
   */
  async append(type, message) {
    return (await this.request('append', { type, data: message })).seq;
  }

  /** The events that the model should see. */
  async surface() {
    return (await this.request('surface', {})).events;
  }

  /** The conversation without the undone turns, each message as it was given. @returns {Promise<any[]>} */
  async messages() {
    return (await this.surface()).filter(hasMessage).map(messageIn);
  }

  /** Which turns are hidden, for a program that keeps the conversation itself. */
  async outline() {
    return (await this.request('outline', {})).turns;
  }

  /** Takes back the last turn, or the turn `seq` and all later ones. @param {Protocol.Undo} [options] */
  undo(options = {}) {
    return this.request('undo', options);
  }

  /** Takes back the newest undo, or brings back the files of the undone turn `seq`. @param {Protocol.Redo} [options] */
  redo(options = {}) {
    return this.request('redo', options);
  }

  /** Takes back the files of one turn or call, and keeps later work. @param {Protocol.Revert} options */
  revert(options) {
    return this.request('revert', options);
  }

  /** Brings back `paths` as they were just `before` an event. @param {Protocol.Restore} options */
  restore(options) {
    return this.request('restore', options);
  }

  /** What a turn or call changed; by default the last turn that changed a file. @param {Protocol.Diff} [options] */
  async diff(options = {}) {
    return (await this.request('diff', options)).files;
  }

  /** A file as it was just before an event. @param {string} path @param {number} before @returns {Promise<Uint8Array>} */
  async read(path, before) {
    return Buffer.from((await this.request('read', { path, before })).base64, 'base64');
  }

  /** The turns, or the newest of them, oldest first. @param {{limit?: number}} [options] */
  async turns(options = {}) {
    return /** @type {Protocol.TurnPage} */ (await this.request('log', options)).turns;
  }

  /** The changes to a file or folder, oldest first. @param {string} path */
  async versions(path) {
    return /** @type {{versions: Protocol.Version[]}} */ (await this.request('log', { path })).versions;
  }

  /** Where the session stands. */
  status() {
    return this.request('status', {});
  }
}
