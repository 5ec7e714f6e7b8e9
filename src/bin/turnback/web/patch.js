// The lines of one file's diff, with the changed words marked and long stretches folded.

import { make } from './dom.js';
import { MOST_LINES_AT_ONCE, pair, patchOf, piecesOf } from './lines.js';
import { limits, opened, redraw } from './memory.js';
import { linkButton, paged } from './parts.js';
import { counted, visible } from './text.js';

/** @import {View} from './dom.js' */
/** @import {Line, Patch, Run} from './lines.js' */
/** @import {Piece} from './words.js' */

/** How many unchanged lines are shown beside a change. */
const CONTEXT = 3;
/** The first click on a fold shows this many more of them. Each later one doubles that, up to a limit. */
const FIRST_UNFOLDED = 20;
/** A longer line shows only what is near a change. */
const LONG_LINE = 400;
const KEPT_AT_EACH_END = { nearChange: 60, otherwise: 500 };
/** @type {Record<string, string>} */
const SIGNS = { added: '+', removed: '−' };

/** The rows that have been made. Drawing one again costs nothing. @type {WeakMap<Line, View>} */
const rowOf = new WeakMap();

/** The first page has room for a removed run, an added one, and what is around them. @param {number} linesAtOnce */
const firstRows = (linesAtOnce) => 3 * linesAtOnce;

/** A changed space must be seen. A CR at the end is only noise, unless `showsEnd`. @param {Piece} piece @param {boolean} showsEnd */
function pieceText({ text, isChanged }, showsEnd) {
  if (!isChanged) return visible(showsEnd ? text : text.replace(/\r$/, ''));
  return visible(text.trim() ? text : text.replaceAll(' ', '·').replaceAll('\t', '→'));
}

/** @param {string} key @param {Run['kind']} kind @param {Line} line @param {boolean} hasMixedEnds */
function row(key, kind, line, hasMixedEnds) {
  const isShortened = line.text.length > LONG_LINE && !opened.get(key);
  const showAll = () => {
    opened.set(key, true);
    rowOf.delete(line);
    redraw();
  };
  // Where all lines end alike, that is no news.
  const showsEnd = hasMixedEnds && kind !== 'same';
  const pieces = piecesOf(line).map(({ text, isChanged }) => {
    const kept = line.partner && !isChanged ? KEPT_AT_EACH_END.nearChange : KEPT_AT_EACH_END.otherwise;
    const hidden = text.length - 2 * kept;
    const part = (/** @type {string} */ text) => pieceText({ text, isChanged }, showsEnd);
    const content =
      isShortened && hidden > kept
        ? [...part(text.slice(0, kept).replace(/\p{Cs}$/u, '')), linkButton(`…${counted(hidden, 'character')}…`, showAll), ...part(text.slice(-kept).replace(/^\p{Cs}/u, ''))]
        : part(text);
    return isChanged && text ? [make('mark', {}, content)] : content;
  });
  return make(
    'div',
    // A row goes with its text, so that it can be held still while lines come and go above it.
    { key: `${kind} ${line.text.slice(0, LONG_LINE)}`, className: kind },
    make('span', { className: 'number' }, String(line.number ?? '')),
    make('span', { className: 'sign' }, SIGNS[kind]),
    make('span', { className: 'text' }, pieces),
  );
}

/** What makes each row of a run: the lines at its two ends, and a fold for the rest. @param {string} key @param {Patch} patch @param {number} index */
function rowMakers(key, { runs, hasMixedEnds, linesAtOnce }, index) {
  const run = runs[index];
  const { kind, lines } = run;
  const foldKey = `${key} fold ${kind} ${lines[0].number}`;
  const unfolded = limits.get(foldKey) ?? 0;
  const beside = (/** @type {Run | undefined} */ neighbour) => (neighbour ? CONTEXT + unfolded : 0);
  const [head, tail] = kind === 'same' ? [beside(runs[index - 1]), beside(runs[index + 1])] : [linesAtOnce + unfolded, 0];
  const hidden = lines.length - head - tail;

  /** @param {Line} line */
  const lineMaker = (line) => () => {
    pair(run);
    const view = rowOf.get(line) ?? row(`${key} line ${kind} ${line.number}`, kind, line, hasMixedEnds);
    rowOf.set(line, view);
    return view;
  };
  if (hidden <= 1) return lines.map(lineMaker);
  const unfold = () => {
    const more = kind === 'same' ? Math.min(unfolded || FIRST_UNFOLDED, MOST_LINES_AT_ONCE) : linesAtOnce;
    limits.set(foldKey, unfolded + more);
    // The new lines, at both ends of the fold, must push no row off the end of the list.
    limits.set(key, (limits.get(key) ?? firstRows(linesAtOnce)) + 2 * more);
    redraw();
  };
  const label = `Show more of ${counted(hidden, `${kind === 'same' ? 'unchanged' : kind} line`)}`;
  const fold = () => make('div', { key: foldKey, className: 'hunk fold' }, linkButton(label, unfold));
  return [...lines.slice(0, head).map(lineMaker), fold, ...lines.slice(lines.length - tail).map(lineMaker)];
}

/** @param {string} key @param {Patch} patch */
export function patchView(key, patch) {
  const makers = patch.runs.flatMap((_, index) => rowMakers(key, patch, index));
  return make('div', { className: 'patch' }, paged(key, makers, (maker) => maker(), firstRows(patch.linesAtOnce)));
}

/** What is there now, above what would take its place. @param {string} key @param {import('./api.js').Clash} clash */
export function clashView(key, { line, current, wanted }) {
  const linesOf = (/** @type {string} */ text) => (text.match(/[^\n]*\n|[^\n]+/g) ?? []).map((text) => ({ text: text.replace('\n', '') }));
  /** @type {Run} */
  const instead = { kind: 'added', lines: linesOf(wanted) };
  /** @type {Run} */
  const now = { kind: 'removed', lines: linesOf(current).map((found, index) => ({ ...found, number: line + index })), replacement: instead };
  /** @param {string} text @param {Run} run @returns {Run[]} */
  const titled = (text, run) => (run.lines.length > 0 ? [{ kind: 'hunk', lines: [{ text }] }, run] : [{ kind: 'hunk', lines: [{ text: `${text} nothing` }] }]);
  return patchView(key, patchOf([...titled('There now:', now), ...titled('Would become:', instead)], current + wanted));
}
