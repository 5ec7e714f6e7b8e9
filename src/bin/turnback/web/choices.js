// The choices that a preview offers. Each is previewed too, so that the page can show what it would do.

import { ask } from './api.js';

/** @import {Operation, Outcome} from './api.js' */
/** @import {Target} from './plan.js' */
/**
 * @typedef {object} Preview
 * @property {Outcome} plan With no choice about the conflicts.
 * @property {string[]} gitChoices
 * @property {Map<string, Outcome>} byConflictChoice The plan under each choice that settles all conflicts.
 */

/** @param {string} session @param {Operation} method @param {Target} target @returns {Promise<Preview>} */
export async function fetchPreview(session, method, target) {
  const tryWith = (/** @type {object} */ choice) => ask(session, method, { ...target, ...choice, dryRun: true });
  const plan = await tryWith({});

  const byConflictChoice = new Map();
  // Git comes first, since that answer can change which files are in conflict.
  const needsGitChoice = method !== 'redo' && plan.conflicts.some(({ kind }) => kind === 'git' || kind === 'gitBlocked');
  for (const onConflict of needsGitChoice ? [] : (plan.choices?.onConflict ?? [])) {
    const tried = await tryWith({ onConflict });
    if (!tried.choices) byConflictChoice.set(onConflict, tried);
  }

  let gitChoices = plan.choices?.git ?? [];
  // Without a conflict, git can still be asked about, and an answer can be changed.
  const mayChooseGit = target.git !== undefined || plan.notices.some(({ kind }) => kind === 'gitStays');
  if (target.git === 'undo') gitChoices = ['undo', 'keep'];
  else if (gitChoices.length === 0 && mayChooseGit && (method === 'undo' || method === 'revert')) {
    const isRefused = (/** @type {Outcome} */ tried) => tried.conflicts.some(({ kind }) => kind === 'gitBlocked');
    gitChoices = (await tryWith({ git: 'undo' }).then(isRefused, () => true)) ? ['keep'] : ['undo', 'keep'];
  }
  return { plan, gitChoices, byConflictChoice };
}
