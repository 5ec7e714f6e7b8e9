// Recording one tool call, in such a way that the tool always runs.

import { randomUUID } from 'node:crypto';
import { TurnbackError } from './client.mjs';
import { Work } from './unfinished.mjs';

/** @import * as Protocol from './protocol.mjs' */
/** @import {CallOptions, Session} from './session.mjs' */

const END_OF_OUTPUT = 8192;
/** @type {(keyof CallOptions)[]} */
const OPTIONS = ['tool', 'kind', 'arguments', 'paths', 'folder', 'readOnly', 'turn', 'detached', 'agent', 'prompt', 'subagent', 'mayOutlastTurn', 'requestId'];

/** @param {object} given @param {string[]} known */
function refuseUnknown(given, known) {
  const unknown = Object.keys(given).find((name) => !known.includes(name));
  if (unknown !== undefined) throw new TypeError(`there is no option "${unknown}"; give an object with any of ${known.join(', ')}`);
}

/** @param {unknown} stream @returns {string[]} */
const tailOf = (stream) => (typeof stream === 'string' || stream instanceof Uint8Array ? [Buffer.from(stream.slice(-END_OF_OUTPUT)).toString()] : []);

/** @param {unknown} given */
const hasCommand = (given) => typeof given === 'string' || Array.isArray(given) || ['command', 'cmd'].some((name) => name in Object(given));

/** A tool call that is being recorded. */
export class Call {
  /** @type {Protocol.CallBegun | undefined} */
  begun;
  /** What the tool changed, once it has ended. @type {Protocol.CallEnded | undefined} */
  ended;
  /** Why the call could not be recorded. It is also emitted as a process warning. @type {TurnbackError | undefined} */
  error;
  /** Settles when the call has ended, if its work has outlived the tool. @type {Promise<void> | undefined} */
  ending;
  #session;
  #work = new Work();
  /** @type {Protocol.End} */
  #end;

  /** Use `Session.call`, or `begin`. @param {Session} session @param {CallOptions} options */
  constructor(session, options) {
    this.#session = session;
    // A command that fails throws nothing, so only its exit code tells that tests passed.
    this.#end = { id: randomUUID(), statusUnknown: hasCommand(options.arguments) };
  }

  /** Records the workspace, for a call that you end yourself. It throws only for an unknown option. @param {Session} session @param {CallOptions} options */
  static async begin(session, options) {
    refuseUnknown(options, OPTIONS);
    if (typeof options.paths === 'string') options = { ...options, paths: [options.paths] };
    const call = new Call(session, options);
    session.runningCalls.add(call);
    call.begun = await call.#askToBegin(options).catch((error) => call.#fail(error));
    if (call.begun?.failure) call.#fail(new TurnbackError('io', call.begun.failure));
    return call;
  }

  /** @param {CallOptions} options @returns {Promise<Protocol.CallBegun>} */
  #askToBegin(options) {
    return this.#session.request('call.begin', { ...options, id: this.#end.id, guarded: !options.detached }).catch((error) => {
      // The changes matter more than the call's description.
      if (error.kind === 'invalidInput' && options.arguments !== undefined) return this.#askToBegin({ ...options, arguments: undefined });
      if (error.kind === 'invalidInput' && Object.keys(options).some((name) => name !== 'tool')) {
        process.emitWarning(`a call is recorded without its options: ${error.message}`, 'TurnbackWarning');
        return this.#askToBegin({ tool: String(options.tool ?? '') });
      }
      throw error;
    });
  }

  /** Says how the tool's command ended. Either can tell that tests have passed. @param {{exitCode?: number | null, output?: string | Uint8Array | null}} result */
  report(result) {
    refuseUnknown(result, ['exitCode', 'output']);
    const { exitCode, output } = result;
    if (exitCode !== undefined) Object.assign(this.#end, { failed: exitCode !== 0, statusUnknown: false });
    if (output !== undefined && output !== null) [this.#end.output] = tailOf(output);
  }

  /** Reports what a tool has returned: its output, or an object that holds that and its exit code. @param {any} value */
  reportValue(value) {
    const tails = [value, value?.stderr, value?.stdout, value?.output].flatMap(tailOf);
    if (tails.length > 0) this.#end.output = tails.join('\n');
    // So `spawnSync` tells of its timeout.
    if (value?.error?.code === 'ETIMEDOUT') this.#end.mayRunOn = true;
    // Only beside `stdout` are these two the names of an exit code.
    const codes = [value?.exitCode, value?.exit_code, ...(value?.stdout === undefined ? [] : [value.status, value.code])];
    this.report({ exitCode: codes.find((code) => typeof code === 'number') });
  }

  /** Reports what a tool has thrown. After an abort or a timeout, turnback looks for what it left running. @param {any} error */
  reportError(error) {
    if (error?.killed || /abort|cancel|time(d ?)?out/i.test(`${error?.name} ${error?.message}`)) this.#end.mayRunOn = true;
  }

  /** Runs the tool, so that the call does not end before the work that it starts. @template Value @param {() => Value} tool */
  follow(tool) {
    return this.#work.follow(tool);
  }

  /** Runs the tool and ends the call. Its value counts where it has reported nothing. @template Value @param {(call: Call) => Value} tool @returns {Promise<Awaited<Value>>} */
  async run(tool) {
    let failed = true;
    try {
      const value = await this.follow(() => tool(this));
      const { failed: reported, output } = this.#end;
      this.reportValue(value);
      this.report({ exitCode: reported === undefined ? undefined : Number(reported), output });
      failed = false;
      return value;
    } catch (error) {
      this.reportError(error);
      throw error;
    } finally {
      await this.end({ failed });
    }
  }

  /** Names a background process for undo to stop. @param {number} pid */
  leftRunning(pid) {
    (this.#end.jobs ??= []).push({ pid });
  }

  /** Records what the tool changed, now or when its work ends. It never throws. */
  async end({ failed = false } = {}) {
    if (failed) this.#end.failed = true;
    // A tool that has finished in good order may leave a server behind, which would never end.
    const wasCutOff = failed || !this.#work.hasWaited;
    const waitsFor = (/** @type {number} */ pid) => wasCutOff && !this.#end.jobs?.some((job) => 'pid' in job && job.pid === pid);
    if (!(await this.#work.goesOn(waitsFor))) return this.#sendEnd();
    this.ending = this.#work.finished(waitsFor, failed).then((hasFinished) => {
      this.#end.mayRunOn = !hasFinished;
      return this.#sendEnd();
    });
  }

  async #sendEnd() {
    if (this.#work.hasKilled() || (this.#end.statusUnknown && this.#work.processes().length > 0)) this.#end.mayRunOn = true;
    this.#work.close();
    if (this.begun) this.ended = await this.#session.request('call.end', this.#end).catch((error) => this.#fail(error));
    this.#session.runningCalls.delete(this);
  }

  /** @param {TurnbackError} error @returns {undefined} */
  #fail(error) {
    this.error = error;
    process.emitWarning(`undo may miss the changes of a call: ${error.message}`, 'TurnbackWarning');
  }
}
