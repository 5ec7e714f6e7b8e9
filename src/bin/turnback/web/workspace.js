// The views over all sessions of the workspace: a search of the prompts, and one path's history.

import { ask } from './api.js';
import { changes } from './changes.js';
import { make } from './dom.js';
import { fetched, limits, redraw } from './memory.js';
import { address, badge, foldable, moment, paged, whenFetched } from './parts.js';
import { preview } from './preview.js';
import { sessionLink } from './sessions.js';
import { pathText, prose } from './text.js';
import { turnCard } from './turn.js';

/** @import {Version} from './api.js' */

const FIRST_RESULTS = 100;
const FIRST_FILES = 8;
const MAX_PROMPT = 200;
/** @type {Record<string, string>} */
const AUTHORS = {
  agent: 'Changed by the agent',
  person: 'Changed outside the agent',
  undo: 'Changed by an undo',
  redo: 'Changed by a redo',
  revert: 'Changed by a revert',
  restore: 'Changed by a restore',
};

/** A history includes what is on disk, so it is fetched again whenever the person comes back to it. */
let visits = 0;
for (const event of ['hashchange', 'focus']) {
  addEventListener(event, () => {
    visits++;
    redraw();
  });
}

/** @param {string} text */
const empty = (text) => make('p', { className: 'empty' }, text);

/** Links to the history of each changed file or folder whose name holds the words. @param {string} words @param {string | undefined} session @param {string} version */
function filesNamed(words, session, version) {
  const found = fetched(`files ${words}`, version, () => ask(undefined, 'files', { search: words }));
  const link = (/** @type {string} */ file) => make('li', { key: file }, make('a', { href: address({ ...(session && { session }), file }) }, 'History of ', pathText(file)));
  return whenFetched(found, ({ paths }) => {
    // A path may also be absolute, or start with `./`.
    const files = paths.length === 0 && /[\\/]/.test(words) ? [words] : paths;
    return files.length > 0 && [make('h2', {}, 'Files'), make('ul', { className: 'files' }, paged(`files ${words}`, files, link, FIRST_FILES))];
  });
}

/** @param {string} words @param {string | undefined} session @param {string} version Differs whenever a session has recorded something. */
export function searchView(words, session, version) {
  const limit = limits.get('results') ?? FIRST_RESULTS;
  const showMore = () => {
    limits.set('results', limit + FIRST_RESULTS);
    redraw();
  };
  const found = fetched(`search ${words}`, `${version} ${limit}`, () => ask(undefined, 'log', { all: true, search: words, limit }));
  const results = whenFetched(found, ({ turns }) => [
    turns.length === 0 && empty('No prompt in this workspace holds these words.'),
    make('ol', {}, turns.toReversed().map((turn) => turnCard(turn, true))),
    turns.length >= limit && make('button', { id: 'older', onclick: showMore }, 'Show older turns'),
  ]);
  return [filesNamed(words.trim(), session, version), make('h2', {}, 'Prompts with “', prose(words, MAX_PROMPT), '”'), results];
}

/** @param {string} asked @param {Version} version */
function versionCard(asked, { session, seq, time, path, isFolder, action, by, turn, prompt }) {
  const key = `version ${session} ${seq} ${path}`;
  const paths = [path];
  const facts = [badge(action), path !== asked && pathText(isFolder ? `${path}/` : path), sessionLink(session), `Change ${seq}${turn === null ? '' : ` in turn ${turn}`}`, moment(time)];
  const restore = { title: 'Bring back the version from just before this change', onclick: () => preview(session, 'restore', { before: seq, paths }) };
  const header = make(
    'header',
    {},
    make('div', {}, make('h3', { className: 'prompt' }, by === 'agent' && prompt ? prose(prompt, MAX_PROMPT) : AUTHORS[by]), make('div', { className: 'facts' }, facts)),
    make('span', { className: 'actions' }, make('button', restore, 'Restore to before this')),
  );
  const diff = !isFolder && foldable({ key, className: 'diff' }, ['What changed'], () => changes({ session, seq, paths, version: '', canRevert: false }));
  return make('li', { key, className: 'turn' }, make('article', { tabIndex: -1 }, header, diff));
}

/** @param {string} path @param {string} version Differs whenever a session has recorded something. */
export function historyView(path, version) {
  const found = fetched(`history ${path}`, `${version} ${visits}`, () => ask(undefined, 'log', { all: true, path }));
  const cards = whenFetched(found, ({ versions }) => [
    versions.length === 0 && empty('No session of this workspace has recorded a change to it.'),
    make('ol', {}, paged('versions', versions.toReversed(), (change) => versionCard(path, change))),
  ]);
  return [make('h2', {}, 'History of ', pathText(path)), cards];
}
