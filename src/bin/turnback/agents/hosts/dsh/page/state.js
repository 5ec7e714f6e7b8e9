// What the page knows of each session, and running a command in one.

import { ctx, React } from './harness.js';
import { t } from './words.js';

/**
 * @typedef {{seq: number, id: string | null, state: string, isHidden: boolean}} Turn
 * @typedef {object} State
 * @property {Turn[]} [turns]
 * @property {[number, number][]} [hiddenSpans] The seqs of the harness's events in undone turns.
 * @property {string} [status]
 * @property {boolean} [isBusy] A button's command is running.
 * @property {{title: string, details: string}} [alert] An answer that the person must not miss.
 */

/** @type {Map<string, State>} */
const states = new Map();
/** @type {Set<() => void>} */
const listeners = new Set();
/** Replies can overtake each other, so only the newest request counts. @type {Map<string, Promise<any>>} */
const newestRequests = new Map();

/** @param {string} sessionId @param {State} change */
export function update(sessionId, change) {
  states.set(sessionId, { ...states.get(sessionId), ...change });
  for (const listener of listeners) listener();
}

/** @param {() => void} listener */
function subscribe(listener) {
  listeners.add(listener);
  const unsubscribe = ctx.locale.subscribe(listener);
  return () => (listeners.delete(listener), unsubscribe());
}

/** Draws a component again when the state or the language changes. @param {string} sessionId @returns {State} */
export function useTurnback(sessionId) {
  React.useSyncExternalStore(subscribe, () => ctx.locale.getSnapshot());
  return React.useSyncExternalStore(subscribe, () => states.get(sessionId)) ?? {};
}

/** Asks turnback's plugin in the harness. It gives nothing if that fails. @param {string} endpoint @param {object} payload */
export async function askPlugin(endpoint, payload) {
  const reply = await ctx.connection.rpc.call('/turnback', endpoint, payload).catch(() => undefined);
  return reply?.value ?? undefined;
}

/** Fetches the turns, and lets the plugin know that a page can show its questions. @param {string} sessionId */
export async function refresh(sessionId) {
  const request = askPlugin('turns', { sessionId, language: t('language') });
  newestRequests.set(sessionId, request);
  const overview = await request;
  if (overview && newestRequests.get(sessionId) === request) update(sessionId, overview);
  return overview;
}

/** Runs a button's command. Its answer's row may be far from the button, so bad news is also an alert. @param {string} sessionId @param {string} line */
export async function run(sessionId, line) {
  if (states.get(sessionId)?.isBusy) return;
  update(sessionId, { isBusy: true, alert: undefined });
  const reply = await ctx.remote.commands.execute(sessionId, line, []).catch((/** @type {Error} */ error) => ({ error }));
  const overview = await refresh(sessionId);
  const result = reply.value?.result;
  const details = result?.text ?? reply.error?.message ?? line;
  let alert;
  if (result?.kind !== 'success') alert = { title: t('refused'), details };
  else if (overview?.hasWarned) alert = { title: t('warned'), details };
  update(sessionId, { isBusy: false, alert });
}
