// Reading a session's events, across the versions of the harness's log.

/**
 * @typedef {{type: string, seq: number, data: any, surfaceOp?: any, sourceEventSeqs?: number[]}} LogEvent
 * @typedef {{id: string, version: number, cwd?: string, parentSession?: string, createdAt?: number, origin?: string}} Header
 * @typedef {{provider?: string, model?: string}} Route
 * @typedef {object} Session
 * @property {Header} header
 * @property {{nodes: readonly number[]}} surface
 * @property {readonly LogEvent[]} events Version 0.
 * @property {() => readonly LogEvent[]} snapshotEvents Deprecated from version 4.
 * @property {(event: LogEvent) => any} deriveEventMessage Version 4.
 * @property {() => {config: Route} | undefined} requestHeader
 * @property {(type: string, data: object, placing?: object) => void} append
 */

/** Later versions give history only asynchronously, and a cut cannot wait. @type {WeakMap<Session, LogEvent[]>} */
const copies = new WeakMap();

/** @param {Session} session */
export const isKnown = (session) => [0, 3, 4].includes(session.header.version);

/** @param {Session} session */
export const unknownVersion = ({ header }) =>
  `turnback does not know version ${header.version} of the harness's log, so it leaves the context alone. ` +
  '"turnback undo" in a terminal still takes back files. Upgrade turnback and run "turnback install dsh".';

/** Starts a copy of the session's events, which `noteEvent` keeps up. @param {any} query The harness's `sessionQuery`. @param {Session} session */
export async function copyEvents(query, session) {
  if (session.header.version === 0) return;
  copies.set(session, []);
  try {
    for (const event of (await query.readSession(session.header.id)).events) noteEvent(session, event);
  } catch {
    copies.delete(session);
  }
}

/** @param {Session} session @param {LogEvent} event */
export function noteEvent(session, event) {
  const copy = copies.get(session);
  if (copy) copy[event.seq] = event;
}

/** Each event is at the index of its seq. @param {Session} session */
export function eventsOf(session) {
  if (session.header.version === 0) return session.events;
  const copy = copies.get(session);
  return copy && session.surface.nodes.every((seq) => copy[seq]) ? copy : session.snapshotEvents();
}

/** The events that the model sees, in order. @param {Session} session */
export function surfaceOf(session) {
  const events = eventsOf(session);
  return session.surface.nodes.map((seq) => events[seq]);
}
