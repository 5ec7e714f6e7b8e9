// A patch as runs of lines, in which a removed line is paired with its new version.

import { compare, likeness } from './words.js';

/** @import {Piece} from './words.js' */
/** @typedef {{text: string, number?: number, partner?: Line, pieces?: Piece[]}} Line */
/**
 * Lines of one kind that follow each other.
 * @typedef {object} Run
 * @property {'added' | 'removed' | 'same' | 'hunk'} kind A `hunk` is a remark, and no line of the file.
 * @property {Line[]} lines
 * @property {Run} [replacement] The added lines that take the place of these, until they have been paired.
 */
/**
 * @typedef {object} Patch
 * @property {Run[]} runs
 * @property {boolean} hasMixedEnds
 * @property {number} linesAtOnce How many changed lines can be shown without holding up the page.
 */

export const MOST_LINES_AT_ONCE = 400;
const LEAST_LINES_AT_ONCE = 10;
const CHARACTERS_AT_ONCE = 50_000;

/** How many added lines are tried as the new version of a removed one. */
const CANDIDATES = 8;
/** Later lines of a run are not paired, so that a rewritten file costs little. */
const MOST_PAIRED = 1000;
const LEAST_LIKENESS = 0.25;
/** @type {Record<string, Run['kind'] | undefined>} */
const KINDS = { '+': 'added', '-': 'removed', ' ': 'same' };

/** Pairs the lines of a run with those that replace them. It is done once the run is to be shown. @param {Run} run */
export function pair(run) {
  const added = run.replacement?.lines;
  if (!added) return;
  run.replacement = undefined;
  const isLineForLine = run.lines.length === added.length;
  let next = 0;
  for (const line of run.lines.slice(0, MOST_PAIRED)) {
    const candidates = added.slice(next, next + (isLineForLine ? 1 : CANDIDATES));
    const scores = candidates.map(({ text }) => (text || !line.text.trim() ? likeness(line.text, text) : 0));
    const best = Math.max(...scores);
    if (best >= LEAST_LIKENESS) {
      next += scores.indexOf(best);
      line.partner = added[next];
      added[next].partner = line;
    }
    if (line.partner || isLineForLine) next++;
  }
}

/** @param {Line} line */
export function piecesOf(line) {
  if (line.partner && !line.pieces) [line.pieces, line.partner.pieces] = compare(line.text, line.partner.text);
  return line.pieces ?? [{ text: line.text, isChanged: false }];
}

/** @param {Run[]} runs @param {string} text All their lines, with their ends. @returns {Patch} */
export function patchOf(runs, text) {
  const changed = runs.flatMap(({ kind, lines }) => (kind === 'same' ? [] : lines));
  const characters = changed.reduce((sum, line) => sum + line.text.length, 1);
  const fitting = Math.floor((CHARACTERS_AT_ONCE * changed.length) / characters);
  return {
    runs,
    hasMixedEnds: text.includes('\r\n') && /(?<!\r)\n/.test(text),
    linesAtOnce: Math.min(Math.max(fitting, LEAST_LINES_AT_ONCE), MOST_LINES_AT_ONCE),
  };
}

/** Reads a patch that has the whole file as its context. @param {string} patch @returns {Patch} */
export function parse(patch) {
  /** @type {Run[]} */
  const runs = [];
  /** The removed lines since the last line that stays. @type {Run | undefined} */
  let removed;
  /** @param {Run['kind']} kind @param {Line} line */
  const add = (kind, line) => {
    if (runs.at(-1)?.kind !== kind) runs.push({ kind, lines: [] });
    const run = runs[runs.length - 1];
    run.lines.push(line);
    if (kind === 'added' && removed) removed.replacement = run;
    if (kind !== 'hunk') removed = kind === 'removed' ? run : undefined;
  };
  /** The next line's number in each version. @type {{old: number, new: number} | undefined} */
  let at;
  for (const text of patch.split('\n')) {
    const kind = at && KINDS[text[0]];
    if (at && kind) {
      // A byte order mark that stays is no news.
      const start = at.new === 1 && text.startsWith(' \ufeff') ? 2 : 1;
      add(kind, { text: text.slice(start), number: kind === 'removed' ? at.old : at.new });
      if (kind !== 'added') at.old++;
      if (kind !== 'removed') at.new++;
    } else if (text.startsWith('@@ ')) at = { old: 1, new: 1 };
    else if (text.startsWith('diff ')) at = undefined;
    else if (text.startsWith('Binary')) add('hunk', { text: 'Its bytes changed.' });
    else if (/^(old|new) mode/.test(text) || (text[0] === '\\' && runs.at(-1)?.kind !== 'same')) add('hunk', { text });
  }
  const afterHeaders = patch.slice(patch.indexOf(' @@\n') + ' @@\n'.length);
  return patchOf(runs, afterHeaders.replaceAll('\n\\ No newline at end of file\n', ''));
}
