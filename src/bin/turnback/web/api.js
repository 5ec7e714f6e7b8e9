// Requests to the server, and the shapes of its results.

/**
 * @typedef {{path: string, action: string}} FileChange
 * @typedef {{path: string, reason: string, kind: string}} PathNote
 * @typedef {{path: string, did: string[]}} GitWork
 * @typedef {{path: string, line: number, current: string, wanted: string}} Clash
 * @typedef {FileChange & {from: string | null, binary: boolean, added: number, removed: number, patch: string, workspace?: string}} FileDiff
 * @typedef {{session: string, name: string, agent: string | null, firstPrompt: string | null, lastUsed: number}} SessionInfo
 * @typedef {{session: string, root: string, eventCount: number, activeRewinds: number[], warnings: string[]}} Status
 */

/**
 * @typedef {object} Call
 * @property {number} seq
 * @property {string | null} tool
 * @property {string} summary
 * @property {string} status
 * @property {number} changes
 * @property {string} [tests]
 * @property {{kind: string} | null} checkpoint
 */

/**
 * @typedef {object} Turn
 * @property {string} session
 * @property {number} seq
 * @property {string} text
 * @property {number} time
 * @property {'visible' | 'compacted' | 'undone' | 'discarded'} state
 * @property {FileChange[]} files
 * @property {FileChange[]} folders
 * @property {PathNote[]} unprotected
 * @property {GitWork[]} [git]
 * @property {FileChange[]} [outside]
 * @property {Call[]} calls
 */

/**
 * @typedef {object} Version
 * @property {string} session
 * @property {number} seq
 * @property {number} time
 * @property {string} path
 * @property {boolean} [isFolder]
 * @property {string} action
 * @property {string} by
 * @property {number | null} turn
 * @property {string | null} prompt
 */

/**
 * @typedef {object} Outcome
 * @property {'done' | 'nothing' | 'preview' | 'conflict'} status
 * @property {{seq: number, text: string}[]} turns
 * @property {number} [call]
 * @property {number} [completes]
 * @property {FileChange[]} [left] What still differs after an undo.
 * @property {FileChange[]} files
 * @property {FileChange[]} folders
 * @property {{from: string, to: string, written: string[]}[]} [moved]
 * @property {PathNote[]} conflicts
 * @property {Clash[]} [clashes]
 * @property {{git: string[], onConflict: string[]}} [choices] What would settle the conflicts.
 * @property {PathNote[]} unprotected
 * @property {FileChange[]} [outside]
 * @property {GitWork[]} [git]
 * @property {string[]} warnings
 * @property {{kind: string}[]} notices
 * @property {{pid?: number, command?: string, id?: string}[]} jobs A process, or with `id` a job that only its agent can stop.
 * @property {string} plan
 */

/** @typedef {'undo' | 'redo' | 'revert' | 'restore'} Operation */

/**
 * @typedef {Record<Operation, Outcome> & {
 *   status: Status,
 *   sessions: {sessions: SessionInfo[]},
 *   log: {turns: Turn[], earlier?: number, versions: Version[]},
 *   files: {paths: string[]},
 *   diff: {files: FileDiff[]},
 * }} Results
 */

/**
 * An error's `name` is its kind. With no `session`, the one that `turnback ui` chose is asked.
 * @template {keyof Results} Method
 * @param {string | undefined} session
 * @param {Method} method
 * @param {object} [params]
 * @returns {Promise<Results[Method]>}
 */
export async function ask(session, method, params = {}) {
  const response = await fetch('api', { method: 'POST', body: JSON.stringify({ session, method, params }) }).catch(() => {
    throw Object.assign(new Error('The server does not answer. Run "turnback ui" again, and open its new address.'), { name: 'unanswered' });
  });
  if (!response.ok) throw new Error(await response.text());
  const { result, error } = await response.json();
  if (error) throw Object.assign(new Error(`${error.message[0].toUpperCase()}${error.message.slice(1)}.`), { name: error.kind });
  return result;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export const kindOf = (error) => (error instanceof Error ? error.name : '');
