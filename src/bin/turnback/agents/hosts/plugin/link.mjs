// One conversation's link to turnback. Nothing that goes wrong in turnback stops the agent.

import { Client } from '../../../../../clients/js/client.mjs';
import TABLE from './commands.json' with { type: 'json' };
import { converse, NOTHING_DONE } from './dialog.mjs';
import { messageOf } from './follow.mjs';
import { FAILED_STATUS } from './front.mjs';

export const { commands: COMMANDS, ifUnanswered: IF_UNANSWERED } = TABLE;

/** @param {string} name */
export const whileRunning = (name) => `A turn is running. Stop it, or wait, and try /${name} again.`;

/** Enough of a command's output to hold the summary of any tests. @param {unknown} text */
export const endOfOutput = (text) => (typeof text === 'string' ? text.slice(-8192).split('\n').slice(-20).join('\n') : '');

/**
 * An agent loads the person's copy of a plugin and the project's. Only one of them may record.
 * @param {string} place What the two would share.
 * @param {string} copy Tells them apart.
 */
export function isFirstCopy(place, copy) {
  const copies = (/** @type {any} */ (globalThis)[Symbol.for('turnback.copies')] ??= new Map());
  if (!copies.has(place)) copies.set(place, copy);
  return copies.get(place) === copy;
}

/** @param {string} place */
export const forgetCopy = (place) => void (/** @type {any} */ (globalThis)[Symbol.for('turnback.copies')]?.delete(place));

export class Link {
  #hasComplained = false;
  #hasJustFailed = false;

  /**
   * @param {import('../../../../../clients/js/client.mjs').Address} address
   * @param {(text: string) => void} warn Shows the person a warning.
   */
  constructor(address, warn) {
    this.client = new Client(address);
    this.warn = warn;
    /** @type {import('./follow.mjs').Ask} */
    this.ask = (method, params) => this.client.ask(method, params);
  }

  /** Tells the person, once, that turnback is not protecting them. @param {unknown} error */
  complain(error) {
    if (!this.#hasComplained) this.warn(`turnback failed, so /undo may miss changes: ${messageOf(error)}`);
    this.#hasComplained = true;
    this.#hasJustFailed = true;
  }

  /** Gives nothing if the request fails. @param {string} method @param {object} [params] */
  attempt(method, params) {
    return this.ask(method, params).catch((error) => this.complain(error));
  }

  /** Returns whether the call has been recorded. @param {{id: string, tool: string, [more: string]: unknown}} call */
  async beginCall(call) {
    // Its turn may be undone, or its arguments past a limit. Its paths go last, since it claims every change without them.
    const begun = await this.#begin(call, { ...call, turn: undefined, arguments: undefined }, { id: call.id, tool: call.tool });
    if (begun?.failure) this.complain(begun.failure);
    for (const { kind, message } of begun?.notices ?? []) if (kind === 'notSaved') this.warn(`turnback: ${message}`);
    return Boolean(begun);
  }

  /** Begins a call with the first description that turnback accepts. @param {object} call @param {object[]} plainer @returns {Promise<any>} */
  #begin(call, ...plainer) {
    return this.ask('call.begin', call).catch((error) => {
      const [next, ...rest] = plainer;
      return next && error.kind !== 'unavailable' ? this.#begin(next, ...rest) : this.complain(error);
    });
  }

  /**
   * @param {string} line
   * @param {(question: import('./dialog.mjs').Question) => Promise<number | undefined>} [choose] Shows a question. Without it, none is asked.
   * @returns {Promise<import('./follow.mjs').Answer>}
   */
  command(line, choose = undefined) {
    const answer = choose ? converse(this.ask, line, choose) : this.ask('plugin.command', { line });
    return answer.catch((error) => ({ ...NOTHING_DONE, isRefused: true, text: `turnback failed: ${messageOf(error)}` }));
  }

  /** The line that shows that turnback is on, or that it has failed since the last such line. @returns {Promise<string>} */
  async status() {
    const line = await this.ask('plugin.status').catch(() => FAILED_STATUS);
    const hasFailed = this.#hasJustFailed;
    this.#hasJustFailed = false;
    return hasFailed ? FAILED_STATUS : line;
  }
}
