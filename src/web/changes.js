// The coloured diff of a turn or a call. Each file's lines are fetched when it is opened.

import { badge, foldable, make, paged } from './dom.js';

const OPEN_UP_TO = { files: 8, lines: 400 };
const MAX_LINE = 2000;
/** @type {Record<string, string>} */
const LINE_KINDS = { '+': 'added', '-': 'removed', '@': 'hunk', '\\': 'hunk' };

/** @param {string} patch */
function lines(patch) {
  const all = patch.trimEnd().split('\n');
  const first = all.findIndex((line) => line.startsWith('@@'));
  const notes = all.slice(0, first < 0 ? undefined : first).filter((line) => /^(old mode|new mode|rename|Binary)/.test(line));
  const body = first < 0 ? [] : all.slice(first);
  const row = (/** @type {string} */ line) =>
    make('div', { className: LINE_KINDS[line[0]] ?? '' }, line.length > MAX_LINE ? `${line.slice(0, MAX_LINE)}…` : line);
  return paged(make('div', { className: 'patch', tabIndex: 0 }), [...notes, ...body], row, OPEN_UP_TO.lines);
}

/** @param {import('./api.js').Ask} ask @param {number} seq */
export async function changes(ask, seq) {
  /** @type {import('./api.js').FileDiff[]} */
  const files = (await ask('diff', { seq, stat: true })).files;
  return paged(make('div', {}), files, (file) => {
    const summary = [
      badge(file.action),
      make('code', {}, file.from ? `${file.from} → ${file.path}` : file.path),
      file.binary && make('span', { className: 'faint' }, 'binary'),
      file.added > 0 && make('span', { className: 'added' }, `+${file.added}`),
      file.removed > 0 && make('span', { className: 'removed' }, `−${file.removed}`),
    ];
    const fill = async () => {
      /** @type {import('./api.js').FileDiff[]} */
      const found = (await ask('diff', { seq, paths: [file.path, file.from ?? file.path] })).files;
      return lines(found.filter(({ path }) => path === file.path).map(({ patch }) => patch).join(''));
    };
    const details = foldable(summary, fill, 'file');
    details.open = files.length <= OPEN_UP_TO.files && file.added + file.removed <= OPEN_UP_TO.lines && !file.from;
    return details;
  });
}
