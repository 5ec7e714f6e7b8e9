// What the page remembers between two drawings: which sections are open, how much of each list is
// shown, and the answers that it has fetched.

import { messageOf } from './api.js';

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 30_000;

/** @typedef {{version?: string, value?: unknown, error?: string, isLoading?: boolean, failures: number}} Fetched */

/** @type {Map<string, boolean>} */
export const opened = new Map();
/** @type {Map<string, number>} */
export const limits = new Map();
/** @type {Map<string, Fetched>} */
const answers = new Map();

/** Asks for the page to be drawn again. */
export const redraw = () => void dispatchEvent(new Event('redraw'));

/**
 * The answer stored under `key`. It is fetched if there is none for this `version`, and until that
 * comes the older one stays on show. A request that fails is made again.
 * @template Value
 * @param {string} key
 * @param {string} version
 * @param {(older: Value | undefined) => Promise<Value>} fetchIt
 * @returns {{value?: Value, error?: string, retry: () => void}}
 */
export function fetched(key, version, fetchIt) {
  const answer = answers.get(key) ?? { failures: 0 };
  answers.set(key, answer);
  const value = /** @type {Value | undefined} */ (answer.value);
  const retry = () => {
    if (answer.error) answer.version = undefined;
    redraw();
  };
  const load = async () => {
    Object.assign(answer, { version, isLoading: true });
    try {
      Object.assign(answer, { value: await fetchIt(value), error: undefined, failures: 0 });
    } catch (error) {
      answer.error = messageOf(error);
      setTimeout(retry, Math.min(FIRST_RETRY_MS * 2 ** answer.failures++, LONGEST_RETRY_MS));
    }
    answer.isLoading = false;
    redraw();
  };
  if (answer.version !== version && !answer.isLoading) void load();
  return { value, error: answer.error, retry };
}
