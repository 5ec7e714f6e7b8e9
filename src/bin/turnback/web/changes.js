// The files that a turn, a call or a version changed. A file's lines are fetched when it is opened.

import { ask } from './api.js';
import { make } from './dom.js';
import { MOST_LINES_AT_ONCE, parse } from './lines.js';
import { fetched } from './memory.js';
import { address, badge, faint, foldable, linkButton, paged, whenFetched } from './parts.js';
import { patchView } from './patch.js';
import { preview } from './preview.js';
import { pathText } from './text.js';

/** @import {FileDiff} from './api.js' */
/**
 * @typedef {object} Source
 * @property {string} session
 * @property {number} seq
 * @property {string} version Differs whenever the diff may.
 * @property {boolean} canRevert
 * @property {string[]} [paths]
 */

const MOST_FILES_OPEN = 8;
/** As much context as can be asked for. The page folds it. */
const WHOLE_FILE = 2 ** 32 - 1;

/** A file that a running turn adds comes last, so that it moves none that is being read. @param {FileDiff[]} files @param {FileDiff[]} older */
function inOrderOfArrival(files, older) {
  const places = new Map(older.map(({ path }, index) => [path, index]));
  const placeOf = (/** @type {FileDiff} */ file) => places.get(file.path) ?? older.length;
  return files.sort((one, other) => placeOf(one) - placeOf(other));
}

/** @param {string} listKey @param {Source} source @param {FileDiff} file @param {boolean} isOneOfFew */
function fileSection(listKey, { session, seq, version, canRevert }, file, isOneOfFew) {
  const key = `${listKey} file ${file.path}`;
  const paths = file.from ? [file.from, file.path] : [file.path];
  const summary = [
    badge(file.action),
    make('span', { className: 'path', dir: 'ltr' }, file.from && [pathText(file.from), ' → '], pathText(file.path)),
    file.binary && faint('binary'),
    file.added > 0 && make('span', { className: 'added' }, `+${file.added}`),
    file.removed > 0 && make('span', { className: 'removed' }, `−${file.removed}`),
    !file.workspace &&
      make(
        'span',
        { className: 'actions' },
        make('a', { href: address({ session, file: file.path }) }, 'History'),
        canRevert && linkButton('Revert file', () => preview(session, 'revert', { seq, paths })),
      ),
  ];
  const fetchLines = async () => {
    const { files } = await ask(session, 'diff', { seq, paths, context: WHOLE_FILE });
    const patches = files.filter(({ path }) => path === file.path).map(({ patch }) => patch);
    return parse(patches.join(''));
  };
  const startsOpen = isOneOfFew && file.added + file.removed <= MOST_LINES_AT_ONCE && !file.from;
  return foldable({ key, className: 'file', startsOpen }, summary, () => whenFetched(fetched(key, version, fetchLines), (patch) => patchView(key, patch)));
}

/** @param {Source} source */
export function changes(source) {
  const { session, seq, version, paths } = source;
  const key = JSON.stringify(['changes', session, seq, paths]);
  /** @param {FileDiff[] | undefined} older */
  const fetchFiles = async (older = []) => inOrderOfArrival((await ask(session, 'diff', { seq, paths, stat: true })).files, older);
  return whenFetched(fetched(key, version, fetchFiles), (files) => paged(key, files, (file) => fileSection(key, source, file, files.length <= MOST_FILES_OPEN)));
}
