// The model's context in the harness's log, across the versions of that log.

import { randomUUID } from 'node:crypto';
import { eventsOf, surfaceOf } from './events.mjs';

/**
 * @typedef {import('./events.mjs').LogEvent} LogEvent
 * @typedef {import('./events.mjs').Session} Session
 */

const MARKER = 'The user undid the turns that stood here. Read a file again before you rely on it.';
/** The id of each imported prompt starts with this. */
export const IMPORTED = 'import-';

/** @param {any} persistence @returns {Promise<import('./events.mjs').Header[]>} */
export const storedHeaders = async (persistence) => (await persistence.list()).map((/** @type {any} */ row) => row.header ?? row);

/** What `plugin.open` needs to know of a fork. @param {import('./events.mjs').Header} header */
export const originOf = (header) => ({ parent: header.parentSession, forkedAt: header.createdAt });

/** @param {readonly LogEvent[]} events */
const userMessages = (events) => events.filter((event) => event.type === 'user/message').map((event) => event.data);

/** @param {Session} session */
export const visibleMessages = (session) => userMessages(surfaceOf(session));

/** @param {Session} session */
export const allMessages = (session) => userMessages(eventsOf(session));

/** @param {{source?: {kind: string}}} message */
export const isPrompt = (message) => message.source?.kind === 'user';

/** Whether `cut` wrote this event. @param {LogEvent} event */
export const isCutMarker = ({ type, data }) => type === 'user/message' && !isPrompt(data) && data.content[0]?.text === MARKER;

/** A message from this plugin. @param {Session} session @param {string} text @param {string} [id] */
export function notice(session, text, id = randomUUID()) {
  const origin = session.header.version === 4 ? { kind: 'plugin:turnback' } : { kind: 'plugin', plugin: 'turnback' };
  const source = { ...origin, form: 'notice', summary: text.slice(0, 120).toWellFormed() };
  return { id, role: 'user', content: [{ type: 'text', text }], source };
}

/** @param {Session} session @param {string} text @param {string} [id] */
export function tell(session, text, id) {
  session.append('user/message', notice(session, text, id), { surfaceOp: 'append' });
}

/**
 * Puts one marker in place of each run of undone turns. Nothing reverses this.
 * @param {Session} session
 * @param {Map<string, boolean>} undone For the id of each message that begins a recorded turn, whether it is undone.
 */
export function cut(session, undone) {
  /** @type {number[][]} */
  const runs = [];
  let hiding = false;
  for (const { type, data, seq } of surfaceOf(session)) {
    if (type === 'user/message' && (isPrompt(data) || undone.has(data.id))) {
      if (undone.get(data.id) && !hiding) runs.push([]);
      hiding = undone.get(data.id) ?? false;
    }
    if (hiding) runs[runs.length - 1].push(seq);
  }
  for (const run of runs) session.append('user/message', notice(session, MARKER), replacing(session, run));
}

/** Places an event instead of a run of nodes. @param {Session} session @param {number[]} run */
export function replacing(session, run) {
  const [start, end] = [run[0], run.at(-1)];
  const span = session.header.version === 0 ? { start, end } : { startSeq: start, endSeq: end };
  return { surfaceOp: { op: 'replace', ...span }, sourceEventSeqs: run };
}
