// The lines of one file's diff, with the changed words marked.

import { make } from './dom.js';
import { opened, redraw } from './memory.js';
import { linkButton, paged } from './parts.js';
import { counted, visible } from './text.js';
import { compare, sharedEnds } from './words.js';

/** @import {Piece} from './words.js' */
/** @typedef {{kind: string, text: string, number?: number, partner?: Line, pieces?: Piece[]}} Line */

export const FIRST_LINES = 400;
/** A longer line shows only what is near a change. */
const LONG_LINE = 400;
const KEPT_AT_EACH_END = { nearChange: 60, otherwise: 500 };
/** How many added lines are tried as the new version of a removed one. */
const CANDIDATES = 8;
/** @type {Record<string, string>} */
const KINDS = { '+': 'added', '-': 'removed', ' ': 'same' };
/** @type {Record<string, string>} */
const SIGNS = { added: '+', removed: '−' };

/** From 0 to 1. @param {string} one @param {string} other */
function likeness(one, other) {
  const { start, end } = sharedEnds(one, other);
  return (start + end + 1) / (Math.min(one.length, other.length) + 1);
}

/** @param {Line[]} removed @param {Line[]} added */
function pair(removed, added) {
  let next = 0;
  for (const line of removed) {
    const candidates = added.slice(next, next + (removed.length === added.length ? 1 : CANDIDATES));
    const scores = candidates.map(({ text }) => (text || !line.text.trim() ? likeness(line.text, text) : 0));
    const best = Math.max(...scores);
    if (best >= 0.25) {
      next += scores.indexOf(best);
      line.partner = added[next];
      added[next].partner = line;
    }
    if (line.partner || removed.length === added.length) next++;
  }
}

/** @param {string} patch @returns {Line[]} */
export function parse(patch) {
  /** @type {Line[]} */
  const lines = [];
  /** The removed and added lines since the last line that stays. @type {Record<string, Line[]>} */
  let block = { removed: [], added: [] };
  /** The next line's number in each version. @type {{old: number, new: number} | undefined} */
  let at;
  for (const text of patch.split('\n')) {
    const kind = at && KINDS[text[0]];
    if (kind !== 'added' && kind !== 'removed' && text[0] !== '\\') {
      pair(block.removed, block.added);
      block = { removed: [], added: [] };
    }
    const hunk = text.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (hunk) at = { old: Number(hunk[1]), new: Number(hunk[2]) };
    else if (text.startsWith('diff ')) at = undefined;

    if (at && kind) {
      const line = { kind, text: text.slice(1), number: kind === 'removed' ? at.old : at.new };
      if (kind !== 'added') at.old++;
      if (kind !== 'removed') at.new++;
      block[kind]?.push(line);
      lines.push(line);
    } else if (hunk || /^(\\|old mode|new mode|Binary)/.test(text)) {
      lines.push({ kind: 'hunk', text: text.startsWith('Binary') ? 'Its bytes changed.' : text });
    }
  }
  return lines;
}

/** @param {Line} line */
function piecesOf(line) {
  if (line.partner && !line.pieces) [line.pieces, line.partner.pieces] = compare(line.text, line.partner.text);
  return line.pieces ?? [{ text: line.text, isChanged: false }];
}

/** A changed space or line end must be seen. An unchanged CR is only noise. @param {Piece} piece */
function pieceText({ text, isChanged }) {
  if (!isChanged) return visible(text.replace(/\r$/, ''));
  return visible(text.trim() ? text : text.replaceAll(' ', '·').replaceAll('\t', '→'));
}

/** @param {string} key @param {Line} line */
function row(key, line) {
  const isShortened = line.text.length > LONG_LINE && !opened.get(key);
  const showAll = () => {
    opened.set(key, true);
    redraw();
  };
  const pieces = piecesOf(line).map(({ text, isChanged }) => {
    const kept = line.partner && !isChanged ? KEPT_AT_EACH_END.nearChange : KEPT_AT_EACH_END.otherwise;
    const hidden = text.length - 2 * kept;
    const part = (/** @type {string} */ text) => pieceText({ text, isChanged });
    const content =
      isShortened && hidden > kept
        ? [...part(text.slice(0, kept)), linkButton(`…${counted(hidden, 'character')}…`, showAll), ...part(text.slice(-kept))]
        : part(text);
    return isChanged && text ? [make('mark', {}, content)] : content;
  });
  return make(
    'div',
    // A row goes with its text, so that it can be held still while lines come and go above it.
    { key: `${line.kind} ${line.text.slice(0, LONG_LINE)}`, className: line.kind },
    make('span', { className: 'number' }, String(line.number ?? '')),
    make('span', { className: 'sign' }, SIGNS[line.kind]),
    make('span', { className: 'text' }, pieces),
  );
}

/** @param {string} key @param {Line[]} lines */
export function patchView(key, lines) {
  const rows = paged(key, lines, (line, index) => row(`${key} line ${index}`, line), FIRST_LINES);
  return make('div', { className: 'patch' }, rows);
}

/** What is there now, above what would take its place. @param {string} key @param {import('./api.js').Clash} clash */
export function clashView(key, { line, current, wanted }) {
  /** @param {string} kind @param {string} text @returns {Line[]} */
  const linesOf = (kind, text) => (text.match(/[^\n]*\n|[^\n]+/g) ?? []).map((text) => ({ kind, text: text.replace('\n', '') }));
  const now = linesOf('removed', current).map((found, index) => ({ ...found, number: line + index }));
  const instead = linesOf('added', wanted);
  pair(now, instead);
  /** @param {string} text @param {Line[]} lines */
  const titled = (text, lines) => [{ kind: 'hunk', text: lines.length > 0 ? text : `${text} nothing` }, ...lines];
  return patchView(key, [...titled('There now:', now), ...titled('Would become:', instead)]);
}
