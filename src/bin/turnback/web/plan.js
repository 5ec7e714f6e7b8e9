// An operation's plan or outcome, in words and lists.

import { make } from './dom.js';
import { faint, paged, pathList, withSlash } from './parts.js';
import { clashView } from './patch.js';
import { counted, pathText, prose, visible } from './text.js';

/** @import {Operation, Outcome} from './api.js' */
/** @typedef {{seq?: number, before?: number, paths?: string[], also?: string[], git?: string, force?: boolean}} Target */

const MAX_PROMPT = 120;
const FIRST_TURNS = 5;

/** @param {Operation} method @param {Target} target */
export function verbs(method, target) {
  if (method === 'redo' && target.seq !== undefined) return { verb: 'Bring back', past: 'Brought back' };
  const [verb, past] = { undo: ['Undo', 'Undid'], redo: ['Redo', 'Redid'], revert: ['Revert', 'Reverted'], restore: ['Restore', 'Restored'] }[method];
  return { verb, past };
}

/** What the verb acts on. @param {Operation} method @param {Target} target @param {Outcome} plan */
export function objectOf(method, target, plan) {
  if (method === 'restore') return `the version from before change ${target.before}`;
  if (plan.completes !== undefined) return 'what the last undo left';
  if (method === 'undo' || target.seq === undefined) return counted(plan.turns.length, 'turn');
  const source = `${plan.call === undefined ? '' : 'one call of '}turn ${plan.turns[0]?.seq ?? target.seq}`;
  return target.paths ? `one file of ${source}` : source;
}

/** @param {Outcome} plan */
export const notTakenBack = (plan) => plan.unprotected.filter((note) => note.kind !== 'regenerable');

/** What an undo leaves, and could return too. Deletions come first. @param {Outcome} plan */
export function leftBy(plan) {
  const unprotected = new Set(plan.unprotected.map(({ path }) => path));
  const left = (plan.left ?? []).filter(({ path }) => !unprotected.has(path));
  return left.toSorted((one, other) => Number(other.action === 'delete') - Number(one.action === 'delete'));
}

/** The files, the folders and the moves of a plan. What only moves counts as a move alone. @param {Outcome} plan */
function changesOf({ files, folders, moved = [] }) {
  const ends = new Set(moved.flatMap(({ from, to }) => [from, to]));
  const written = new Set(moved.flatMap((thing) => thing.written));
  /** @param {string} path */
  const isMoved = (path) => path.split('/').some((_, index, names) => ends.has(names.slice(0, index + 1).join('/')));
  /** @param {{path: string}} change */
  const counts = ({ path }) => written.has(path) || !isMoved(path);
  return { files: files.filter(counts), folders: folders.filter(counts), moved };
}

/** @param {Outcome} plan */
export function totals(plan) {
  const { files: inside, folders, moved } = changesOf(plan);
  const files = [...inside, ...(plan.outside ?? [])];
  const deleted = files.filter(({ action }) => action === 'delete').length;
  const left = notTakenBack(plan).length;
  const parts = [
    files.length > deleted && `${counted(files.length - deleted, 'file')} to write`,
    deleted > 0 && `${counted(deleted, 'file')} to delete`,
    moved.length > 0 && `${counted(moved.length, 'path')} to move`,
    folders.length > 0 && `${counted(folders.length, 'folder')} to change`,
    plan.conflicts.length > 0 && counted(plan.conflicts.length, 'conflict'),
    left > 0 && `${counted(left, 'path')} not protected`,
  ];
  return parts.filter(Boolean).join(', ') || 'No file will change';
}

/** @param {string} key @param {Outcome} plan */
export function conflictList(key, plan) {
  const rows = paged(`${key} conflicts`, plan.conflicts, ({ path, reason }) => {
    const clashes = (plan.clashes ?? []).filter((clash) => clash.path === path);
    const lines = clashes.map((clash) => clashView(`${key} clash ${clash.line} ${path}`, clash));
    return make('li', { key: path }, make('div', { className: 'row' }, pathText(path), faint(visible(reason))), lines);
  });
  return plan.conflicts.length > 0 && make('section', { className: 'conflicts' }, make('h3', { className: 'caution' }, 'Conflicts'), make('ul', {}, rows));
}

/** @param {Outcome} plan */
export function jobList({ jobs }) {
  const rows = jobs.map(({ pid, command, id }) =>
    id === undefined
      ? make('li', { className: 'row' }, command && make('code', {}, visible(command)), faint(`process ${pid} will be stopped`))
      : make('li', { className: 'row' }, make('code', {}, visible(id)), faint('only its agent can stop this job')),
  );
  return jobs.length > 0 && make('section', { className: 'jobs' }, make('h3', { className: 'caution' }, 'Background jobs'), make('ul', {}, rows));
}

/** @param {string} key @param {Outcome} plan */
export function turnList(key, plan) {
  const rows = paged(`${key} turns`, plan.turns, ({ seq, text }) => make('li', {}, `Turn ${seq}: `, prose(text, MAX_PROMPT)), FIRST_TURNS);
  return make('ul', { className: 'faint' }, rows);
}

/** What needs attention comes first. @param {string} key @param {Operation} method @param {Outcome} plan */
export function pathLists(key, method, plan) {
  /** @param {string} heading @param {{path: string}[]} items */
  const section = (heading, items, className = '') =>
    items.length > 0 && make('section', { key: heading }, make('h3', { className }, heading), pathList(`${key} ${heading}`, items));
  const inGit = (plan.git ?? []).map(({ path, did }) => ({ path, reason: did.join(', ') }));
  const { files, folders, moved } = changesOf(plan);
  const moves = moved.map(({ from, to }) => ({ path: from, reason: `to ${to}` }));
  return [
    section('Not protected, so left as it is', notTakenBack(plan), 'caution'),
    section(method === 'redo' ? 'Brought back in git' : 'Taken back in git', inGit),
    section('Files outside the recorded workspace that will change', plan.outside ?? []),
    section(method === 'redo' ? 'Moved again' : 'Moved back', moves),
    section('Files that will change', files),
    section('Folders that will change', folders.map(withSlash)),
  ];
}
